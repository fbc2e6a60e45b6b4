// Runs a kernel's blocks, one core at a time.
#include <numeric>

#include "estimate.h"
#include "ub.h"

namespace npu_model {

Launch launch;
Core core;
NpuModelCounters counters;

namespace {

int64_t core_count = 48;
thread_local std::string last_error;

void run_block(int64_t index, void (*body)(void*), void* arguments) {
  core = {};
  core.index = index;
  core.first_stamp = launch.origins.size() * 4;
  core.issued.fill(core.first_stamp - 1);
  core.known.fill(core.issued);
  if (estimating) begin_block_estimate();
  body(arguments);
  enter("at exit", nullptr);
  finish_atomics();
  check_flags_at_exit();
  check_cache_at_exit();
  if (core.atomic != Reduction::kNone)
    fail("an atomic mode is left on\n  it was set%s", source_lines({core.atomic_site}).c_str());
}

void run_blocks(void (*body)(void*), void* arguments) {
  core = {};
  enter("at launch", nullptr);
  check_range("blockDim", launch.blocks, 1, 65535);
  std::vector<int64_t> order(launch.blocks);
  std::iota(order.begin(), order.end(), 0);
  if (launch.shuffled) std::shuffle(order.begin(), order.end(), launch.random);
  for (int64_t index : order) run_block(index, body, arguments);
}

}  // namespace

int64_t block_index() { return core.index; }
int64_t block_count() { return launch.blocks; }

}  // namespace npu_model

using namespace npu_model;

void npu_model_configure(int64_t cores, uint64_t seed) {
  std::lock_guard lock(device_mutex());
  core_count = cores;
  launch.shuffled = seed != 0;
  launch.random.seed(seed);
}

void npu_model_become_950(bool on) {
  std::lock_guard lock(device_mutex());
  launch.is_950 = on;
}

bool npu_model_is_950() {
  std::lock_guard lock(device_mutex());
  return launch.is_950;
}

int64_t npu_model_cores() {
  std::lock_guard lock(device_mutex());
  return core_count;
}

void npu_model_read_counters(NpuModelCounters* totals) {
  std::lock_guard lock(device_mutex());
  *totals = counters;
}

uint32_t npu_model_launch(const char* kernel, uint32_t blocks, void (*body)(void*),
                          void* arguments) {
  std::lock_guard lock(device_mutex());
  ++counters.launches;
  launch.kernel = kernel;
  launch.blocks = blocks;
  launch.origins.assign(1, {});
  reset_ub_history();
  uint32_t status = 0;
  try {
    run_blocks(body, arguments);
  } catch (const Violation& violation) {
    last_error = violation.message;
    status = 1;
  }
  if (estimating) finish_launch_estimate(core_count);
  forget_gm_history();
  return status;
}

const char* npu_model_last_error() { return last_error.c_str(); }
