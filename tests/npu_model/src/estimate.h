// Prices each instruction and burst of a launch, while a recording is open.
#pragma once

#include "gm.h"

namespace npu_model {

extern bool estimating;

void begin_block_estimate();
void price(const Instruction& instruction);
// These two add to the latest instruction.
void price_burst(Allocation& allocation, int64_t begin, int64_t bytes);
void price_scalar_miss(Allocation& allocation, int64_t byte);
void finish_launch_estimate(int64_t cores);

}  // namespace npu_model

#pragma GCC visibility push(default)
extern "C" {
// Recordings nest. The outermost empties L2 and sets the parameters, where negative means default.
int64_t npu_model_begin_estimate(double launch_us, int64_t l2_bytes);
// A JSON list of the launches since `position`, which the call above returned.
const char* npu_model_end_estimate(int64_t position);
}
#pragma GCC visibility pop
