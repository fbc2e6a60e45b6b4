// The plan for a softmax over groups, or its gradient.
#pragma once

#include "../common/planning.h"
#include "launch.h"

namespace ascend_ragged::group_softmax {

struct Plan {
  int64_t cores, seam_cores;
  int64_t spill_bytes, partial_bytes, seam_bytes;
};

inline int32_t largest_tile(const Chip& chip, const Launch& launch, bool permuted) {
  Arguments trial(launch, permuted);
  return largest_that(2047, [&](int32_t rows) {
    trial.tile_rows = rows;
    return trial.ub_bytes() <= chip.ub_bytes;
  });
}

// Fills in the sizes of the strips and the tiles.
inline Plan plan(const Chip& chip, Launch& launch) {
  const int64_t chunks = ceil_div(launch.columns, kMaxChunkColumns),
                inputs = launch.gradient ? 2 : 1;
  const int64_t columns =
      chunks == 1 ? launch.columns : round_up(ceil_div(launch.columns, chunks), 16);
  launch.chunk_columns = columns;
  const int64_t tile_rows = largest_tile(chip, launch, false);

  // Several strips to a core, dealt in turn, even out regions of large and small groups.
  const int64_t tiles_each = launch.rows * chunks / (chip.vector_cores * tile_rows);
  // The gradient's tiles are shorter.
  const int64_t rounds = tiles_each < 2 + 2 * inputs ? 1 : clamp(tiles_each / 4, 2, 8);
  const int64_t wanted = at_least(chip.vector_cores * rounds / chunks, 1);
  const int64_t shortest_strip = clamp(3072 / columns, 8, 384);
  launch.strip_rows = clamp(ceil_div(launch.rows, wanted), shortest_strip, 1 << 29);
  launch.overrun_rows = at_most(launch.strip_rows / 8, 512);
  const int64_t longest_strip = launch.strip_rows + launch.overrun_rows;
  launch.ordered_tile_rows = at_most(tile_rows, longest_strip);
  launch.permuted_tile_rows = at_most(largest_tile(chip, launch, true), longest_strip);

  const int64_t strips = ceil_div(launch.rows, launch.strip_rows), size = bytes_of(launch.type);
  // Few groups are long enough to need the seams, and a quarter of the rows is taken to be in them.
  const int64_t seam_ns = launch.strip_rows * (columns + (launch.ptr ? 4 : 32)) / 28;
  const int64_t padded = round_up(columns, kBlockBytes / size);
  return {at_most(strips * chunks, chip.vector_cores),
          strips == 1 ? 0 : cores_for(chip, strips * chunks, at_least(seam_ns, 200)),
          launch.ptr ? 0 : chunks * inputs * launch.rows * padded * size,
          chunks * 2 * 2 * strips * padded * 4, strips * kBlockBytes};
}

}  // namespace ascend_ragged::group_softmax
