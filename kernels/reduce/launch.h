// What the reductions' kernels are given, and the UB that their tiles take.
#pragma once

#include "../common/row_gather_plan.h"
#include "../grouping/launch.h"

namespace ascend_ragged::reduce {

constexpr int32_t kMaxChunkColumns = 512;
constexpr int32_t kSmallBufferBytes = 8192;

#define RAGGED_ROWS(FIELD, ENUM) \
  FIELD(GM_ADDR, src)            \
  FIELD(GM_ADDR, ids)            \
  FIELD(GM_ADDR, out)            \
  FIELD(int64_t, rows)           \
  FIELD(int64_t, groups)         \
  FIELD(int64_t, columns)        \
  FIELD(int32_t, id_bytes)       \
  FIELD(int32_t, chunk_columns)  \
  FIELD(int32_t, tile_rows)      \
  ENUM(FloatType, type)

// `out` already holds what an empty group gets. With no `src`, every element is 1.
#define RAGGED_REDUCE(FIELD, ENUM)                                                      \
  RAGGED_ROWS(FIELD, ENUM)                                                              \
  FIELD(GM_ADDR, grouping)                                                              \
  FIELD(GM_ADDR, partials)                                                              \
  FIELD(GM_ADDR, seams)                                                                 \
  FIELD(int64_t, strip_rows)                                                            \
  FIELD(int32_t, window_rows)                                                           \
  ENUM(bool, of_ptr) /* the ids come from boundaries, and `grouping` is their survey */ \
  ENUM(grouping::Fold, fold)                                                            \
  ENUM(grouping::Phase, phase)
RAGGED_LAUNCH(ReduceLaunch, RAGGED_REDUCE);

// What becomes of an element x and the element t of its group. All but the first are for float32.
enum class Combine : int32_t {
  kTake,
  kEquals,
  kExpOfDifference,  // 0 where x is -inf, whatever t is
  kTimes,
  kTimesUnlessZero,  // 0 where x is 0, whatever t is
  kOver,             // Here x too has a row for each group.
};

// out[i] = src[i] combined with table[ids[i]], or with no ids with table[i].
#define RAGGED_SPREAD(FIELD, ENUM) \
  RAGGED_ROWS(FIELD, ENUM)         \
  FIELD(GM_ADDR, table)            \
  FIELD(int32_t, batch_rows)       \
  FIELD(int32_t, cache_bytes)      \
  ENUM(Combine, combine)
RAGGED_LAUNCH(SpreadLaunch, RAGGED_SPREAD);

// A row that is too wide for a tile is cut into chunks. In UB each row starts on a block.
struct Shape {
  template <typename Launch>
  __aicore__ inline explicit Shape(const Launch& launch)
      : width(launch.columns),
        chunk_columns(launch.chunk_columns),
        size(bytes_of(launch.type)),
        tile_floats(round_up(launch.tile_rows * widest_pitch(), kRepeatWords)) {}

  int64_t width;
  int32_t chunk_columns, size, tile_floats;

  __aicore__ inline int64_t chunks() const { return ceil_div<int64_t>(width, chunk_columns); }
  __aicore__ inline int32_t pitch_for(int32_t count) const {
    return round_up(count, kBlockBytes / size);
  }
  __aicore__ inline int32_t widest_pitch() const { return pitch_for(chunk_columns); }
  __aicore__ inline int32_t tile_bytes() const { return tile_floats * size; }
  __aicore__ inline int64_t row_bytes() const { return width * size; }

  __aicore__ inline grouping::Columns columns(int64_t chunk) const {
    const int32_t count = fitting(width - chunk * chunk_columns, chunk_columns);
    return {chunk, chunk * chunk_columns, count, pitch_for(count)};
  }
};

__aicore__ inline int32_t ub_bytes(const ReduceLaunch& launch) {
  const Shape shape(launch);
  const int32_t rows = 2 * shape.tile_bytes() + (shape.size == 2 ? 4 * shape.tile_floats : 0);
  const int32_t totals = (launch.window_rows * (4 + shape.size) + 4 * 4) * shape.widest_pitch();
  return rows + totals + 8 * 4 * launch.tile_rows + kSmallBufferBytes;
}

// Without the cache.
__aicore__ inline int32_t ub_bytes(const SpreadLaunch& launch) {
  return 6 * Shape(launch).tile_bytes() + Shape(launch).tile_floats / 8 +
         2 * 8 * row_gather::kBatch + row_gather::kBusyLinesBytes + row_gather::kGathererBytes +
         kSmallBufferBytes;
}

}  // namespace ascend_ragged::reduce
