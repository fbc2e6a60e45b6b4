// The walk over groups of rows that lie side by side. It takes two launches, and no atomics.
//
//   rows     | a a b b b | b b b b b | b b c d d |      three strips; group b crosses two seams
//   pieces         tail     passes     head
//   slots      0    1       2    3     4     5          b's partial results are in slots 1 to 4
//
// In the first launch, cores take strips of rows, once for each chunk of columns. They finish the
// groups within a strip, and leave partial results for the others: those of its head in slot 2s
// and of its tail in slot 2s + 1. A group that passes through counts as a head, with a neutral
// tail. In the second launch, each such group is finished from its slots.
#pragma once

#include "../common/record_window.h"
#include "launch.h"

namespace ascend_ragged::grouping {

constexpr int32_t kNoGroup = -1;  // Before the first row, and after the last.

struct Span {
  int64_t begin;
  int32_t rows;
};

struct Strips {
  GM_ADDR seams;  // A block for each strip.
  int64_t rows, strip_rows, chunks;

  __aicore__ inline int64_t count() const { return ceil_div(rows, strip_rows); }
  __aicore__ inline Span span(int64_t strip) const {
    const int64_t begin = strip * strip_rows;
    return {begin, static_cast<int32_t>(smaller(strip_rows, rows - begin))};
  }
};

// What a strip leaves unfinished.
struct Ends {
  int32_t head_rows, tail_rows;
  bool passed_through;
  int32_t tail_id = kNoGroup;  // Is handed on to the tail's Piece.
};

// A strip's rows of a group whose partial results are in the slots [first_slot, end_slot).
struct Piece {
  Span span;
  int64_t chunk, first_slot, end_slot;
  int32_t id;
  int64_t group_rows;
};

enum SeamWord { kHeadRows, kTailRows, kPassedThrough, kTailId };

// Calls `Ends reduction.run_strip(span, chunk, head_slot)` for this core's strips.
template <typename Reduction>
__aicore__ inline void walk_strips(TPipe& pipe, const Strips& strips, Reduction& reduction) {
  const Ub<int32_t> seam = scratch<int32_t>(pipe, kBlockWords);
  const int64_t count = strips.count();
  for (int64_t item = AscendC::GetBlockIdx(); item < count * strips.chunks;
       item += AscendC::GetBlockNum()) {
    const int64_t strip = item % count;
    const Ends ends = reduction.run_strip(strips.span(strip), item / count, 2 * strip);
    if (item >= count) continue;
    seam.SetValue(kHeadRows, ends.head_rows);
    seam.SetValue(kTailRows, ends.tail_rows);
    seam.SetValue(kPassedThrough, ends.passed_through ? 1 : 0);
    seam.SetValue(kTailId, ends.tail_id);
    store_from_scalar(global<int32_t>(strips.seams)[strip * kBlockWords], seam, kTailId + 1);
  }
}

// For a first launch that has written the result in another way, and leaves nothing to the second.
struct NoStrips {
  __aicore__ inline Ends run_strip(const Span&, int64_t, int64_t) const { return {}; }
};

// Calls `reduction.finish(piece)` for every piece if it has a result for each row, and otherwise
// for each group's first.
template <typename Reduction>
__aicore__ inline void walk_seams(TPipe& pipe, const Strips& strips, Reduction& reduction) {
  const int64_t count = strips.count();
  RecordWindow<int32_t> seams(pipe, 64);
  seams.open(global<int32_t>(strips.seams), count);
  int64_t first = 0, last = 0;  // The strips in which the latest group begins and ends.
  int64_t group_rows = 0;
  for (int64_t item = AscendC::GetBlockIdx(); item < count * strips.chunks;
       item += AscendC::GetBlockNum()) {
    const int64_t strip = item % count;
    const Span span = strips.span(strip);
    for (int32_t at_tail = Reduction::kResultForEachRow ? 0 : 1; at_tail < 2; ++at_tail) {
      const int32_t rows = seams.word(strip, at_tail ? kTailRows : kHeadRows);
      // A tail may have no rows, if all its slots were skipped.
      const int32_t id = seams.word(strip, kTailId);
      if (Reduction::kResultForEachRow ? rows == 0 : id == kNoGroup) continue;
      const int64_t entered = strip + at_tail;
      if (entered <= first || entered > last) {
        for (first = entered - 1; seams.word(first, kPassedThrough);) --first;
        group_rows = seams.word(first, kTailRows);
        for (last = first + 1; seams.word(last, kPassedThrough); ++last)
          group_rows += seams.word(last, kHeadRows);
        group_rows += seams.word(last, kHeadRows);
      }
      const Span piece = {at_tail ? span.begin + span.rows - rows : span.begin, rows};
      reduction.finish({piece, item / count, 2 * first + 1, 2 * last + 1, id, group_rows});
    }
  }
}

}  // namespace ascend_ragged::grouping
