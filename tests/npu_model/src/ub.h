// The running core's Unified Buffer. Every access is checked for bounds and for ordering.
#pragma once

#include "core.h"

namespace npu_model {

// Fills with a pattern that is NaN in every float type, and huge in every integer type.
void poison(uint8_t* data, int64_t bytes);

void reset_ub_history();
void check_aligned(const Ub& ub, int64_t alignment = kBlock);

// Offsets count bytes from `ub`. `peek_ub` is for moves: it lets never-written bytes through.
const uint8_t* peek_ub(const Ub& ub, int64_t offset, int64_t bytes);
const uint8_t* read_ub(const Ub& ub, int64_t offset, int64_t bytes);
uint8_t* write_ub(const Ub& ub, int64_t offset, int64_t bytes);

// These take addresses that the functions above returned.
uint8_t* unwritten_marks(const uint8_t* data);
void check_written(const uint8_t* data, int64_t bytes);
void forget(uint8_t* data, int64_t bytes);

// Makes UB up to `end` never-written, the first time that this core allocates it.
void claim_ub(int64_t end);

}  // namespace npu_model
