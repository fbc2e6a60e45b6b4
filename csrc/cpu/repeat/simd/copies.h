// Moves runs of bytes, whatever their type and alignment.
#pragma once

#include "csrc/cpu/repeat/simd/kernels.h"
#include "csrc/cpu/runtime/simd/staging.h"

namespace ascend_ragged::cpu::repeat::SIMD_LEVEL {

// With a constant count, the compiler turns this into shuffles.
template <typename Word, int copies>
void interleave_words(const char* __restrict from, char* __restrict to, int64_t words) {
  for (int64_t i = 0; i < words; ++i) {
    const auto word = load<Word>(from + i * sizeof(Word));
    for (int copy = 0; copy < copies; ++copy) store(to + (i * copies + copy) * sizeof word, word);
  }
}

template <typename Word>
void repeat_words(const char* from, char* to, int64_t words, int64_t copies) {
  if (copies == 2) return interleave_words<Word, 2>(from, to, words);
  if (copies == 3) return interleave_words<Word, 3>(from, to, words);
  if (copies == 4) return interleave_words<Word, 4>(from, to, words);
  constexpr int kWords = 32 / sizeof(Word) < kLanes<Word> ? 32 / sizeof(Word) : kLanes<Word>;
  const int64_t bytes = copies * sizeof(Word);
  const char* const end = to + words * bytes;
  for (; to < end; from += sizeof(Word), to += bytes) {
    const auto word = load<Word>(from);
    if (end - to >= bytes + kVectorBytes) {
      // What runs over is overwritten by the next words.
      const auto filled = broadcast<Word, kWords>(word);
      for (int64_t at = 0; at < bytes; at += sizeof filled) store(to + at, filled);
    } else {
      for (int64_t at = 0; at < bytes; at += sizeof word) store(to + at, word);
    }
  }
}

// Two moves, which may overlap, of each run of one to two words.
template <typename Word>
void repeat_short_runs(const char* from, char* to, int64_t runs, int64_t bytes, int64_t copies) {
  const int64_t last = bytes - sizeof(Word);
  for (int64_t run = 0; run < runs; ++run, from += bytes) {
    const auto head = load<Word>(from), tail = load<Word>(from + last);
    for (int64_t copy = 0; copy < copies; ++copy, to += bytes) {
      store(to, head);
      store(to + last, tail);
    }
  }
}

// For runs of a vector or more. All stores but the first and the last are aligned.
inline void repeat_long_runs(const char* from, char* to, int64_t runs, int64_t bytes,
                             int64_t copies) {
  constexpr int kAhead = 2048;
  const int64_t last = bytes - kVectorBytes;
  for (int64_t run = 0; run < runs; ++run, from += bytes) {
    for (int64_t copy = 0; copy < copies; ++copy, to += bytes) {
      store(to, load<Vector<char>>(from));
      int64_t at = kVectorBytes - reinterpret_cast<uintptr_t>(to) % kVectorBytes;
      for (; at < last; at += kVectorBytes) {
        __builtin_prefetch(to + at + kAhead);
        store(to + at, load<Vector<char>>(from + at));
      }
      store(to + last, load<Vector<char>>(from + last));
    }
  }
}

inline void repeat_runs(const char* from, char* to, int64_t runs, int64_t bytes, int64_t copies) {
  if (bytes == 1) return repeat_words<uint8_t>(from, to, runs, copies);
  if (bytes == 2) return repeat_words<uint16_t>(from, to, runs, copies);
  if (bytes == 4) return repeat_words<uint32_t>(from, to, runs, copies);
  if (bytes == 8) return repeat_words<uint64_t>(from, to, runs, copies);
  if (bytes < 4) return repeat_short_runs<uint16_t>(from, to, runs, bytes, copies);
  if (bytes < 8) return repeat_short_runs<uint32_t>(from, to, runs, bytes, copies);
  if (bytes < 16) return repeat_short_runs<uint64_t>(from, to, runs, bytes, copies);
  if (bytes > 4 * kVectorBytes) return repeat_long_runs(from, to, runs, bytes, copies);
  for (int64_t run = 0; run < runs; ++run) {
    copy_rows(from + run * bytes, 0, to + run * copies * bytes, bytes, copies, bytes);
  }
}

}  // namespace ascend_ragged::cpu::repeat::SIMD_LEVEL
