// What edge_dot's kernel is given, and the UB that its tiles take.
#pragma once

#include "../grouping/walk_launch.h"

namespace ascend_ragged::edges {

using grouping::Fold, grouping::Phase;

// The walk's `far` rows are the keys, and its `shares` the queries.
RAGGED_LAUNCH(DotLaunch, RAGGED_WALK);

// Sizes in floats.
struct DotBuffers {
  __aicore__ inline explicit DotBuffers(const DotLaunch& args)
      : features(args),
        pitch(features.widest_pitch()),
        stride(args.depth == 1 ? 1 : round_up(args.chunk_depth, kBlockWords)),
        terms(round_up(args.tile_edges * larger(pitch, args.chunk_heads * stride), kRepeatWords)),
        sums(round_up(args.tile_edges * args.chunk_heads, kRepeatWords)),
        realigns(args.tile_edges * args.chunk_heads > 1 &&
                 (stride != args.chunk_depth || pitch != args.chunk_heads * stride)) {}

  grouping::Features features;
  int32_t pitch, stride;  // From one loaded row to the next, and from head to head in a sum.
  int32_t terms, sums;
  bool realigns;  // Whether the heads must be moved so that each starts on a block.

  __aicore__ inline int32_t window_rows() const { return 1; }
  // An instruction has at most 255 repeats.
  __aicore__ inline bool fits_instructions() const { return terms <= 254 * kRepeatWords; }
  __aicore__ inline int32_t ub_bytes() const { return 4 * ((realigns ? 3 : 2) * terms + sums); }
};

}  // namespace ascend_ragged::edges
