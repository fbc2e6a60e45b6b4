// Reads ids and boundaries.
#pragma once

#include "csrc/cpu/simd/graph/kernels.h"
#include "csrc/cpu/simd/vector.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

// These are plain loops, in forms that compilers vectorise.
template <typename Id>
IntegerSummary summarise_as(const Id* ids, int64_t begin, int64_t end) {
  Id least = ids[begin], greatest = ids[begin], falls = 0;
  for (int64_t i = begin + 1; i < end; ++i) {
    least = lesser(least, ids[i]);
    greatest = greater(greatest, ids[i]);
    falls |= ids[i] < ids[i - 1] ? -1 : 0;
  }
  return {least, greatest, falls == 0};
}

template <typename Id>
int64_t find_changes_as(const Id* ids, int64_t begin, int64_t end, int64_t* changes) {
  int64_t count = 0, row = begin;
  for (; row + 64 <= end; row += 64) {
    if (ids[row - 1] == ids[row + 63]) continue;  // They are sorted.
    uint8_t differs[64];
    for (int i = 0; i < 64; ++i) differs[i] = ids[row + i] != ids[row + i - 1];
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 8) {
      // The product gathers the low bits of eight bytes in its top byte.
      bits |= (load<uint64_t>(differs + i) * 0x0102040810204080 >> 56) << i;
    }
    for (; bits != 0; bits &= bits - 1) changes[count++] = row + __builtin_ctzll(bits);
  }
  for (; row < end; ++row) {
    if (ids[row] != ids[row - 1]) changes[count++] = row;
  }
  return count;
}

inline IntegerSummary summarise(Integers ids, int64_t begin, int64_t end) {
  return ids.is_64_bit ? summarise_as(static_cast<const int64_t*>(ids.data), begin, end)
                       : summarise_as(static_cast<const int32_t*>(ids.data), begin, end);
}

inline int64_t find_changes(Integers ids, int64_t begin, int64_t end, int64_t* changes) {
  return ids.is_64_bit
             ? find_changes_as(static_cast<const int64_t*>(ids.data), begin, end, changes)
             : find_changes_as(static_cast<const int32_t*>(ids.data), begin, end, changes);
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
