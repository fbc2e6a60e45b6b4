// The plan for a softmax, or its gradient, over groups of rows that lie side by side: in memory, or
// in the order that the sort found. Cores take strips of rows by chunks of columns, and walk each
// in tiles of whole groups.
#pragma once

#include "../common/planning.h"

namespace ascend_ragged::graph {

constexpr int32_t kMaxChunkColumns = 128;
constexpr int32_t kBoundaryBatch = 1024;  // Entries of ptr that are in UB at a time.
constexpr int32_t kPartialFloats = 1024;  // Of each statistic, merged at a time.
// Rows up to this wide, or of whole blocks of floats, move as one run. Others are each padded to
// whole blocks, which makes the arithmetic cheaper by more than the extra bursts cost.
constexpr int32_t kMaxPackedColumns = 3;

enum class Phase : int32_t {
  kStrips,  // Finishes each group within a strip, and sums up the pieces of the others.
  kSeams,   // Finishes the groups that cross strips.
};

struct Problem {
  int64_t rows;
  int64_t columns;
  FloatType type;
  bool by_ptr;
  int32_t inputs;  // 1 for the softmax, 2 for its gradient.
};

struct Tiling {
  int64_t strip_rows;
  int64_t strips;
  int32_t overrun_rows;  // How far a strip runs on to finish its last group.
  int64_t chunks;
  int32_t chunk_columns;
  int32_t ordered_tile_rows;
  int32_t permuted_tile_rows;  // Only the device learns which of the two applies.
  int32_t cores, seam_cores;
  int64_t partial_bytes;
  int64_t seam_bytes;
  int64_t spill_bytes;
};

inline bool packs_rows(const Problem& problem) {
  return problem.columns <= kMaxPackedColumns ||
         (problem.columns % kBlockWords == 0 && problem.columns <= kMaxChunkColumns);
}

// The UB that the kernel's classes take for tiles of `rows` rows.
inline int64_t ub_bytes_for(const Problem& problem, int64_t columns, bool permuted, int64_t rows) {
  using namespace planning;
  const int64_t size = bytes_of(problem.type);
  const bool packed = !permuted && packs_rows(problem);
  const int64_t raw_size = !packed && columns <= kBlockWords ? 4 : size;
  const int64_t pitch = packed ? columns : round_up(columns, kBlockBytes / raw_size);
  const int64_t floats = round_up(rows * pitch, kRepeatWords);
  const int64_t units = round_up(pitch % kBlockWords ? floats : floats / kBlockWords, kRepeatWords);
  const int64_t batch = at_least(round_up(rows + 8, kRepeatWords), kBoundaryBatch);
  const int64_t queues = 2 * (problem.inputs + 1) * floats * raw_size;
  const int64_t widened = (size == 2 ? problem.inputs : 0) * floats * 4;
  const int64_t ranked = round_up(rows + kBlockWords, kRepeatWords);
  const int64_t arithmetic =
      widened + 4 * (at_least(floats, 4 * ranked) + at_least(floats, 2 * ranked));
  const int64_t reducer =
      4 * (7 * units + 2 * ranked + at_least(at_least(units, batch), 2 * ranked));
  const int64_t cursor = batch * 4 + (permuted ? batch * 16 + rows * 8 : kBoundaryBatch * 12);
  constexpr int64_t kSmallBuffers = 8192;
  return queues + arithmetic + reducer + cursor + kSmallBuffers;
}

inline int32_t largest_tile(const Chip& chip, const Problem& problem, int64_t columns,
                            bool permuted) {
  int64_t rows = 0;
  for (int64_t step = 1024; step > 0; step /= 2) {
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
  const int64_t tiles_each = problem.rows * tiling.chunks / (chip.vector_cores * tile_rows);
  // The gradient's tiles are shorter.
  const int64_t rounds = tiles_each < 2 + 2 * problem.inputs ? 1 : clamp(tiles_each / 4, 2, 8);
  const int64_t strips =
      at_least(chip.vector_cores * rounds / at_most(tiling.chunks, chip.vector_cores * rounds), 1);
  const int64_t shortest_strip = clamp(3072 / columns, 8, 384);
  tiling.strip_rows = clamp(ceil_div(problem.rows, strips), shortest_strip, int64_t{1} << 29);
  tiling.strips = ceil_div(problem.rows, tiling.strip_rows);
  tiling.cores = static_cast<int32_t>(at_most(tiling.strips * tiling.chunks, chip.vector_cores));
  // Few groups are long enough to need the seams, and a quarter of the rows is taken to be in them.
  const int64_t seam_ns = tiling.strip_rows * (problem.by_ptr ? columns + 4 : columns + 32) / 28;
  tiling.seam_cores =
      static_cast<int32_t>(cores_for(chip, tiling.strips * tiling.chunks, at_least(seam_ns, 200)));
  tiling.overrun_rows = static_cast<int32_t>(at_most(tiling.strip_rows / 8, 512));
  const int64_t longest_strip = tiling.strip_rows + tiling.overrun_rows;
  tiling.ordered_tile_rows = static_cast<int32_t>(at_most(tile_rows, longest_strip));
  tiling.permuted_tile_rows =
      static_cast<int32_t>(at_most(largest_tile(chip, problem, columns, true), longest_strip));

  const int64_t padded = round_up(columns, kBlockBytes / size);
  tiling.partial_bytes = tiling.chunks * 2 * 2 * tiling.strips * padded * 4;
  tiling.seam_bytes = tiling.strips * kBlockBytes;
  tiling.spill_bytes = tiling.chunks * problem.inputs * problem.rows * padded * size;
  return tiling;
}

}  // namespace ascend_ragged::graph
