// Turns a vector instruction's mask and strides into runs of adjacent elements.
#pragma once

#include <initializer_list>

#include "ub.h"

namespace npu_model {

struct Run {
  int lane, length;
};

struct Runs {
  const Run* begin() const { return items; }
  const Run* end() const { return items + size; }
  int size = 0;
  Run items[72];
};

inline int64_t offset_of(const Operand& operand, int64_t repeat, int64_t lane) {
  const int64_t byte = lane * size_of(operand.ub.type);
  return (repeat * operand.repeat_stride + byte / kBlock * operand.block_stride) * kBlock +
         byte % kBlock;
}

inline const uint8_t* read_run(const Operand& operand, int64_t repeat, Run run) {
  return read_ub(operand.ub, offset_of(operand, repeat, run.lane),
                 run.length * size_of(operand.ub.type));
}

inline uint8_t* write_run(const Operand& operand, int64_t repeat, Run run) {
  return write_ub(operand.ub, offset_of(operand, repeat, run.lane),
                  run.length * size_of(operand.ub.type));
}

class Walk {
 public:
  // Checks the mask, the repeat count and the operands' alignment. Null operands are skipped.
  Walk(const Lanes& lanes, std::initializer_list<const Operand*> operands,
       int64_t max_repeats = 255);

  int lanes() const { return lanes_; }
  int64_t repeats() const { return repeats_; }
  const Runs& runs(int64_t repeat) const { return repeat + 1 == repeats_ ? last_ : full_; }

  // How many lanes are on, if they all follow one another from the first; otherwise 0.
  int64_t dense_count() const;

  // Issues the instruction. The operands, which may be null, are for the cost of bank conflicts.
  void issue(Overlap overlap, const Operand* dst, const Operand* src0,
             const Operand* src1 = nullptr) const;

  // Within a repeat, a source and the destination must coincide exactly or not at all.
  void check_overlap(const Operand& dst, const Operand* src) const;

 private:
  int lanes_;
  int64_t repeats_;
  Runs full_, last_;
};

// Issues and runs a lane-by-lane instruction. `loop` gets null for an absent source.
using Loop = void (*)(uint8_t* dst, const uint8_t* src0, const uint8_t* src1, uint64_t scalar,
                      int count);
void run_lanewise(Loop loop, const Lanes& lanes, const Operand& dst, const Operand* src0,
                  const Operand* src1, uint64_t scalar, bool may_accumulate = false);

}  // namespace npu_model
