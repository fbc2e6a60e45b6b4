// The work of the vendor's published timings, for benchmarks/npu_calibration.py.
#include "bench.h"

namespace {

__aicore__ inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// Where the `part`-th of `parts` nearly equal runs of whole `unit`s begins.
__aicore__ inline int64_t share(int64_t count, int64_t part, int64_t parts, int64_t unit) {
  return least(count, (count + unit - 1) / unit * part / parts * unit);
}

}  // namespace

// z = x + y. The two sources lie `tile` elements apart in UB, which decides whether banks clash.
extern "C" __global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, int64_t count,
                                          int32_t tile, int32_t buffers, bool scalar) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  pipe.InitBuffer(in, buffers, tile * 4);
  pipe.InitBuffer(out, buffers, tile * 2);
  const int64_t end = share(count, GetBlockIdx() + 1, GetBlockNum(), 256);
  for (int64_t at = share(count, GetBlockIdx(), GetBlockNum(), 256); at < end; at += tile) {
    const int32_t length = least(tile, end - at);
    auto terms = in.AllocTensor<half>();
    DataCopy(terms, global<half>(x)[at], length);
    DataCopy(terms[tile], global<half>(y)[at], length);
    in.EnQue(terms);
    terms = in.DeQue<half>();
    auto sum = out.AllocTensor<half>();
    if (scalar) {
      order<HardEvent::V_S>();
      for (int32_t i = 0; i < length; ++i) {
        const float first = static_cast<float>(terms.GetValue(i));
        sum.SetValue(i, half(first + static_cast<float>(terms.GetValue(tile + i))));
      }
      order<HardEvent::S_V>();
    } else {
      Add(sum, terms, terms[tile], length);
    }
    in.FreeTensor(terms);
    out.EnQue(sum);
    sum = out.DeQue<half>();
    DataCopy(global<half>(z)[at], sum, length);
    out.FreeTensor(sum);
  }
}

// Reads a matrix in tiles, a slice of its columns at a time, and each slice `passes` times.
extern "C" __global__ __aicore__ void read_tiles(GM_ADDR matrix, int64_t rows, int64_t columns,
                                                 int32_t tile_rows, int32_t tile_columns,
                                                 int32_t slices, int32_t passes) {
  // Loads may not overwrite each other unordered, so they fill two buffers in turn.
  constexpr int32_t kCapacity = 32768;
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  pipe.InitBuffer(in, 2, kCapacity * 2);
  auto buffer = in.AllocTensor<half>();
  int32_t used = 0;
  const int64_t my_rows = rows / GetBlockNum(), top = GetBlockIdx() * my_rows;
  for (int32_t round = 0; round < slices * passes; ++round) {
    const int64_t left = share(columns, round / passes, slices, tile_columns);
    const int64_t right = share(columns, round / passes + 1, slices, tile_columns);
    for (int64_t row = top; row < top + my_rows; row += tile_rows) {
      for (int64_t column = left; column < right; column += tile_columns) {
        if (used == kCapacity) {
          in.EnQue(buffer);
          buffer = in.DeQue<half>();
          in.FreeTensor(buffer);
          buffer = in.AllocTensor<half>();
          used = 0;
        }
        const uint32_t bytes = least(tile_columns, right - column) * 2;
        DataCopyPad(buffer[used], global<half>(matrix)[row * columns + column],
                    DataCopyExtParams(tile_rows, bytes, columns * 2 - bytes, 0, 0), {});
        used += tile_rows * tile_columns;
      }
    }
  }
  in.FreeTensor(buffer);
}

// Regroups a matrix into panels of 16 columns, in 144 x 128 tiles, on 6 x 8 cores.
extern "C" __global__ __aicore__ void to_panels(GM_ADDR x, GM_ADDR z, int64_t rows,
                                                int64_t columns) {
  constexpr int32_t kHeight = 144, kWidth = 128, kPitch = 145;  // An odd pitch avoids bank clashes.
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  pipe.InitBuffer(in, 2, kHeight * kWidth * 2);
  pipe.InitBuffer(out, 2, kPitch * kWidth * 2);
  const int64_t down = GetBlockIdx() / 8, across = GetBlockIdx() % 8;
  const int64_t bottom = share(rows, down + 1, 6, 16), right = columns / 8 * (across + 1);
  for (int64_t row = share(rows, down, 6, 16); row < bottom; row += kHeight) {
    const int32_t height = least(kHeight, bottom - row);
    for (int64_t column = columns / 8 * across; column < right; column += kWidth) {
      auto tile = in.AllocTensor<half>();
      DataCopy(tile, global<half>(x)[row * columns + column],
               DataCopyParams(height, 8, (columns - kWidth) / 16, 0));
      in.EnQue(tile);
      tile = in.DeQue<half>();
      auto panels = out.AllocTensor<half>();
      Adds(panels, tile, half(0), kWidth, height, UnaryRepeatParams(kPitch, 1, 1, 8));
      in.FreeTensor(tile);
      out.EnQue(panels);
      panels = out.DeQue<half>();
      DataCopy(global<half>(z)[column * rows + row * 16], panels,
               DataCopyParams(8, height, kPitch - height, rows - height));
      out.FreeTensor(panels);
    }
  }
}
