// The softmax over packed `[heads, L, L]` blocks, and its gradient: cuts a core's rows into tiles.
#include "pipeline.h"
#include "sequences.h"

namespace ascend_ragged::device {

class BlockCutter {
 public:
  __aicore__ inline BlockCutter(TPipe& pipe, const Settings& settings, Pipeline& pipeline)
      : settings_(settings), pipeline_(pipeline), short_runs_(pipe, settings) {}

  __aicore__ inline void run(const BlockRows& block) {
    offset_ = block.offset;
    length_ = static_cast<int32_t>(block.length);
    if (settings_.batches_short_rows && length_ <= packed_softmax::kShortRow) {
      batch_rows(block.first, block.end);
      return;
    }
    flush_batch();
    if (!settings_.causal || length_ <= 2 * kRepeatWords) {
      cut_rows(block.first, block.end);
      return;
    }
    // Causal rows grow down a head, so shares count them from its two ends in turn.
    for (int64_t head = block.first / length_ * length_; head < block.end; head += length_) {
      const int64_t first = larger<int64_t>(block.first - head, 0);
      const int64_t end = smaller(block.end - head, block.length);
      if (end == length_) {
        cut_rows(head + (first + 1) / 2, head + length_ - first / 2);
      } else {
        cut_rows(head + (first + 1) / 2, head + (end + 1) / 2);
        cut_rows(head + length_ - end / 2, head + length_ - first / 2);
      }
    }
  }

  // Takes `count` consecutive elements through one step, a tile at a time.
  __aicore__ inline void cut_run(Step step, int64_t offset, int64_t count) {
    for (int64_t done = 0; done < count; done += settings_.tile) {
      const int32_t width = fitting(count - done, settings_.tile);
      pipeline_.push(
          {step, offset + done, width, {1, width, settings_.pitch_for(width)}, 0, 0, {}});
      if (step == Step::kBeginSurvey) step = Step::kSurvey;
    }
  }

  __aicore__ inline void flush_batch() {
    const int32_t count = short_runs_.elements();
    if (count == 0) return;
    pipeline_.push({Step::kShortRows,
                    batch_offset_,
                    count,
                    {1, count, settings_.pitch_for(count)},
                    0,
                    0,
                    short_runs_.finish()});
  }

 private:
  __aicore__ inline void batch_rows(int64_t first, int64_t end) {
    while (first < end) {
      if (short_runs_.room_for(length_) == 0) flush_batch();
      if (short_runs_.elements() == 0) batch_offset_ = offset_ + first * length_;
      const int32_t rows = fitting(end - first, short_runs_.room_for(length_));
      short_runs_.append(rows, length_, first > 0 ? static_cast<int32_t>(first % length_) : 0);
      first += rows;
    }
  }

  __aicore__ inline void cut_rows(int64_t first, int64_t end) {
    if (length_ > settings_.tile) {
      for (int64_t row = first; row < end; ++row) cut_long_row(row);
      return;
    }
    const int32_t most_rows =
        smaller(settings_.tile / settings_.pitch_for(length_), packed_softmax::kMaxTileRows);
    for (int64_t row = first; row < end; row += most_rows) {
      const int32_t rows = fitting(end - row, most_rows);
      const int32_t diagonal = settings_.causal ? static_cast<int32_t>(row % length_) : 0;
      const int32_t width =
          settings_.causal ? smaller(round_up(diagonal + rows, kRepeatWords), length_) : length_;
      const Matrix matrix = {rows, width, settings_.pitch_for(width)};
      pipeline_.push({Step::kWholeRows,
                      offset_ + row * length_,
                      length_,
                      matrix,
                      diagonal,
                      diagonal + rows > length_ ? length_ : 0,
                      {}});
    }
  }

  __aicore__ inline void cut_long_row(int64_t row) {
    const int64_t offset = offset_ + row * length_;
    const int64_t visible = settings_.causal ? row % length_ + 1 : length_;
    cut_run(Step::kBeginSurvey, offset, visible);
    cut_run(Step::kFinish, offset, visible);
    cut_run(Step::kZeros, offset + visible, length_ - visible);
  }

  Settings settings_;
  Pipeline& pipeline_;
  ShortRuns short_runs_;
  int64_t offset_ = 0, batch_offset_ = 0;
  int32_t length_ = 0;
};

}  // namespace ascend_ragged::device

// `sums` holds `sequences + 1` running sums of `sum_bytes` each. `second` is read for the gradient
// only. `tallies` is what ragged_tally_sequences left, unless `tally_share` is 0. The parameters
// from `float_type` to `scale` are those of Settings. With `listed`, the last parameters hold the
// lengths, and `sums` is not read.
extern "C" __global__ __aicore__ void ragged_packed_softmax(
    GM_ADDR first, GM_ADDR second, GM_ADDR out, GM_ADDR sums, GM_ADDR tallies, int64_t elements,
    int64_t sequences, int64_t heads, int64_t tally_share, int32_t sum_bytes, int32_t float_type,
    int32_t tile, int32_t gradient, int32_t causal, int32_t batches_short_rows, float prescale,
    float scale, int32_t listed, int64_t list0, int64_t list1, int64_t list2, int64_t list3,
    int64_t list4, int64_t list5, int64_t list6, int64_t list7) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  const Settings settings = {static_cast<FloatType>(float_type),
                             tile,
                             gradient != 0,
                             causal != 0,
                             batches_short_rows != 0,
                             prescale,
                             scale};
  const int64_t core = AscendC::GetBlockIdx(), cores = AscendC::GetBlockNum();
  TPipe pipe;
  Sequences blocks(pipe, Integers(sums, sum_bytes), sequences, heads, elements, tally_share);
  const int64_t list[packed_softmax::kListWords] = {list0, list1, list2, list3,
                                                    list4, list5, list6, list7};
  if (listed) blocks.use_list(list);
  Pipeline pipeline(pipe, settings, first, second, out);
  BlockCutter cutter(pipe, settings, pipeline);
  if (blocks.find_share(core, cores, tallies)) {
    for (BlockRows rows = {}; blocks.next(rows);) cutter.run(rows);
    cutter.flush_batch();
  } else {
    const int64_t share = ceil_div(elements, cores);
    cutter.cut_run(Step::kNans, core * share, smaller(share, elements - core * share));
  }
  pipeline.flush();
}
