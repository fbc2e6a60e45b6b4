#include "csrc/cpu/grouping/simd/kernels.h"

#include "csrc/cpu/runtime/simd/vector.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

// This and the next are plain loops, in forms that compilers vectorise.
template <typename Id>
bool never_falls(const Id* ids, int64_t begin, int64_t end) {
  constexpr int64_t kBlock = 256;
  for (int64_t first = begin + 1; first < end; first += kBlock) {
    Id falls = 0;
    for (int64_t i = first; i < lesser(first + kBlock, end); ++i)
      falls |= ids[i] < ids[i - 1] ? -1 : 0;
    if (falls) return false;
  }
  return true;
}

template <typename Id>
IntegerSummary summarise_as(const Id* ids, int64_t begin, int64_t end) {
  if (never_falls(ids, begin, end)) return {ids[begin], ids[end - 1], true};
  Id least = ids[begin], greatest = ids[begin];
#pragma GCC unroll 4
  for (int64_t i = begin; i < end; ++i) {
    least = lesser(least, ids[i]);
    greatest = greater(greatest, ids[i]);
  }
  return {least, greatest, false};
}

// A bit for each of 64 ids, set where it differs from the one before.
template <typename Id>
SIMD_INLINE uint64_t changes_among_64(const Id* ids) {
  uint64_t bits = 0;
#if defined(__AVX512F__)
#pragma GCC unroll 8
  for (int i = 0; i < 64; i += kLanes<Id>) {
    const auto here = load<__m512i>(ids + i), before = load<__m512i>(ids + i - 1);
    const uint64_t differs = sizeof(Id) == 8 ? _mm512_cmpneq_epi64_mask(here, before)
                                             : _mm512_cmpneq_epi32_mask(here, before);
    bits |= differs << i;
  }
#else
  uint8_t differs[64];
  for (int i = 0; i < 64; ++i) differs[i] = ids[i] != ids[i - 1];
  for (int i = 0; i < 64; i += 8) {
    // The product gathers the low bits of eight bytes in its top byte.
    bits |= (load<uint64_t>(differs + i) * 0x0102040810204080 >> 56) << i;
  }
#endif
  return bits;
}

template <typename Id>
int64_t find_changes_as(const Id* ids, int64_t begin, int64_t end, int64_t* changes) {
  int64_t count = 0, row = begin;
  for (; row + 64 <= end; row += 64) {
    // Four at a time, whether or not there are as many, so that fewer branches are mispredicted.
    for (uint64_t bits = changes_among_64(ids + row); bits != 0;) {
      for (int i = 0; i < 4; ++i, bits &= bits - 1) {
        changes[count] = row + __builtin_ctzll(bits | uint64_t{1} << 63);
        count += bits != 0;
      }
    }
  }
  for (; row < end; ++row) {
    if (ids[row] != ids[row - 1]) changes[count++] = row;
  }
  bool falls = false;
  for (int64_t i = 0; i < count; ++i) falls |= ids[changes[i]] < ids[changes[i] - 1];
  return falls ? -1 : count;
}

constexpr IdKernels kIdKernels = {
    [](Integers ids, int64_t begin, int64_t end) {
      return with_type(ids, [&](const auto* id) { return summarise_as(id, begin, end); });
    },
    [](Integers ids, int64_t begin, int64_t end, int64_t* changes) {
      return with_type(ids,
                       [&](const auto* id) { return find_changes_as(id, begin, end, changes); });
    },
};

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
