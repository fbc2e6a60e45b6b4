// How repeat and its gradient are cut into tiles.
#pragma once

#include "../common/planning.h"
#include "launch.h"

namespace ascend_ragged::repeat {

constexpr int64_t kTilesPerCore = 4;  // Keeps uneven shares, and tiles read twice, to a quarter.

// The least step that needs no more pieces than `most` does.
inline int64_t even_step(int64_t extent, int64_t most) {
  return ceil_div(extent, ceil_div(extent, most));
}

// Both planners fill in tiles of up to `longest`, or shorter ones if those do not fit in UB. They
// return the number of cores.
inline int64_t plan(const Chip& chip, CopyLaunch& launch, int64_t longest = 32 << 10) {
  const CopyBuffers shape(launch);
  const auto& extents = shape.extents;
  constexpr int64_t kLeastTile = 2048, kFastTransfer = 512;
  const int64_t run = extents[kAxes - 1];
  const int32_t unit = run % kBlockBytes == 0 ? kBlockBytes : run % 4 == 0 ? 4 : 2 - run % 2;
  int64_t total = 1;
  for (const int64_t extent : extents) total *= extent;

  int64_t room = clamp(total / (2 * kTilesPerCore * chip.vector_cores), kLeastTile, longest);
  // Writing a long run as it is beats gathering it in small units.
  if (unit < 4) room = at_most(room, run >= kLeastTile ? run : longest / 4 * unit);

  int32_t cut = kAxes - 1;
  int64_t within = 1;
  bool has_copies = false;
  for (; cut > 0 && extents[cut] <= room / within; --cut) {
    within *= extents[cut];
    has_copies |= cut % 2 == 1 && extents[cut] > 1;
  }
  int64_t step = even_step(extents[cut], room / within);
  if (cut == kAxes - 1) step = round_up(step, kFastTransfer);
  has_copies |= cut % 2 == 1 && step > 1;
  const int64_t tiles = total / within / extents[cut] * ceil_div(extents[cut], step);
  launch.cut = cut;
  launch.step = step;
  launch.unit = has_copies ? unit : 0;
  if (CopyBuffers(launch).ub_bytes() > chip.ub_bytes)
    return plan(chip, launch, longest - kLeastTile);
  return clamp(tiles / kTilesPerCore, 1, chip.vector_cores);
}

// Planes are added one after another, a tile of each at a time. So they must be few and large, and
// unless they are very few, leave work for every core.
inline bool suits_planes(const Chip& chip, int64_t stacks, int64_t planes, int64_t plane_elements) {
  constexpr int64_t kLeastPlane = 2048;
  const bool fills_cores = stacks * plane_elements >= kLeastPlane * chip.vector_cores;
  return plane_elements >= kLeastPlane && planes <= (fills_cores ? 64 : 16);
}

inline int64_t plan(const Chip& chip, SumLaunch& shape, int64_t longest = 8192) {
  constexpr int64_t kNarrow = 128, kLeastTile = 2048, kHalvesInBlock = 16;
  const int64_t total = shape.stacks * shape.slabs * shape.copies * shape.columns;
  // A tile with planes is several loads already, and wide ones waste less of the memory's time.
  const int64_t tiles_each = ceil_div(kTilesPerCore, shape.planes);
  const int64_t room = clamp(total / (tiles_each * chip.vector_cores), kLeastTile, longest);

  int64_t slabs =
      at_most(room / shape.copies / kBlockWords * kBlockWords / shape.columns, shape.slabs);
  int64_t copies = shape.copies, columns = shape.columns, pitch = columns;
  if (slabs < 2) {
    slabs = 1;
    copies = even_step(copies, longest / at_most(columns, kNarrow));
    if (columns > kNarrow) {
      const int64_t widest = at_least(room / copies / kNarrow * kNarrow, kNarrow);
      int64_t chunks = ceil_div(columns, widest);
      if (shape.planes > 1) {
        // The tiles are few, so more of them keep every core busy in the last round.
        const int64_t strips = shape.stacks * shape.slabs * ceil_div(shape.copies, copies);
        chunks = round_up(chunks * strips, chip.vector_cores) / strips;
      }
      pitch = round_up(ceil_div(columns, chunks), kHalvesInBlock);
      columns = at_most(columns, pitch);
    }
  }
  const int64_t tiles = shape.stacks * ceil_div(shape.slabs, slabs) *
                        ceil_div(shape.copies, copies) * ceil_div(shape.columns, columns);
  shape.tile_slabs = slabs;
  shape.tile_copies = copies;
  shape.tile_columns = columns;
  shape.pitch = pitch;
  if (SumBuffers(shape).ub_bytes() > chip.ub_bytes) return plan(chip, shape, longest - kNarrow);
  return at_most(tiles, chip.vector_cores);
}

}  // namespace ascend_ragged::repeat
