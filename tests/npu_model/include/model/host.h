// The model as a runtime sees it: device memory, launches and counters. Safe from any thread.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

constexpr int64_t kNpuModelA2UbBytes = 184 * 1024 - 256, kNpuModel950UbBytes = 248 * 1024;

// Totals since the process began.
struct NpuModelCounters {
  int64_t launches, gm_bytes, transfers, scalar_accesses;
};

// Seed 0 runs cores and atomics in order; any other shuffles both.
void npu_model_configure(int64_t cores, uint64_t seed);
// Applies the rules of the Ascend 950 in place of those of A2.
void npu_model_become_950(bool on);
bool npu_model_is_950();
int64_t npu_model_cores();
// The chip's saturation mode: casts to the half types then give no NaN or infinity.
void npu_model_saturate_casts(bool on);
void npu_model_read_counters(NpuModelCounters* counters);

// Aligned to 512 bytes, poisoned, and never written until a kernel or `mark_written` says so.
void* npu_model_allocate(size_t bytes);
void npu_model_free(void* data);
void npu_model_mark_written(const void* data, size_t bytes);

// Calls `body(arguments)` once for each block. Returns 0, or 1 after a violation, which
// `npu_model_last_error` then describes to the same thread.
uint32_t npu_model_launch(const char* kernel, uint32_t blocks, void (*body)(void*),
                          void* arguments);
const char* npu_model_last_error();
}
#pragma GCC visibility pop
