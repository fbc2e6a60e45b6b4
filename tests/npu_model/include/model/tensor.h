// LocalTensor and GlobalTensor. Members that start with `model_` do not exist on the device.
#pragma once

#include "instructions.h"

// A qualifier that the host compiler tracks, so that dropping it fails here as it does there.
#define __gm__ volatile
#define GM_ADDR __gm__ uint8_t*

namespace AscendC {

template <typename T>
class LocalTensor {
 public:
  LocalTensor() = default;
  NPU_API LocalTensor(const npu_model::Ub& ub, int64_t bytes)
      : model_ub{ub.address, ub.buffer, npu_model::dtype_of<T>()}, bytes_(bytes) {}

  NPU_API LocalTensor operator[](const uint32_t offset) const {
    const int64_t skipped = offset * int64_t{sizeof(T)};
    return {{model_ub.address + skipped, model_ub.buffer}, bytes_ - skipped};
  }
  template <typename U>
  NPU_API LocalTensor<U> ReinterpretCast() const {
    return {model_ub, bytes_};
  }
  NPU_API uint32_t GetSize() const { return bytes_ / sizeof(T); }
  NPU_API T GetValue(const uint32_t index) const {
    T value;
    npu_model::get_value((*this)[index].model_ub, &value);
    return value;
  }
  template <typename U>
  NPU_API void SetValue(const uint32_t index, const U value) const {
    const T converted = static_cast<T>(value);
    npu_model::set_value((*this)[index].model_ub, &converted);
  }

  npu_model::Ub model_ub{0, -1, npu_model::dtype_of<T>()};

 private:
  int64_t bytes_ = 0;
};

template <typename T>
class GlobalTensor {
 public:
  NPU_API void SetGlobalBuffer(__gm__ T* buffer) {
    const auto address = reinterpret_cast<uintptr_t>(buffer);
    model_gm = {address, UINTPTR_MAX, npu_model::find_allocation(address),
                npu_model::dtype_of<T>()};
  }
  NPU_API void SetGlobalBuffer(__gm__ T* buffer, uint64_t size) {
    SetGlobalBuffer(buffer);
    model_gm.declared_end = model_gm.address + size * sizeof(T);
  }
  void SetGlobalBuffer(T* pointer_without_gm, uint64_t size = 0) = delete;

  NPU_API GlobalTensor operator[](const uint64_t offset) const {
    GlobalTensor moved = *this;
    moved.model_gm.address += offset * sizeof(T);
    return moved;
  }
  NPU_API T GetValue(const uint64_t offset) const {
    T value;
    npu_model::get_value((*this)[offset].model_gm, &value);
    return value;
  }
  NPU_API void SetValue(const uint64_t offset, T value) {
    npu_model::set_value((*this)[offset].model_gm, &value);
  }

  npu_model::Gm model_gm;
};

template <typename T, CacheLine entireType, DcciDst dcciDst = DcciDst::CACHELINE_OUT>
NPU_API void DataCacheCleanAndInvalid(const GlobalTensor<T>& dst) {
  static_assert(dcciDst == DcciDst::CACHELINE_OUT || dcciDst == DcciDst::CACHELINE_ALL);
  npu_model::clean_cache(dst.model_gm, entireType);
}

}  // namespace AscendC
