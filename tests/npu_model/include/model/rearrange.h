// Vector instructions that move elements about within UB: broadcasts, gathers and sorts.
#pragma once

#include "tensor.h"

namespace AscendC {

template <typename T>
NPU_API void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint8_t repeatTime,
                  const BrcbRepeatParams& params) {
  npu_model::broadcast_blocks({dst.model_ub, params.dstBlkStride, params.dstRepStride},
                              src.model_ub, repeatTime);
}

template <typename T, typename Mask>
NPU_API void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                    const LocalTensor<uint32_t>& srcOffset, const uint32_t srcBaseAddr, Mask mask,
                    const uint8_t repeatTime, const uint16_t dstRepStride) {
  npu_model::gather(npu_model::masked(mask, repeatTime), {dst.model_ub, 1, dstRepStride},
                    src.model_ub, srcOffset.model_ub, srcBaseAddr);
}

// The number of whole repeats wraps at 256, as it does in the vendor's library.
template <typename T>
NPU_API void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                    const LocalTensor<uint32_t>& srcOffset, const uint32_t srcBaseAddr,
                    const uint32_t count) {
  constexpr uint32_t kLanes = 256 / sizeof(T);
  const uint32_t tail = count % kLanes, body = count - tail;
  if (body > 0)
    Gather(dst, src, srcOffset, srcBaseAddr, kLanes, static_cast<uint8_t>(body / kLanes), 8);
  if (tail > 0) Gather(dst[body], src, srcOffset[body], srcBaseAddr, tail, 1, 8);
}

template <typename T>
NPU_API void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                     const LocalTensor<uint32_t>& offset, const uint8_t repeatTime,
                     const GatherRepeatParams& params) {
  npu_model::gather_blocks({dst.model_ub, params.dstBlkStride, params.dstRepStride}, src.model_ub,
                           offset.model_ub, repeatTime);
}

template <typename T, typename U>
NPU_API void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                        const LocalTensor<U>& pattern, const bool reduceMode, const uint32_t mask,
                        const GatherMaskParams& params, uint64_t& rsvdCnt) {
  rsvdCnt = npu_model::gather_mask(dst.model_ub, src.model_ub, &pattern.model_ub, 0, reduceMode,
                                   mask, params);
}
template <typename T>
NPU_API void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint8_t pattern,
                        const bool reduceMode, const uint32_t mask, const GatherMaskParams& params,
                        uint64_t& rsvdCnt) {
  rsvdCnt = npu_model::gather_mask(dst.model_ub, src.model_ub, nullptr, pattern, reduceMode, mask,
                                   params);
}

template <typename T>
NPU_API void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
                    const LocalTensor<uint32_t>& indices, const int32_t repeatTime) {
  npu_model::sort32(dst.model_ub, scores.model_ub, indices.model_ub, repeatTime);
}

template <typename T>
struct MrgSortSrcList {
  MrgSortSrcList() {}
  MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second,
                 const LocalTensor<T>& third, const LocalTensor<T>& fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}
  LocalTensor<T> src1, src2, src3, src4;
};

template <typename T>
NPU_API void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src,
                     const MrgSort4Info& params) {
  npu_model::merge_sort(
      dst.model_ub, {src.src1.model_ub, src.src2.model_ub, src.src3.model_ub, src.src4.model_ub},
      params);
}

NPU_API void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third,
                              uint16_t& fourth) {
  uint16_t counts[4];
  npu_model::merged_counts(counts);
  first = counts[0];
  second = counts[1];
  third = counts[2];
  fourth = counts[3];
}

}  // namespace AscendC
