// Compare and Select, which keep one bit an element, low bit first.
#include "walk.h"

namespace npu_model {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

// Every mode is false for NaN, NE included.
template <typename Wide>
bool holds(CMPMODE mode, Wide a, Wide b) {
  constexpr int kLess = 1, kEqual = 2, kGreater = 4;
  static constexpr int kAccepted[] = {kLess,          kGreater,          kEqual,
                                      kLess | kEqual, kGreater | kEqual, kLess | kGreater};
  return kAccepted[static_cast<int>(mode)] &
         ((a < b) * kLess | (a == b) * kEqual | (a > b) * kGreater);
}

template <typename T>
void compare_as(CMPMODE mode, const Walk& walk, const Ub& dst, const Operand& src0,
                const Operand* src1, T scalar) {
  const int bytes = walk.lanes() / 8;
  for (int64_t repeat = 0; repeat < walk.repeats(); ++repeat) {
    uint8_t bits[16] = {};
    for (Run run : walk.runs(repeat)) {
      const uint8_t* a = read_run(src0, repeat, run);
      const uint8_t* b = src1 ? read_run(*src1, repeat, run) : nullptr;
      for (int i = 0, lane = run.lane; i < run.length; ++i, ++lane) {
        bits[lane / 8] |= holds(mode, widen(load<T>(a, i)), widen(b ? load<T>(b, i) : scalar))
                          << lane % 8;
      }
    }
    std::memcpy(write_ub(dst, repeat * bytes, bytes), bits, bytes);
  }
}

// Only the elements that are picked need to have been written.
template <typename T>
void select_run(const uint8_t* bits, int first_bit, const uint8_t* a, const uint8_t* b, T scalar,
                int length, T* picked) {
  const auto has_gaps = [&](const uint8_t* data) {
    return data && std::memchr(unwritten_marks(data), 1, length * sizeof(T));
  };
  const bool gaps = has_gaps(a) || has_gaps(b);
  for (int i = 0, bit = first_bit; i < length; ++i, ++bit) {
    const uint8_t* from = bits[bit / 8] >> bit % 8 & 1 ? a : b;
    if (gaps && from) check_written(from + i * sizeof(T), sizeof(T));
    picked[i] = from ? load<T>(from, i) : scalar;
  }
}

}  // namespace

void compare(CMPMODE mode, const Lanes& lanes, const Ub& dst, const Operand& src0,
             const Operand* src1, uint64_t scalar) {
  enter(src1 ? "Compare" : "CompareScalar");
  if (src0.ub.type == DType::kInt32 && mode != CMPMODE::EQ)
    fail("unsupported dtype: A2 compares int32 with EQ only");
  check_dtype(Types<uint8_t, int8_t, uint16_t, uint32_t, uint64_t>{}, dst.type);
  check_aligned(dst);
  dispatch(Types<half, float, int32_t>{}, src0.ub.type, [&](auto zero) {
    const Walk walk(lanes, {&src0, src1});
    walk.issue(Overlap::kInPlace, nullptr, &src0, src1);
    compare_as(mode, walk, dst, src0, src1, load<decltype(zero)>(&scalar));
  });
}

void select(SELMODE mode, const Lanes& lanes, const Operand& dst, const Ub& bits,
            const Operand& src0, const Operand* src1, uint64_t scalar) {
  enter("Select");
  if ((mode == SELMODE::VSEL_TENSOR_SCALAR_MODE) != !src1)
    fail("a scalar src1 and VSEL_TENSOR_SCALAR_MODE go together");
  check_dtype(Types<uint8_t, uint16_t, uint32_t, uint64_t>{}, bits.type);
  check_aligned(bits);
  check_range("dstBlkStride", dst.block_stride, 1, 255);
  dispatch(Floats{}, dst.ub.type, [&](auto zero) {
    using T = decltype(zero);
    const Walk walk(lanes, {&dst, &src0, src1});
    walk.check_overlap(dst, &src0);
    walk.check_overlap(dst, src1);
    walk.issue(Overlap::kInPlace, &dst, &src0, src1);
    const int bytes_per_repeat = mode == SELMODE::VSEL_CMPMASK_SPR ? 0 : walk.lanes() / 8;
    for (int64_t repeat = 0; repeat < walk.repeats(); ++repeat) {
      T picked[128];
      for (Run run : walk.runs(repeat)) {
        const auto peek = [&](const Operand& from) {
          return peek_ub(from.ub, offset_of(from, repeat, run.lane), run.length * sizeof(T));
        };
        const int first_bit = run.lane % 8;
        const uint8_t* chosen = read_ub(bits, repeat * bytes_per_repeat + run.lane / 8,
                                        (first_bit + run.length + 7) / 8);
        select_run(chosen, first_bit, peek(src0), src1 ? peek(*src1) : nullptr, load<T>(&scalar),
                   run.length, picked + run.lane);
      }
      for (Run run : walk.runs(repeat))
        std::memcpy(write_run(dst, repeat, run), picked + run.lane, run.length * sizeof(T));
    }
  });
}

}  // namespace npu_model
