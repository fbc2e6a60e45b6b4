// How repeat and its gradient are cut into tiles. The planners run on the host.
#pragma once

#include "../common/planning.h"

namespace ascend_ragged::repeating {

// The output is a dense array of kAxes axes. The even ones run over the input, the last of them in
// bytes, and the odd ones over copies.
constexpr int32_t kLevels = 4;
constexpr int32_t kAxes = 2 * kLevels + 1;

// A tile is `step` indices of axis `cut` and all of the axes within, so it is one run of the output
// and comes from one run of the input.
struct CopyTiling {
  int64_t cores;
  int32_t cut, step;
  int32_t unit;  // The bytes that a gather moves as one, or 0 if a tile holds no copies.
};

constexpr int64_t kTilesPerCore = 4;  // Keeps uneven shares, and tiles read twice, to a quarter.

// The least step that needs no more pieces than `most` does.
constexpr int64_t even_step(int64_t extent, int64_t most) {
  return planning::ceil_div(extent, planning::ceil_div(extent, most));
}

inline CopyTiling plan_copies(const Chip& chip, const int64_t (&extents)[kAxes]) {
  using namespace planning;
  constexpr int64_t kLeastTile = 2048, kFastTransfer = 512;
  const int64_t run = extents[kAxes - 1];
  const int32_t unit = run % kBlockBytes == 0 ? kBlockBytes : run % 4 == 0 ? 4 : 2 - run % 2;
  int64_t total = 1;
  for (const int64_t extent : extents) total *= extent;

  // Two tiles, two half tiles of input and two words a unit must fit.
  const int64_t longest = at_most(chip.ub_bytes / 5 / kFastTransfer * kFastTransfer, 32 << 10);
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
  return {clamp(tiles / kTilesPerCore, 1, chip.vector_cores), cut, static_cast<int32_t>(step),
          has_copies ? unit : 0};
}

// One launch sums [stacks, planes, slabs, copies, columns] to
// [stacks, slabs, ceil(copies / tile_copies), columns].
struct SumShape {
  int64_t stacks, planes, slabs, copies, columns;
};

// Planes are added one after another, a tile of each at a time. So they must be few and large, and
// unless they are very few, leave work for every core.
inline bool suits_planes(const Chip& chip, int64_t stacks, int64_t planes, int64_t plane_elements) {
  constexpr int64_t kLeastPlane = 2048;
  const bool fills_cores = stacks * plane_elements >= kLeastPlane * chip.vector_cores;
  return plane_elements >= kLeastPlane && planes <= (fills_cores ? 64 : 16);
}

struct SumTiling {
  int64_t cores;
  int32_t tile_slabs, tile_copies, tile_columns;
  // Elements from row to row in UB. It equals `columns` where a tile is read as one run.
  int32_t pitch;
};

inline SumTiling plan_sum(const Chip& chip, const SumShape& shape) {
  using namespace planning;
  constexpr int64_t kNarrow = 128, kLeastTile = 2048, kHalvesInBlock = 16, kBytesEach = 26;
  const int64_t most = at_most(chip.ub_bytes / kBytesEach / kNarrow * kNarrow, 8192);
  const int64_t total = shape.stacks * shape.slabs * shape.copies * shape.columns;
  // A tile with planes is several loads already, and wide ones waste less of the memory's time.
  const int64_t tiles_each = ceil_div(kTilesPerCore, shape.planes);
  const int64_t room = clamp(total / (tiles_each * chip.vector_cores), kLeastTile, most);

  int64_t slabs =
      at_most(room / shape.copies / kBlockWords * kBlockWords / shape.columns, shape.slabs);
  int64_t copies = shape.copies, columns = shape.columns, pitch = columns;
  if (slabs < 2) {
    slabs = 1;
    copies = even_step(copies, most / at_most(columns, kNarrow));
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
  return {at_most(tiles, chip.vector_cores), static_cast<int32_t>(slabs),
          static_cast<int32_t>(copies), static_cast<int32_t>(columns), static_cast<int32_t>(pitch)};
}

}  // namespace ascend_ragged::repeating
