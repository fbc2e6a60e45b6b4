// Brings a long row's best logits into UB. A group is a repeat of logits, and its leader is the
// highest of them. The n best logits lie in the groups of the n best leaders, and those groups, put
// side by side in id order, can stand in for the row.
#pragma once

#include "ranking.h"
#include "slices.h"

namespace ascend_ragged::sampling {

// With `with_ties` the list holds all that tie with the n-th too. Returns false if they do not fit.
__aicore__ inline bool load_shortlist(Slices& slices, Ranking& ranking, const Arguments& args,
                                      const RowMemory& memory, int64_t row, int32_t n,
                                      bool with_ties) {
  const int32_t leaders = args.slices * kRepeatWords;
  order<HardEvent::MTE3_MTE2>();
  order<HardEvent::V_MTE2>();
  load(ranking.buffer(), memory.leaders, leaders);
  order<HardEvent::MTE2_V>();
  ranking.start(ranking.buffer(), leaders);

  int32_t starts[kMostGroups], count = 0;
  for (float last = 0; (count < n || with_ties) && ranking.take(); last = ranking.value) {
    if (count >= n && ranking.value < last) break;
    if (count == kMostGroups) return false;
    const int32_t start = ranking.position / kRepeatWords * args.slice_length +
                          ranking.position % kRepeatWords * kRepeatWords;
    int32_t place = count++;
    for (; place > 0 && starts[place - 1] > start; --place) starts[place] = starts[place - 1];
    starts[place] = start;
  }
  slices.gather(row, starts, count);
  return true;
}

}  // namespace ascend_ragged::sampling
