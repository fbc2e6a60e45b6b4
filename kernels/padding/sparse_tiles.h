// Puts a tile of narrow tokens back among many short gaps: each row looks up its own token.
#pragma once

#include "../common/search.h"
#include "narrow_rows.h"

namespace ascend_ragged::padding {

class SparseTiles {
 public:
  __aicore__ inline SparseTiles(TPipe& pipe, NarrowRows& narrow, Lanes& lanes)
      : pipe_(pipe), narrow_(narrow), lanes_(lanes) {}

  // Whether the tile's indices never fall and are best taken here. If so, gives the first and last.
  __aicore__ inline bool suits(const Ub<int32_t>& indices, int32_t count, int32_t runs,
                               int32_t& low, int32_t& high) {
    if (!narrow_.suits(runs, count)) return false;
    low = indices.GetValue(0);
    high = indices.GetValue(count - 1);
    order<HardEvent::S_V>();
    if (!narrow_.suits(runs, int64_t{high} - low)) return false;
    if (!ready_) {
      ready_ = true;
      following_ = vec::zeros<int32_t>(pipe_, kTile);
      picks_ = scratch<int32_t>(pipe_, kTile);
      spare_ = scratch<int32_t>(pipe_, kTile);
    }
    lanes_.shift(following_, indices, 1, low, count);
    vec::max(following_, following_, indices, count);
    return !lanes_.differ(following_, indices, count);
  }

  // Writes rows [begin, end), which lie from the tile's first index to before its last.
  __aicore__ inline void write(const Ub<int32_t>& indices, int32_t count, int64_t first_token,
                               int64_t begin, int64_t end) {
    if (begin < end) narrow_.stage(first_token, count);
    for (int64_t row = begin; row < end; row += kTile) {
      const int32_t rows = fitting(end - row, kTile);
      vec::add(following_, lanes_.iota(), static_cast<int32_t>(row) + 1, rows);
      bytes_before(picks_, {indices, 4, 4, count - 1, false}, following_, spare_, rows);
      // That is the last token at or before each row. It counts only if it is at the row.
      vec::gather(spare_, indices, picks_, 0, rows);
      vec::sub(spare_, following_, spare_, rows);
      vec::min(spare_, spare_, 2, rows);
      vec::add(spare_, spare_, -1, rows);
      vec::mul(spare_, spare_, 4 * kTile, rows);
      vec::sub(picks_, picks_, spare_, rows);
      vec::shift_right(picks_, picks_, 2, rows);
      vec::max(picks_, picks_, -1, rows);
      narrow_.write(row, picks_, rows);
    }
  }

 private:
  TPipe& pipe_;
  NarrowRows& narrow_;
  Lanes& lanes_;
  bool ready_ = false;
  Ub<int32_t> following_, picks_, spare_;
};

}  // namespace ascend_ragged::padding
