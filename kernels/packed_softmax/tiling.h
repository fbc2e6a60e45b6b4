// How the packed softmax shares out its work.
#pragma once

#include "../common/planning.h"
#include "launch.h"

namespace ascend_ragged::packed_softmax {

// Fills in the tile and the shares of the sums, and returns the number of cores.
inline int64_t plan(const Chip& chip, Launch& launch) {
  constexpr int64_t kLeastCostPerCore = 8192, kSequencesAtOnce = 1024;
  const int64_t sequences = launch.sequences, elements = launch.elements;
  // Batching takes UB from the tiles, so it is for calls whose typical sequence is short.
  launch.batches_short_rows =
      sequences > 1 && elements / launch.heads / sequences <= kShortRow * kShortRow / 2;
  // A batch's rows go in eights.
  const int32_t unit = launch.batches_short_rows ? 8 * kShortRow : kRepeatWords;
  launch.tile = unit * largest_that(kMaxTile / unit, [&](int32_t units) {
                  launch.tile = unit * units;
                  return Buffers(launch).ub_bytes() <= chip.ub_bytes;
                });
  if (sequences > 4 * kSequencesAtOnce && chip.vector_cores > 1) {
    launch.tally_share = round_up(ceil_div(sequences, chip.vector_cores), kSequencesAtOnce);
  }
  const int64_t cost = elements + kSequenceCost * at_most(sequences, elements);
  return clamp(cost / kLeastCostPerCore, 1, chip.vector_cores);
}

}  // namespace ascend_ragged::packed_softmax
