// padded[indices[i]] = tokens[i], and zeros elsewhere. Each core owns a share of the output and
// looks for the tokens that belong there, so no byte has two writers.
#include "../grouping/findings.h"
#include "shuffled_rows.h"
#include "sparse_tiles.h"

namespace ascend_ragged::device {

// Indices `first` to `last` are in range and never fall. `last` is -1 if a fault was found.
struct Stretch {
  int64_t first, last;
};

// Whether the cores' stretches overlap to cover all `count` indices.
__aicore__ inline bool stretches_cover(TPipe& pipe, GM_ADDR stretches, int64_t count) {
  const int32_t words = 4 * AscendC::GetBlockNum();
  const Ub<int32_t> pairs = scratch<int32_t>(pipe, words);
  load_for_scalar(pairs, global<int32_t>(stretches), words);
  int32_t reached = 0;
  for (int32_t word = 0; word < words; word += 4) {
    const int32_t last = pairs.GetValue(word + 2);
    if (last < 0 || pairs.GetValue(word) > reached) return false;
    reached = larger(reached, last);
  }
  return reached == count - 1;
}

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

  // For indices that are in range and never fall. Gives up at one that is not so.
  __aicore__ inline Stretch in_order(int32_t all_rows) {
    const int64_t end = mover_.end_row();
    // A run waits for the next, which takes its last row if that index repeats.
    int64_t row = 0, token = 0, rows = 0;
    Stretch seen = {shortly_before(mover_.first_row()), -1};
    int32_t ahead = 0;  // The size of a tile that is on its way.
    for (int64_t first = seen.first; first < count_ && row + rows <= end;) {
      const int64_t needed = end - larger(row + rows, mover_.first_row()) + slack() + 1;
      const int32_t tile = ahead > 0 ? ahead : fetch_up_to(first, needed);
      ahead = fetch_up_to(first + tile, needed - tile);
      reader_.take(targets_, indices_, tile);
      vec::clamp(targets_, targets_, -1, all_rows, tile);
      int32_t left = runs_.find(targets_, tile);
      int32_t low = 0, high = 0;
      if (sparse_.suits(targets_, tile, left, low, high) &&
          low >= larger<int64_t>(row + rows - 1, 0) && high < all_rows) {
        mover_.copy(row, token, smaller(rows, low - row));
        mover_.fill(row + rows, low - row - rows);
        sparse_.write(targets_, tile, first, larger<int64_t>(low, mover_.first_row()),
                      smaller<int64_t>(high, end));
        row = high;
        token = seen.last = first + tile - 1;
        rows = 1;
        left = 0;
      }
      for (; left > 0 && row + rows <= end; --left) {
        const Run run = runs_.next();
        if (run.value < larger<int64_t>(row + rows - 1, 0) || run.value + run.count > all_rows) {
          if (ahead > 0) reader_.drop();
          return {0, -1};
        }
        seen.last = first + run.position + run.count - 1;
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
    return seen;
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

}  // namespace ascend_ragged::device

// `findings` holds the survey's reports, or the stretches that kAttempt leaves for kRepair.
extern "C" __global__ __aicore__ void ragged_scatter_rows(
    GM_ADDR tokens, GM_ADDR indices, GM_ADDR findings, GM_ADDR padded, int64_t count,
    int64_t row_bytes, int64_t share, int64_t poison_low, int64_t poison_high, int32_t rows,
    int32_t index_bytes, int32_t survey_cores, int32_t phase_code) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged::device;
  using ascend_ragged::grouping::kDisordered;
  using ascend_ragged::padding::ScatterPhase;
  const auto phase = static_cast<ScatterPhase>(phase_code);
  TPipe pipe;
  if (phase == ScatterPhase::kRepair && stretches_cover(pipe, findings, count)) return;
  RowMover mover(pipe, padded, tokens, rows, row_bytes, share);
  NarrowRows narrow(pipe, padded, tokens, row_bytes, kTile);
  Scatter scatter(pipe, mover, narrow, Integers(indices, index_bytes), count);
  if (phase == ScatterPhase::kAttempt) {
    const Stretch seen = scatter.in_order(rows);
    write_pair(pipe, findings, AscendC::GetBlockIdx(), seen.first, seen.last);
  } else if ((phase == ScatterPhase::kCheckAndWrite && scatter.is_in_order(pipe, rows)) ||
             (phase == ScatterPhase::kAfterSurvey &&
              !(read_findings(pipe, findings, survey_cores) & kDisordered))) {
    scatter.in_order(rows);
  } else if (!scatter.in_any_order(pipe, rows)) {
    mover.filler().choose(poison_low, poison_high);
    mover.fill(0, rows);
  }
  mover.flush();
}
