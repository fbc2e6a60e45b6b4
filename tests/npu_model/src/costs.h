// Every cost of the time estimate, for a 48-core Ascend 910B1. docs/npu-model.md has the method.
//   vendor:     a figure that Huawei publishes
//   calibrated: set from the named row of benchmarks/calibration.py
//   guess:      no figure was found
#pragma once

#include <cstdint>

namespace npu_model::cost {

constexpr double kCycleNs = 1 / 1.85;  // vendor

// The scalar pipe, in cycles. Arithmetic in plain C++ is invisible, and so is free.
constexpr double kScalarAccess = 11.3;  // calibrated, row 1: a UB GetValue or SetValue
constexpr double kDispatch = 6;         // guess: handing work to a pipe
constexpr double kDispatchSync = 1;     // guess: handing over a flag or a barrier
constexpr double kFlagDelay = 10;       // guess: from a set flag to its waiter
constexpr int kQueueDepth = 32;         // guess: how far it can run ahead of another pipe

// One core's copies. They follow each other closely, and each lands a latency later.
constexpr double kCopyNs = 11.35;           // calibrated, row 8: the least for an instruction
constexpr double kBurstNs = 4;              // guess: the least for a burst; under 4.5 by the vendor
constexpr double kLoadBytesPerNs = 265;     // vendor
constexpr double kLoadHitLatencyNs = 115;   // vendor's latency, taken to be that of L2
constexpr double kLoadMissLatencyNs = 302;  // calibrated, row 2
constexpr double kStoreBytesPerNs = 81;     // calibrated, row 2's time in MTE3
constexpr double kStoreLatencyNs = 58;      // vendor
constexpr double kAtomicFactor = 2;         // guess: an atomic store over a plain one

// The memory that all cores share.
constexpr int64_t kL2Bytes = 192 << 20;  // vendor
constexpr int64_t kL2Line = 512;         // vendor
constexpr int64_t kL2Piece = 128;        // vendor: the least that a request moves
constexpr double kHbmBytesPerNs = 1448;  // calibrated, row 10
constexpr double kL2BytesPerNs = 6030;   // calibrated, row 13
constexpr double kStraddleNs = 0.36;     // calibrated, row 11: a burst from mid-line into the next
constexpr double kSameLineNs = 39;       // calibrated, ops-gnn: each request to one line, in turn

// A launch costs the first on one core, rising evenly to the second on 48.
constexpr double kLaunchOneCoreUs = 0.5;  // vendor
constexpr double kLaunchUs = 7;           // vendor: row 10's task time less its core time

// Vector instructions, in cycles. The latency shows only to a barrier or a flag that waits for it.
// A repeat takes at least as many cycles as it has blocks in one bank group (vendor).
struct Vector {
  const char* prefix;  // Of the instruction's name; the first match counts.
  double repeat, repeat_16_bit, latency;
};
constexpr Vector kVector[] = {
    {"Exp", 2, 4, 32},           // vendor
    {"Ln", 2, 4, 32},            // vendor
    {"Div", 4, 4, 31},           // vendor: the measured rate, half of the nominal one
    {"Cast", 1, 1, 32},          // vendor
    {"Select", 2, 2, 27},        // vendor
    {"BlockReduce", 1, 7, 35},   // vendor
    {"WholeReduce", 7, 7, 46},   // vendor
    {"Reduce", 7, 7, 46},        // guess: as WholeReduce
    {"GatherMask", 14, 14, 34},  // vendor: the measured rate, a seventh of the nominal one
    {"Gatherb", 3, 3, 34},       // vendor's rate, guessed latency
    {"Gather", 13, 26, 34},      // vendor's rate, guessed latency
    {"Sort32", 16, 16, 34},      // vendor's rate, guessed latency
    {"MrgSort", 16, 16, 34},     // vendor's rate, for 32 records; guessed latency
    {"", 1, 1, 24},              // vendor for Add, Mul, Max and their kin; a guess for the rest
};

}  // namespace npu_model::cost
