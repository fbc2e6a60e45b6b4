// The rows at one end of a run of edges. The next batch's ids load while this one's rows do.
#pragma once

#include "../common/floats.h"
#include "../common/row_gatherer.h"
#include "launch.h"

namespace ascend_ragged::edges {

class EdgeEnds {
 public:
  __aicore__ inline EdgeEnds(TPipe& pipe, BusyLines& busy, const Features& features, GM_ADDR rows,
                             int64_t count, const Integers& ids, int32_t cache_bytes)
      : ids_(ids),
        rows_(pipe, busy, {rows, count, features.heads * features.depth * features.size()},
              features.chunk_heads * features.chunk_depth * features.size(), cache_bytes),
        size_(features.size()),
        chunked_(features.chunks() > 1) {
    pipe.InitBuffer(loaded_, 1, 8 * kIdBatch);
  }

  __aicore__ inline void start(int64_t begin, int64_t end, int32_t first_batch) {
    first_ = batch_end_ = begin;
    end_ = end;
    request(first_batch);
  }

  __aicore__ inline int64_t batch_end() const { return batch_end_; }

  // Gets ready for a chunk of the edges from `edge` to the end of its batch.
  __aicore__ inline void seek(int64_t edge, const Chunk& chunk) {
    const bool moves_on = edge == batch_end_;
    if (moves_on) {
      first_ = edge;
      batch_end_ += requested_;
      Ub<int32_t> raw = loaded_.DeQue<int32_t>();
      rows_.take_ids(raw, ids_, requested_);
      loaded_.FreeTensor(raw);
      requested_ = 0;
    }
    if (moves_on || chunked_)
      rows_.take_columns(chunk.first_column * size_, chunk.columns() * size_);
  }

  __aicore__ inline void load(const Ub<uint8_t>& slots, int64_t edge, int32_t count) {
    rows_.load(slots, static_cast<int32_t>(edge - first_), count);
  }
  __aicore__ inline void fill_in(const Ub<uint8_t>& slots, int64_t edge, int32_t count) const {
    rows_.fill_in(slots, static_cast<int32_t>(edge - first_), count);
  }

  // Starts loading the next batch's ids, unless that has been done.
  __aicore__ inline void request(int32_t count = kIdBatch) {
    if (requested_ > 0 || batch_end_ == end_) return;
    requested_ = fitting(end_ - batch_end_, count);
    const Ub<int32_t> raw = loaded_.AllocTensor<int32_t>();
    ids_.load_to(raw, batch_end_, requested_);
    loaded_.EnQue(raw);
  }

 private:
  Integers ids_;
  RowGatherer rows_;
  InQueue loaded_;
  int64_t first_ = 0, batch_end_ = 0, end_ = 0;
  int32_t size_, requested_ = 0;
  bool chunked_;
};

}  // namespace ascend_ragged::edges
