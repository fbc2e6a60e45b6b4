// Puts tokens back whose indices come in any order. A core picks its own out of all the indices.
#pragma once

#include "row_mover.h"

namespace ascend_ragged::padding {

class ShuffledRows {
 public:
  // `targets` is a tile to work in.
  __aicore__ inline ShuffledRows(TPipe& pipe, RowMover& mover, IntegerReader& reader, Lanes& lanes,
                                 Runs& runs, const Integers& indices, int64_t count,
                                 const Ub<int32_t>& targets)
      : mover_(mover),
        reader_(reader),
        lanes_(lanes),
        runs_(runs),
        indices_(indices),
        count_(count),
        targets_(targets),
        sources_(scratch<int32_t>(pipe, kWindow)),
        found_rows_(vec::zeros<int32_t>(pipe, kTile)),
        found_lanes_(vec::zeros<int32_t>(pipe, kTile)),
        lowest_(vec::zeros<int32_t>(pipe, kTile)),
        highest_(vec::zeros<int32_t>(pipe, kTile)),
        inside_(vec::new_mask(pipe, kTile)) {}

  // Returns false for a bad index. The route that writes each row once reads the indices again for
  // every window, so it is taken only while that costs less than writing the rows twice.
  __aicore__ inline bool write(int32_t all_rows) {
    const int64_t rereadings = (mover_.end_row() - mover_.first_row() - 1) / kWindow;
    return 4 * rereadings * count_ > mover_.own_bytes() ? over_zeros(all_rows)
                                                        : by_windows(all_rows);
  }

 private:
  static constexpr int32_t kWindow = 15 * kTile;

  __aicore__ inline bool by_windows(int32_t all_rows) {
    for (int64_t row = mover_.first_row(); row < mover_.end_row(); row += kWindow) {
      const int32_t rows = fitting(mover_.end_row() - row, kWindow);
      find_sources(static_cast<int32_t>(row), rows);
      if (row == mover_.first_row() && !all_in_range(all_rows)) return false;
      for (int32_t done = 0; done < rows; done += kTile) {
        const int32_t tile = smaller(rows - done, kTile);
        for (int32_t left = runs_.find(sources_[done], tile); left > 0; --left) {
          const Run run = runs_.next();
          if (run.value < 0) {
            mover_.fill(row + done + run.position, run.count);
          } else {
            mover_.copy(row + done + run.position, run.value, run.count);
          }
        }
      }
    }
    return true;
  }

  // Each row's last token. Gaps get rising negative numbers, so that they too form runs.
  __aicore__ inline void find_sources(int32_t row, int32_t rows) {
    for (int32_t done = 0; done < rows; done += kTile) {
      vec::add(sources_[done], lanes_.iota(), -2 * kTile, kTile);
    }
    for (int64_t first = 0; first < count_; first += kTile) {
      const int32_t found = pick(first, row, rows);
      WordReader targets(found_rows_, found), positions(found_lanes_, found);
      for (int32_t i = 0; i < found; ++i) {  // A2 has no vector scatter.
        sources_.SetValue(targets.at(i) - row, static_cast<int32_t>(first) + positions.at(i));
      }
      if (found > 0) order<HardEvent::S_V>();
    }
  }

  // Clears the share, and then writes its tokens as they come.
  __aicore__ inline bool over_zeros(int32_t all_rows) {
    const auto row = static_cast<int32_t>(mover_.first_row());
    const auto rows = static_cast<int32_t>(mover_.end_row() - row);
    mover_.fill(row, rows);
    for (int64_t first = 0; first < count_; first += kTile) {
      const int32_t found = pick(first, row, rows);
      WordReader targets(found_rows_, found), positions(found_lanes_, found);
      for (int32_t i = 0; i < found;) {
        const int32_t target = targets.at(i), position = positions.at(i);
        int32_t run = 1;
        while (++i < found && targets.at(i) == target + run && positions.at(i) == position + run) {
          ++run;
        }
        mover_.overwrite(target, first + position, run);
      }
      if (found > 0) order<HardEvent::S_V>();
    }
    mover_.flush();
    return all_in_range(all_rows);
  }

  // Lists, for the scalar unit, the indices of the tile at `first` that name one of the given rows.
  // Returns their number. Tiles are taken in order.
  __aicore__ inline int32_t pick(int64_t first, int32_t row, int32_t rows) {
    const int32_t tile = fitting(count_ - first, kTile);
    const int64_t next = first + kTile;
    if (first == 0) reader_.fetch(indices_, 0, tile);
    if (next < count_) reader_.fetch(indices_, next, fitting(count_ - next, kTile));
    reader_.take(targets_, indices_, tile);
    vec::min(lowest_, lowest_, targets_, tile);
    vec::max(highest_, highest_, targets_, tile);
    vec::clamp(found_rows_, targets_, row, row + rows - 1, tile);
    vec::pad(found_rows_, 0, tile);
    vec::equal(inside_, found_rows_, targets_, tile);
    const int32_t found = vec::compress(found_lanes_, lanes_.iota(), inside_, tile);
    if (found == 0) return 0;
    vec::compress(found_rows_, targets_, inside_, tile);
    order<HardEvent::V_S>();
    return found;
  }

  __aicore__ inline bool all_in_range(int32_t all_rows) {
    vec::clamp(found_rows_, highest_, 0, all_rows - 1, kTile);
    vec::max(lowest_, lowest_, -1, kTile);
    vec::add(found_rows_, found_rows_, lowest_, kTile);
    return !lanes_.differ(found_rows_, highest_, kTile);
  }

  RowMover& mover_;
  IntegerReader& reader_;
  Lanes& lanes_;
  Runs& runs_;
  Integers indices_;
  int64_t count_;
  Ub<int32_t> targets_, sources_, found_rows_, found_lanes_;
  Ub<int32_t> lowest_, highest_;  // Of the indices read so far, lane by lane.
  vec::Mask inside_;
};

}  // namespace ascend_ragged::padding
