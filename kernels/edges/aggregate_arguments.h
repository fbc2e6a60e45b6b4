// What the aggregation kernel is given.
#pragma once

#include "features.h"

namespace ascend_ragged::device {

struct AggregateArguments {
  GM_ADDR weight;
  GM_ADDR value;
  GM_ADDR src_index;
  GM_ADDR dst_index;
  GM_ADDR records;  // The grouping's (key, edge) records, by falling target.
  GM_ADDR out;
  GM_ADDR partials;
  GM_ADDR seams;
  int64_t edges, value_rows, strip_edges;
  int32_t src_bytes, dst_bytes, tile_edges, cache_bytes;
  Features features;
  bool permuted;

  __aicore__ inline int64_t strips() const { return ceil_div(edges, strip_edges); }
  // Slot 2s holds strip s's sums for its first target, and slot 2s + 1 those for its last.
  __aicore__ inline Gm<float> partial(int64_t chunk, int64_t slot) const {
    const int32_t pitch = features.pitch_for(features.chunk(chunk).columns());
    return global<float>(partials)[chunk * 2 * strips() * features.widest_pitch() + slot * pitch];
  }
};

constexpr int32_t kNoTarget = -1;

// to[0] += rows[0] + rows[1] + ..., with no barrier: other rows' sums may follow at once.
__aicore__ inline void add_rows(const Ub<float>& to, const Ub<float>& rows, int32_t count,
                                int32_t pitch) {
  if (count == 1) return AscendC::Add(to, to, rows, pitch);
  const AscendC::BinaryRepeatParams strides(1, 1, 1, 0, static_cast<uint8_t>(pitch / kBlockWords),
                                            0);
  for (int32_t lane = 0; lane < pitch; lane += kRepeatWords) {
    AscendC::Add(to[lane], rows[lane], to[lane], smaller(pitch - lane, kRepeatWords),
                 static_cast<uint8_t>(count), strides);
  }
}

}  // namespace ascend_ragged::device
