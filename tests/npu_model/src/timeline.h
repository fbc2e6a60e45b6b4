// Plays one block's instructions on the four pipes, to estimate how long they take.
#pragma once

#include "core.h"

namespace npu_model {

// An instruction with its costs, in nanoseconds.
struct Step {
  uint8_t pipe;
  Instruction::Kind kind;
  uint8_t flag;
  float occupancy;  // Of its pipe, with the memory to itself.
  float latency;    // From leaving the pipe to being finished.
  float shared;     // Of the memory that all cores share.
};

struct BlockTime {
  double total = 0;
  std::array<double, 4> busy{};  // Of each pipe.
  double overlapped = 0;         // MTE2 is busy, and so is another pipe.
};

// `sharers` cores are taken to use the memory in step with this one.
BlockTime play(const std::vector<Step>& steps, double sharers);

}  // namespace npu_model
