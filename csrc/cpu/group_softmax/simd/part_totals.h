// The totals of one part of the rows.
//
// They are kept in the type of the arithmetic, so that the table is small. A slot that has taken
// kTermsPerSpill terms spills into a slot of doubles, which keeps a hub accurate.
#pragma once

#include "csrc/cpu/group_softmax/simd/kernels.h"
#include "csrc/cpu/grouping/simd/table.h"

namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL {

template <typename Real>
class PartTotals {
 public:
  PartTotals(const PartMemory& memory, const Slots& slots) : memory_(memory), pitch_(slots.pitch) {
    clear_table<Real>(cells(), slots, 0);
    __builtin_memset(memory.counts, 0, slots.groups);
  }

  Real* cells() const { return static_cast<Real*>(memory_.cells); }

  // What to call with a group after adding a row to its slot.
  auto counter() {
    return [this, counts = memory_.counts](int64_t group) __attribute__((always_inline)) {
      if (__builtin_expect(++counts[group] & kTermsPerSpill, 0)) spill(group);
    };
  }

  void add(const Real* terms, const Slots& slots, int64_t first_row, int64_t rows, int64_t width) {
    if (!slots.ids.data) return reduce_into_one_slot<Sum>(terms, rows, width, spill_slot(0));
    reduce_into_table<Sum>(terms, slots, first_row, rows, width, cells(), counter());
  }

  void finish() {
    for (int64_t spill = 0; spill < spill_count_; ++spill) {
      Real* slot = cells() + memory_.spilled_groups[spill] * pitch_;
      const double* spilled = memory_.spills + spill * pitch_;
      for (int64_t i = 0; i < pitch_; ++i) slot[i] = static_cast<Real>(spilled[i] + slot[i]);
    }
  }

 private:
  static constexpr int kSpilled = 128;  // Added to the count of a group that has a spill slot.

  double* spill_slot(int64_t group) {
    if (memory_.counts[group] < kSpilled) {
      __builtin_memset(memory_.spills + spill_count_ * pitch_, 0, pitch_ * sizeof(double));
      memory_.spilled_groups[spill_count_] = group;
      memory_.spill_of[group] = spill_count_++;
    }
    memory_.counts[group] = kSpilled;
    return memory_.spills + memory_.spill_of[group] * pitch_;
  }

  __attribute__((noinline, cold)) void spill(int64_t group) {
    Real* slot = cells() + group * pitch_;
    double* spilled = spill_slot(group);
    for (int64_t i = 0; i < pitch_; ++i) {
      spilled[i] += slot[i];
      slot[i] = 0;
    }
  }

  const PartMemory memory_;
  const int64_t pitch_;
  int64_t spill_count_ = 0;
};

}  // namespace ascend_ragged::cpu::group_softmax::SIMD_LEVEL
