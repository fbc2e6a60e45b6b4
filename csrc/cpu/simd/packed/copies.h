// Moves runs of bytes, whatever their type and alignment.
#pragma once

#include "csrc/cpu/simd/staging.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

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

template <typename Word>
void pick_short_rows(const char* from, int64_t stride, const int64_t* sources, int64_t rows,
                     int64_t bytes, char* to) {
  static constexpr char kZeros[2 * sizeof(Word)] = {};
  const int64_t last = bytes - sizeof(Word);
  for (int64_t row = 0; row < rows; ++row, to += bytes) {
    const char* source = sources[row] < 0 ? kZeros : from + sources[row] * stride;
    store(to, load<Word>(source));
    store(to + last, load<Word>(source + last));
  }
}

inline void pick_rows(const char* from, int64_t stride, const int64_t* sources, int64_t rows,
                      int64_t bytes, char* to) {
  if (bytes < 2) return pick_short_rows<uint8_t>(from, stride, sources, rows, bytes, to);
  if (bytes < 4) return pick_short_rows<uint16_t>(from, stride, sources, rows, bytes, to);
  if (bytes < 8) return pick_short_rows<uint32_t>(from, stride, sources, rows, bytes, to);
  if (bytes < 16) return pick_short_rows<uint64_t>(from, stride, sources, rows, bytes, to);
  if (bytes <= 32) return pick_short_rows<Vector<char, 16>>(from, stride, sources, rows, bytes, to);
  // A sequence's tokens, like its padding, lie together and take one call.
  for (int64_t row = 0, end; row < rows; row = end) {
    end = row + 1;
    if (sources[row] < 0) {
      while (end < rows && sources[end] < 0) ++end;
      __builtin_memset(to + row * bytes, 0, (end - row) * bytes);
    } else {
      while (stride == bytes && end < rows && sources[end] == sources[end - 1] + 1) ++end;
      __builtin_memcpy(to + row * bytes, from + sources[row] * stride, (end - row) * bytes);
    }
  }
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
