// Moves rows between strided matrices and small dense buffers.
#pragma once

#include "csrc/cpu/runtime/simd/vector.h"
#include "csrc/cpu/runtime/simd/views.h"

namespace ascend_ragged::cpu::SIMD_LEVEL {

template <typename T>
SIMD_INLINE void copy_rows(const T* from, int64_t from_stride, T* to, int64_t to_stride,
                           int64_t rows, int64_t width) {
  constexpr int kStep = 16 / sizeof(T);
  for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    if (width >= kLanes<T>) {
      for (int64_t column = 0; column < width; column += kLanes<T>) {
        const int64_t start = lesser(column, width - kLanes<T>);
        store(to + start, load<Vector<T>>(from + start));
      }
    } else if (width >= kStep) {
      for (int64_t column = 0; column < width; column += kStep) {
        const int64_t start = lesser(column, width - kStep);
        store(to + start, load<Vector<T, kStep>>(from + start));
      }
    } else {
      for (int column = 0; column < kStep; ++column) {
        if (column < width) to[column] = from[column];
      }
    }
  }
}

// `rows` rows from `first_row` on, back to back: where they lie if possible, else in `buffer`.
template <typename T>
const T* dense_rows(const Matrix& matrix, int64_t first_row, int64_t rows, int64_t width,
                    T* buffer) {
  const auto [data, row_stride, column_stride] = matrix;
  const T* from = static_cast<const T*>(data) + first_row * row_stride;
  if (column_stride == 1 && (row_stride == width || rows == 1)) return from;
  if (row_stride == 0 && (column_stride == 0 || width == 1)) {
    const T value = *from;
    for (int64_t i = 0; i < rows * width; ++i) buffer[i] = value;
  } else if (column_stride == 1) {
    copy_rows(from, row_stride, buffer, width, rows, width);
  } else {
    for (int64_t column = 0; column < width; ++column, from += column_stride) {
      for (int64_t row = 0; row < rows; ++row) {
        buffer[row * width + column] = from[row * row_stride];
      }
    }
  }
  return buffer;
}

// Calls body(copy), where copy(from, to) moves one row. The usual sizes take one instruction.
template <typename T, typename Body>
SIMD_INLINE void with_row_copy(int64_t width, Body body) {
  const auto of = [&](auto bytes) __attribute__((always_inline)) {
    body([](const T* from, T* to) { __builtin_memcpy(to, from, decltype(bytes)::kValue); });
  };
  const int64_t bytes = width * sizeof(T);
  if (width == 1) return of(Constant<sizeof(T)>{});
  if (bytes == 8) return of(Constant<8>{});
  if (bytes == 16) return of(Constant<16>{});
  if (bytes == 32) return of(Constant<32>{});
  if (bytes == 64) return of(Constant<64>{});
  body([=](const T* from, T* to)
           __attribute__((always_inline)) { copy_rows(from, 0, to, 0, 1, width); });
}

// The rows that `order` names, back to back in `buffer`.
template <typename T, typename Id>
const T* gather_rows(const Matrix& matrix, const Id* order, int64_t rows, int64_t width,
                     T* buffer) {
  if (matrix.column_stride != 1) {
    for (int64_t row = 0; row < rows; ++row)
      dense_rows(matrix, order[row], 1, width, buffer + row * width);
    return buffer;
  }
  const T* const from = static_cast<const T*>(matrix.data);
  with_row_copy<T>(width, [=, stride = matrix.row_stride](auto copy) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row) copy(from + order[row] * stride, buffer + row * width);
  });
  return buffer;
}

template <typename T>
void scatter_rows(const T* from, T* to, int64_t to_stride, const int64_t* order, int64_t rows,
                  int64_t width) {
  // Stores wait for their lines one after another, but prefetches overlap.
  for (int64_t row = 0; row < rows; ++row) __builtin_prefetch(to + order[row] * to_stride, 1);
  with_row_copy<T>(width, [=](auto copy) {
    for (int64_t row = 0; row < rows; ++row) copy(from + row * width, to + order[row] * to_stride);
  });
}

}  // namespace ascend_ragged::cpu::SIMD_LEVEL
