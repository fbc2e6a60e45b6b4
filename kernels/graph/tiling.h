// The plan for a softmax, or its gradient, over groups of rows that lie side by side: in memory, or
// in the order that the sort found. Cores take strips of rows by chunks of columns, and walk each
// in tiles of whole groups.
#pragma once

#include "../common/planning.h"

namespace ascend_ragged::graph {

constexpr int32_t kMaxChunkColumns = 128;
constexpr int32_t kBoundaryBatch = 1024;  // Entries of ptr that are in UB at a time.
constexpr int32_t kPartialFloats = 1024;  // Of each statistic, merged at a time.
// Narrow rows move as one run. Wider ones are each padded to whole blocks, which makes the
// arithmetic cheaper by more than the extra bursts cost.
constexpr int32_t kMaxPackedColumns = 32;

enum class Phase : int32_t {
  kStrips,  // Finishes each group within a strip, and sums up the pieces of the others.
  kSeams,   // Finishes the groups that cross strips.
};

struct Problem {
  int64_t rows;
  int64_t columns;
  FloatType type;
  int32_t inputs;  // 1 for the softmax, 2 for its gradient.
};

struct Tiling {
  int64_t strip_rows;
  int64_t strips;
  int64_t chunks;
  int32_t chunk_columns;
  int32_t ordered_tile_rows;
  int32_t permuted_tile_rows;  // Only the device learns which of the two applies.
  int32_t cores;
  int64_t partial_bytes;
  int64_t seam_bytes;
  int64_t spill_bytes;
};

// The UB that the kernel's classes take for tiles of `rows` rows.
inline int64_t ub_bytes_for(const Problem& problem, int64_t columns, bool permuted, int64_t rows) {
  using namespace planning;
  const int64_t size = bytes_of(problem.type);
  const bool packed = !permuted && problem.columns <= kMaxPackedColumns;
  const int64_t pitch = packed ? columns : round_up(columns, kBlockBytes / size);
  const int64_t floats = round_up(rows * pitch, kRepeatWords);
  const int64_t units = round_up(pitch % kBlockWords ? floats : floats / kBlockWords, kRepeatWords);
  const int64_t batch = at_least(round_up(rows + 8, kRepeatWords), kBoundaryBatch);
  const int64_t queues = 2 * (problem.inputs + 1) * floats * size;
  const int64_t arithmetic = (2 + (size == 2 ? problem.inputs : 0)) * floats * 4;
  const int64_t reducer = 7 * units * 4 + at_least(units, batch) * 4;
  const int64_t cursor = batch * 4 + (permuted ? batch * 16 + rows * 8 : kBoundaryBatch * 8);
  constexpr int64_t kSmallBuffers = 8192;
  return queues + arithmetic + reducer + cursor + kSmallBuffers;
}

inline int32_t largest_tile(const Chip& chip, const Problem& problem, int64_t columns,
                            bool permuted) {
  int64_t rows = 0;
  for (int64_t step = 2048; step > 0; step /= 2) {
    if (ub_bytes_for(problem, columns, permuted, rows + step) <= chip.ub_bytes) rows += step;
  }
  return static_cast<int32_t>(rows);
}

inline Tiling plan(const Chip& chip, const Problem& problem) {
  using namespace planning;
  Tiling tiling{};
  const int64_t size = bytes_of(problem.type);
  tiling.chunks = ceil_div(problem.columns, kMaxChunkColumns);
  const int64_t columns =
      tiling.chunks == 1 ? problem.columns : round_up(ceil_div(problem.columns, tiling.chunks), 16);
  tiling.chunk_columns = static_cast<int32_t>(columns);
  const int64_t tile_rows = largest_tile(chip, problem, columns, false);

  // Several strips to a core, dealt in turn, even out regions of large and small groups.
  const int64_t rounds =
      clamp(problem.rows * tiling.chunks / (chip.vector_cores * tile_rows * 4), 1, 8);
  const int64_t strips =
      at_least(chip.vector_cores * rounds / at_most(tiling.chunks, chip.vector_cores * rounds), 1);
  const int64_t shortest_strip = clamp(3072 / columns, 8, 384);
  tiling.strip_rows = clamp(ceil_div(problem.rows, strips), shortest_strip, int64_t{1} << 29);
  tiling.strips = ceil_div(problem.rows, tiling.strip_rows);
  tiling.cores = static_cast<int32_t>(at_most(tiling.strips * tiling.chunks, chip.vector_cores));
  tiling.ordered_tile_rows = static_cast<int32_t>(at_most(tile_rows, tiling.strip_rows));
  tiling.permuted_tile_rows =
      static_cast<int32_t>(at_most(largest_tile(chip, problem, columns, true), tiling.strip_rows));

  const int64_t padded = round_up(columns, kBlockBytes / size);
  tiling.partial_bytes = tiling.chunks * 2 * 2 * tiling.strips * padded * 4;
  tiling.seam_bytes = tiling.strips * kBlockBytes;
  tiling.spill_bytes = tiling.chunks * problem.inputs * problem.rows * padded * size;
  return tiling;
}

}  // namespace ascend_ragged::graph
