#include "csrc/cpu/padding/simd/kernels.h"

#include "csrc/cpu/runtime/simd/vector.h"

namespace ascend_ragged::cpu::padding::SIMD_LEVEL {

// Two moves, which may overlap, of each row of one to two words.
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

constexpr Kernels kKernels = {pick_rows};

}  // namespace ascend_ragged::cpu::padding::SIMD_LEVEL
