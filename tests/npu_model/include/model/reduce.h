// Reductions. Note the vendor's order: (mask, repeat) for WholeReduce, the reverse for BlockReduce.
#pragma once

#include "tensor.h"

namespace AscendC {

template <typename T, typename Mask>
NPU_API void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask,
                            int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride,
                            int32_t srcRepStride) {
  npu_model::whole_reduce(npu_model::Reduction::kSum, npu_model::masked(mask, repeatTime),
                          dst.model_ub, dstRepStride, {src.model_ub, srcBlkStride, srcRepStride},
                          ReduceOrder::ORDER_ONLY_VALUE);
}

template <typename T>
NPU_API void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                       const LocalTensor<T>& scratch, int32_t count) {
  npu_model::reduce(npu_model::Reduction::kSum, npu_model::counted(count), dst.model_ub,
                    {src.model_ub}, scratch.model_ub, false);
}
template <typename T, typename Mask>
NPU_API void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                       const LocalTensor<T>& scratch, Mask mask, int32_t repeatTime,
                       int32_t srcRepStride) {
  npu_model::reduce(npu_model::Reduction::kSum, npu_model::masked(mask, repeatTime), dst.model_ub,
                    {src.model_ub, 1, srcRepStride}, scratch.model_ub, false);
}

#define NPU_BLOCK_REDUCE(Kind)                                                                  \
  template <typename T, typename Mask>                                                          \
  NPU_API void BlockReduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src,          \
                                 int32_t repeatTime, Mask mask, int32_t dstRepStride,           \
                                 int32_t srcBlkStride, int32_t srcRepStride) {                  \
    npu_model::block_reduce(npu_model::Reduction::k##Kind, npu_model::masked(mask, repeatTime), \
                            dst.model_ub, dstRepStride,                                         \
                            {src.model_ub, srcBlkStride, srcRepStride});                        \
  }

#define NPU_EXTREME(Kind)                                                                          \
  template <typename T, typename Mask>                                                             \
  NPU_API void WholeReduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask,  \
                                 int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride,   \
                                 int32_t srcRepStride,                                             \
                                 ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {             \
    npu_model::whole_reduce(npu_model::Reduction::k##Kind, npu_model::masked(mask, repeatTime),    \
                            dst.model_ub, dstRepStride,                                            \
                            {src.model_ub, srcBlkStride, srcRepStride}, order);                    \
  }                                                                                                \
  template <typename T>                                                                            \
  NPU_API void Reduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src,                  \
                            const LocalTensor<T>& scratch, int32_t count, bool calIndex = false) { \
    npu_model::reduce(npu_model::Reduction::k##Kind, npu_model::counted(count), dst.model_ub,      \
                      {src.model_ub}, scratch.model_ub, calIndex);                                 \
  }                                                                                                \
  template <typename T, typename Mask>                                                             \
  NPU_API void Reduce##Kind(const LocalTensor<T>& dst, const LocalTensor<T>& src,                  \
                            const LocalTensor<T>& scratch, Mask mask, int32_t repeatTime,          \
                            int32_t srcRepStride, bool calIndex = false) {                         \
    npu_model::reduce(npu_model::Reduction::k##Kind, npu_model::masked(mask, repeatTime),          \
                      dst.model_ub, {src.model_ub, 1, srcRepStride}, scratch.model_ub, calIndex);  \
  }

NPU_BLOCK_REDUCE(Sum)
NPU_BLOCK_REDUCE(Max)
NPU_BLOCK_REDUCE(Min)
NPU_EXTREME(Max)
NPU_EXTREME(Min)

#undef NPU_BLOCK_REDUCE
#undef NPU_EXTREME

}  // namespace AscendC
