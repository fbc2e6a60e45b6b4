// Vector instructions that work lane by lane. `Mask` is a lane count or two words of lane bits.
#pragma once

#include "tensor.h"

namespace npu_model {

template <typename T>
NPU_API Operand dst_of(const AscendC::LocalTensor<T>& tensor, const AscendC::UnaryRepeatParams& p) {
  return {tensor.model_ub, p.dstBlkStride, p.dstRepStride};
}
template <typename T>
NPU_API Operand src_of(const AscendC::LocalTensor<T>& tensor, const AscendC::UnaryRepeatParams& p) {
  return {tensor.model_ub, p.srcBlkStride, p.srcRepStride};
}
template <typename T>
NPU_API Operand dst_of(const AscendC::LocalTensor<T>& tensor,
                       const AscendC::BinaryRepeatParams& p) {
  return {tensor.model_ub, p.dstBlkStride, p.dstRepStride};
}
template <typename T>
NPU_API Operand src0_of(const AscendC::LocalTensor<T>& tensor,
                        const AscendC::BinaryRepeatParams& p) {
  return {tensor.model_ub, p.src0BlkStride, p.src0RepStride};
}
template <typename T>
NPU_API Operand src1_of(const AscendC::LocalTensor<T>& tensor,
                        const AscendC::BinaryRepeatParams& p) {
  return {tensor.model_ub, p.src1BlkStride, p.src1RepStride};
}

}  // namespace npu_model

namespace AscendC {

#define NPU_BINARY(Name)                                                                           \
  template <typename T>                                                                            \
  NPU_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0,                         \
                    const LocalTensor<T>& src1, const int32_t& count) {                            \
    const npu_model::Operand a{src0.model_ub}, b{src1.model_ub};                                   \
    npu_model::elementwise(npu_model::Op::Name, npu_model::counted(count), {dst.model_ub}, &a, &b, \
                           0);                                                                     \
  }                                                                                                \
  template <typename T, typename Mask>                                                             \
  NPU_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0,                         \
                    const LocalTensor<T>& src1, Mask mask, const uint8_t repeatTime,               \
                    const BinaryRepeatParams& params) {                                            \
    const auto a = npu_model::src0_of(src0, params), b = npu_model::src1_of(src1, params);         \
    npu_model::elementwise(npu_model::Op::Name, npu_model::masked(mask, repeatTime),               \
                           npu_model::dst_of(dst, params), &a, &b, 0);                             \
  }

#define NPU_WITH_SCALAR(Name)                                                                  \
  template <typename T>                                                                        \
  NPU_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar,     \
                    const int32_t& count) {                                                    \
    const npu_model::Operand a{src.model_ub};                                                  \
    npu_model::elementwise(npu_model::Op::Name, npu_model::counted(count), {dst.model_ub}, &a, \
                           nullptr, npu_model::bits_of(scalar));                               \
  }                                                                                            \
  template <typename T, typename Mask>                                                         \
  NPU_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar,     \
                    Mask mask, const uint8_t repeatTime, const UnaryRepeatParams& params) {    \
    const auto a = npu_model::src_of(src, params);                                             \
    npu_model::elementwise(npu_model::Op::Name, npu_model::masked(mask, repeatTime),           \
                           npu_model::dst_of(dst, params), &a, nullptr,                        \
                           npu_model::bits_of(scalar));                                        \
  }

#define NPU_UNARY(Name)                                                                           \
  template <typename T>                                                                           \
  NPU_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t& count) { \
    const npu_model::Operand a{src.model_ub};                                                     \
    npu_model::elementwise(npu_model::Op::Name, npu_model::counted(count), {dst.model_ub}, &a,    \
                           nullptr, 0);                                                           \
  }                                                                                               \
  template <typename T, typename Mask>                                                            \
  NPU_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask,              \
                    const uint8_t repeatTime, const UnaryRepeatParams& params) {                  \
    const auto a = npu_model::src_of(src, params);                                                \
    npu_model::elementwise(npu_model::Op::Name, npu_model::masked(mask, repeatTime),              \
                           npu_model::dst_of(dst, params), &a, nullptr, 0);                       \
  }

NPU_BINARY(Add)
NPU_BINARY(Sub)
NPU_BINARY(Mul)
NPU_BINARY(Div)
NPU_BINARY(Max)
NPU_BINARY(Min)
NPU_BINARY(And)
NPU_BINARY(Or)
NPU_WITH_SCALAR(Adds)
NPU_WITH_SCALAR(Muls)
NPU_WITH_SCALAR(Maxs)
NPU_WITH_SCALAR(Mins)
NPU_WITH_SCALAR(ShiftLeft)
NPU_WITH_SCALAR(ShiftRight)
NPU_UNARY(Exp)
NPU_UNARY(Ln)
NPU_UNARY(Abs)
NPU_UNARY(Not)

#undef NPU_BINARY
#undef NPU_WITH_SCALAR
#undef NPU_UNARY

template <typename T>
NPU_API void Duplicate(const LocalTensor<T>& dst, const T& scalar, const int32_t& count) {
  npu_model::elementwise(npu_model::Op::Duplicate, npu_model::counted(count), {dst.model_ub},
                         nullptr, nullptr, npu_model::bits_of(scalar));
}
template <typename T, typename Mask>
NPU_API void Duplicate(const LocalTensor<T>& dst, const T& scalar, Mask mask,
                       const uint8_t repeatTime, const uint16_t dstBlockStride,
                       const uint8_t dstRepeatStride) {
  npu_model::elementwise(npu_model::Op::Duplicate, npu_model::masked(mask, repeatTime),
                         {dst.model_ub, dstBlockStride, dstRepeatStride}, nullptr, nullptr,
                         npu_model::bits_of(scalar));
}

template <typename T>
NPU_API void CreateVecIndex(LocalTensor<T> dst, const T& firstValue, uint32_t count) {
  npu_model::create_index(dst.model_ub, npu_model::bits_of(firstValue), count);
}

template <typename T, typename U>
NPU_API void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, const RoundMode& mode,
                  const uint32_t count) {
  // The narrower operand takes fewer than eight blocks a repeat.
  constexpr int64_t kWidest = sizeof(T) > sizeof(U) ? sizeof(T) : sizeof(U);
  npu_model::cast(mode, npu_model::counted(count), {dst.model_ub, 1, 8 * sizeof(T) / kWidest},
                  {src.model_ub, 1, 8 * sizeof(U) / kWidest});
}
template <typename T, typename U, typename Mask>
NPU_API void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, const RoundMode& mode,
                  Mask mask, const uint8_t repeatTime, const UnaryRepeatParams& params) {
  npu_model::cast(mode, npu_model::masked(mask, repeatTime), npu_model::dst_of(dst, params),
                  npu_model::src_of(src, params));
}

// The compare instructions skip a last partial repeat, and ignore their mask.
template <typename T, typename U>
NPU_API void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0,
                     const LocalTensor<T>& src1, CMPMODE mode, uint32_t count) {
  const npu_model::Operand b{src1.model_ub};
  npu_model::compare(mode, npu_model::counted(count - count % (256 / sizeof(T))), dst.model_ub,
                     {src0.model_ub}, &b, 0);
}
template <typename T, typename U, typename Mask>
NPU_API void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0,
                     const LocalTensor<T>& src1, CMPMODE mode, Mask, uint8_t repeatTime,
                     const BinaryRepeatParams& params) {
  const auto b = npu_model::src1_of(src1, params);
  npu_model::compare(mode, npu_model::masked(256 / sizeof(T), repeatTime), dst.model_ub,
                     npu_model::src0_of(src0, params), &b, 0);
}
template <typename T, typename U>
NPU_API void CompareScalar(const LocalTensor<U>& dst, const LocalTensor<T>& src, const T scalar,
                           CMPMODE mode, uint32_t count) {
  npu_model::compare(mode, npu_model::counted(count - count % (256 / sizeof(T))), dst.model_ub,
                     {src.model_ub}, nullptr, npu_model::bits_of(scalar));
}
template <typename T, typename U, typename Mask>
NPU_API void CompareScalar(const LocalTensor<U>& dst, const LocalTensor<T>& src, const T scalar,
                           CMPMODE mode, Mask, uint8_t repeatTime,
                           const UnaryRepeatParams& params) {
  npu_model::compare(mode, npu_model::masked(256 / sizeof(T), repeatTime), dst.model_ub,
                     npu_model::src_of(src, params), nullptr, npu_model::bits_of(scalar));
}

template <typename T, typename U>
NPU_API void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask,
                    const LocalTensor<T>& src0, const LocalTensor<T>& src1, SELMODE mode,
                    uint32_t count) {
  const npu_model::Operand b{src1.model_ub};
  npu_model::select(mode, npu_model::counted(count), {dst.model_ub}, selMask.model_ub,
                    {src0.model_ub}, &b, 0);
}
template <typename T, typename U>
NPU_API void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask,
                    const LocalTensor<T>& src0, T src1, SELMODE mode, uint32_t count) {
  npu_model::select(mode, npu_model::counted(count), {dst.model_ub}, selMask.model_ub,
                    {src0.model_ub}, nullptr, npu_model::bits_of(src1));
}
template <typename T, typename U, typename Mask>
NPU_API void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask,
                    const LocalTensor<T>& src0, const LocalTensor<T>& src1, SELMODE mode, Mask mask,
                    uint8_t repeatTime, const BinaryRepeatParams& params) {
  const auto b = npu_model::src1_of(src1, params);
  npu_model::select(mode, npu_model::masked(mask, repeatTime), npu_model::dst_of(dst, params),
                    selMask.model_ub, npu_model::src0_of(src0, params), &b, 0);
}
template <typename T, typename U, typename Mask>
NPU_API void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask,
                    const LocalTensor<T>& src0, T src1, SELMODE mode, Mask mask, uint8_t repeatTime,
                    const BinaryRepeatParams& params) {
  npu_model::select(mode, npu_model::masked(mask, repeatTime), npu_model::dst_of(dst, params),
                    selMask.model_ub, npu_model::src0_of(src0, params), nullptr,
                    npu_model::bits_of(src1));
}

}  // namespace AscendC
