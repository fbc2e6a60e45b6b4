// padded[indices[i]] = tokens[i], and zeros elsewhere. Each core owns a share of the output and
// looks for the tokens that belong there, so no byte has two writers.
#include "../grouping/findings.h"
#include "shuffled_rows.h"
#include "sparse_tiles.h"

namespace ascend_ragged::padding {

class Scatter {
 public:
  __aicore__ inline Scatter(TPipe& pipe, RowMover& mover, NarrowRows& narrow,
                            const Integers& indices, int64_t count)
      : mover_(mover),
        indices_(indices),
        count_(count),
        reader_(pipe),
        lanes_(pipe),
        runs_(pipe, lanes_),
        sparse_(pipe, narrow, lanes_),
        targets_(vec::zeros<int32_t>(pipe, kTile)) {}

  // Whether the indices are in range and never fall. Tiles overlap by one index.
  __aicore__ inline bool is_in_order(TPipe& pipe, int32_t all_rows) {
    if (count_ == 0) return true;
    const int32_t lanes = fitting(count_, kTile);
    reader_.fetch(indices_, 0, lanes);
    const Ub<int32_t> falls = scratch<int32_t>(pipe, kTile);
    const Ub<int32_t> worst = vec::zeros<int32_t>(pipe, kTile);
    for (int64_t first = 0; first < count_; first += kTile - 1) {
      const int32_t tile = fitting(count_ - first, kTile);
      const int64_t next = first + kTile - 1;
      if (next < count_) reader_.fetch(indices_, next, fitting(count_ - next, kTile));
      reader_.take(targets_, indices_, tile);
      vec::clamp(targets_, targets_, -1, all_rows, tile);
      lanes_.shift(falls, targets_, 1, 0, tile);
      vec::sub(falls, falls, targets_, tile);
      vec::max(worst, worst, falls, tile);
    }
    return indices_.at(count_ - 1) < all_rows && lanes_.largest(worst, lanes) == 0;
  }

  // For indices that are in range and never fall.
  __aicore__ inline void in_order() {
    const int64_t end = mover_.end_row();
    // A run waits for the next, which takes its last row if that index repeats.
    int64_t row = 0, token = 0, rows = 0;
    int32_t ahead = 0;  // The size of a tile that is on its way.
    for (int64_t first = shortly_before(mover_.first_row()); first < count_ && row + rows <= end;) {
      const int64_t needed = end - larger(row + rows, mover_.first_row()) + slack() + 1;
      const int32_t tile = ahead > 0 ? ahead : fetch_up_to(first, needed);
      ahead = fetch_up_to(first + tile, needed - tile);
      reader_.take(targets_, indices_, tile);
      int32_t left = runs_.find(targets_, tile);
      int32_t low = 0, high = 0;
      if (sparse_.suits(targets_, tile, left, low, high)) {
        mover_.copy(row, token, smaller(rows, low - row));
        mover_.fill(row + rows, low - row - rows);
        sparse_.write(targets_, tile, first, larger<int64_t>(low, mover_.first_row()),
                      smaller<int64_t>(high, end));
        row = high;
        token = first + tile - 1;
        rows = 1;
        left = 0;
      }
      for (; left > 0 && row + rows <= end; --left) {
        const Run run = runs_.next();
        if (run.value != row + rows || first + run.position != token + rows) {
          mover_.copy(row, token, smaller(rows, run.value - row));
          mover_.fill(row + rows, run.value - row - rows);
          row = run.value;
          token = first + run.position;
          rows = 0;
        }
        rows += run.count;
      }
      first += tile;
    }
    if (ahead > 0) reader_.drop();
    mover_.copy(row, token, rows);
    mover_.fill(row + rows, end - row - rows);
  }

  // Returns false for a bad index, and leaves the rows to be filled.
  __aicore__ inline bool in_any_order(TPipe& pipe, int32_t all_rows) {
    return ShuffledRows(pipe, mover_, reader_, lanes_, runs_, indices_, count_, targets_)
        .write(all_rows);
  }

 private:
  // Reading this many indices too many is cheaper than the search's last steps.
  __aicore__ inline int32_t slack() const { return mover_.is_narrow() ? kTile : 128; }

  __aicore__ inline int32_t fetch_up_to(int64_t first, int64_t wanted) {
    const int32_t tile = fitting(larger<int64_t>(smaller(count_ - first, wanted), 0), kTile);
    if (tile > 0) reader_.fetch(indices_, first, tile);
    return tile;
  }

  // A position at most `slack()` before the first index that reaches `row`.
  __aicore__ inline int64_t shortly_before(int64_t row) const {
    int64_t low = 0;
    for (int64_t high = count_; high - low > slack();) {
      const int64_t middle = (low + high) / 2;
      if (indices_.at(middle) < row) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return low;
  }

  RowMover& mover_;
  Integers indices_;
  int64_t count_;
  IntegerReader reader_;
  Lanes lanes_;
  Runs runs_;
  SparseTiles sparse_;
  Ub<int32_t> targets_;
};

static __aicore__ inline void run(const RowsLaunch& args) {
  TPipe pipe;
  RowMover mover(pipe, args.padded, args.tokens, args.rows, args.row_bytes, args.share);
  NarrowRows narrow(pipe, args.padded, args.tokens, args.row_bytes, kTile);
  Scatter scatter(pipe, mover, narrow, Integers(args.indices, args.index_bytes), args.count);
  const bool in_order =
      args.findings == nullptr
          ? scatter.is_in_order(pipe, args.rows)
          : !(grouping::read_findings(pipe, args.findings) & grouping::kDisordered);
  if (in_order) {
    scatter.in_order();
  } else if (!scatter.in_any_order(pipe, args.rows)) {
    mover.filler().choose(args.poison_low, args.poison_high);
    mover.fill(0, args.rows);
  }
  mover.flush();
}

}  // namespace ascend_ragged::padding

extern "C" __global__ __aicore__ void ragged_scatter_rows(RAGGED_PARAMETERS(RAGGED_ROWS)) {
  RAGGED_RUN(padding::RowsLaunch, RAGGED_ROWS);
}
