// tokens[i] = padded[indices[i]], or the poison pattern where there is no such row.
#include "narrow_rows.h"
#include "row_mover.h"

namespace ascend_ragged::padding {

static __aicore__ inline void run(const RowsLaunch& args) {
  TPipe pipe;
  const int32_t rows = args.rows;
  const Integers index(args.indices, args.index_bytes);
  IntegerReader reader(pipe);
  RowMover mover(pipe, args.tokens, args.padded, args.count, args.row_bytes, args.share);
  mover.filler().choose(args.poison_low, args.poison_high);
  const int64_t end = mover.end_row();
  reader.fetch(index, mover.first_row(), fitting(end - mover.first_row(), kTile));
  Lanes lanes(pipe);
  Runs runs(pipe, lanes);
  constexpr int32_t kSpan = 3 * kTile;
  NarrowRows narrow(pipe, args.tokens, args.padded, args.row_bytes, kSpan);
  const Ub<int32_t> sources = vec::zeros<int32_t>(pipe, kTile);
  const Ub<int32_t> picks = vec::zeros<int32_t>(pipe, kTile);

  for (int64_t first = mover.first_row(); first < end; first += kTile) {
    const int32_t tile = fitting(end - first, kTile);
    if (first + kTile < end) reader.fetch(index, first + kTile, fitting(end - first - tile, kTile));
    reader.take(sources, index, tile);
    // After this, only the two ends of a run can be out of range.
    vec::clamp(sources, sources, -1, rows, tile);
    int32_t left = runs.find(sources, tile);
    if (narrow.suits(left, tile)) {
      const int32_t low = sources.GetValue(0), high = sources.GetValue(tile - 1);
      order<HardEvent::S_V>();
      vec::clamp(picks, sources, low, high, tile);
      if (low >= 0 && low <= high && high < rows && high - low < kSpan &&
          !lanes.differ(picks, sources, tile)) {
        narrow.stage(low, high - low + 1);
        vec::add(picks, picks, -low, tile);
        narrow.write(first, picks, tile);
        continue;
      }
    }
    for (; left > 0; --left) {
      const Run run = runs.next();
      const int64_t row = first + run.position;
      const int32_t below = run.value < 0 ? 1 : 0;
      const int32_t above = run.value + run.count > rows ? 1 : 0;
      mover.fill(row, below);
      mover.copy(row + below, run.value + below, run.count - below - above);
      mover.fill(row + run.count - above, above);
    }
  }
  mover.flush();
}

}  // namespace ascend_ragged::padding

extern "C" __global__ __aicore__ void ragged_gather_rows(RAGGED_PARAMETERS(RAGGED_ROWS)) {
  RAGGED_RUN(padding::RowsLaunch, RAGGED_ROWS);
}
