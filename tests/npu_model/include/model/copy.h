// Copies between GM and UB, and their atomic modes.
#pragma once

#include "tensor.h"

namespace npu_model {

NPU_API Bursts in_blocks(const AscendC::DataCopyParams& p) {
  return {p.blockCount, p.blockLen * 32, p.srcStride * 32, p.dstStride * 32};
}

}  // namespace npu_model

namespace AscendC {

template <typename T>
NPU_API void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                      const DataCopyParams& params) {
  npu_model::copy("DataCopy", dst.model_ub, src.model_gm, npu_model::in_blocks(params), {});
}
template <typename T>
NPU_API void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                      const DataCopyParams& params) {
  npu_model::copy("DataCopy", dst.model_gm, src.model_ub, npu_model::in_blocks(params));
}
template <typename T>
NPU_API void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                      const DataCopyParams& params) {
  npu_model::copy("DataCopy", dst.model_ub, src.model_ub, npu_model::in_blocks(params));
}

// Silently rounds down to whole blocks.
template <typename T, template <typename> class Dst, template <typename> class Src>
NPU_API void DataCopy(const Dst<T>& dst, const Src<T>& src, const uint32_t count) {
  DataCopy(dst, src, DataCopyParams(1, count * sizeof(T) / 32, 0, 0));
}

template <typename T>
NPU_API void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                         const DataCopyExtParams& params, const DataCopyPadExtParams<T>& pad) {
  npu_model::copy(
      "DataCopyPad", dst.model_ub, src.model_gm,
      {params.blockCount, params.blockLen, params.srcStride, params.dstStride * int64_t{32}},
      {pad.isPad, pad.leftPadding, pad.rightPadding, npu_model::bits_of(pad.paddingValue)});
}
template <typename T>
NPU_API void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                         const DataCopyExtParams& params) {
  npu_model::copy(
      "DataCopyPad", dst.model_gm, src.model_ub,
      {params.blockCount, params.blockLen, params.srcStride * int64_t{32}, params.dstStride});
}

template <typename T>
NPU_API void SetAtomicAdd() {
  npu_model::set_atomic(npu_model::Reduction::kSum, npu_model::dtype_of<T>());
}
template <typename T>
NPU_API void SetAtomicMax() {
  npu_model::set_atomic(npu_model::Reduction::kMax, npu_model::dtype_of<T>());
}
template <typename T>
NPU_API void SetAtomicMin() {
  npu_model::set_atomic(npu_model::Reduction::kMin, npu_model::dtype_of<T>());
}
NPU_API void SetAtomicNone() {
  npu_model::set_atomic(npu_model::Reduction::kNone, npu_model::DType::kFloat);
}

}  // namespace AscendC
