// A strip's edges in the order of their targets, a batch at a time. The next batch's ids load while
// this one's rows do.
#pragma once

#include "../common/row_gatherer.h"
#include "../grouping/totals.h"
#include "launch.h"

namespace ascend_ragged::edges {

using grouping::kNoGroup;

class OrderedEdges {
 public:
  __aicore__ inline OrderedEdges(TPipe& pipe, const AggregateLaunch& args, bool permuted)
      : args_(args),
        permuted_(permuted),
        records_(global<int32_t>(args.grouping)[grouping::Layout{args.edges}.records()]),
        src_(args.src_index, args.src_bytes),
        dst_(args.dst_index, args.dst_bytes),
        targets_(vec::zeros<int32_t>(pipe, 2 * kBatch)),
        numbers_(vec::zeros<int32_t>(pipe, 2 * kBatch)) {
    pipe.InitBuffer(ids_, 1, 4 * (kSources + kBlockWords * kBatch));
    if (!permuted) return;
    const int32_t width = src_.words_each(), words = width * kBatch;
    source_offsets_ = vec::new_iota(pipe, words);
    record_offsets_ = scratch<int32_t>(pipe, kBatch);
    vec::mul(record_offsets_, source_offsets_, 4 * kRecordWords, kBatch);
    // Each source is loaded into a block. Packed, word i is word i % width of block i / width.
    vec::shift_right(numbers_, source_offsets_, width - 1, words);
    vec::mul(numbers_, numbers_, kBlockWords - width, words);
    vec::add(source_offsets_, source_offsets_, numbers_, words);
    vec::mul(source_offsets_, source_offsets_, 4, words);
  }

  __aicore__ inline int32_t target_at(int64_t position) const {
    if (!permuted_) return static_cast<int32_t>(dst_.at(position));
    return records_.GetValue(2 * position) - grouping::kFirstKey;
  }

  __aicore__ inline void start(int64_t begin, int64_t end) {
    first_ = begin;
    end_ = end;
    count_ = 0;
    request_batch();
  }

  __aicore__ inline bool has_more() const { return first_ + count_ < end_; }
  __aicore__ inline int32_t count() const { return count_; }
  // They last through the next batch.
  __aicore__ inline Ub<int32_t> targets() const { return targets_[half_]; }

  // Starts loading the ids of the batch after this one.
  __aicore__ inline void request_batch() {
    if (!has_more()) return;
    const int64_t first = first_ + count_;
    const int32_t count = fitting(end_ - first, kBatch);
    Ub<int32_t> raw = ids_.AllocTensor<int32_t>();
    if (permuted_) {
      load(raw, records_[2 * first], 2 * count);
      order<HardEvent::MTE2_V>();
      order<HardEvent::S_V>();
      vec::gather(numbers_[kBatch - half_], raw, record_offsets_, 4, count);
      order<HardEvent::V_S>();
      WordReader numbers(numbers_[kBatch - half_]);
      RowLoader sources(as<uint8_t>(raw[kSources]), global<uint8_t>(args_.src_index),
                        args_.src_bytes, kBlockBytes);
      for (int32_t i = 0; i < count; ++i) sources.copy(i, int64_t{numbers.at(i)} * args_.src_bytes);
      sources.flush();
    } else {
      dst_.load_to(raw, first, count);
      src_.load_to(raw[kSources], first, count);
    }
    ids_.EnQue(raw);
  }

  // Moves on to the batch that was requested, and hands its sources to `source_rows`.
  __aicore__ inline void next_batch(RowGatherer& source_rows) {
    first_ += count_;
    count_ = fitting(end_ - first_, kBatch);
    half_ = kBatch - half_;
    Ub<int32_t> raw = ids_.DeQue<int32_t>();
    const Ub<int32_t> to = targets();
    order<HardEvent::S_V>();
    if (permuted_) {
      vec::gather(to, raw, record_offsets_, 0, count_);
      vec::add(to, to, -grouping::kFirstKey, count_);
      vec::gather(raw, raw[kSources], source_offsets_, 0, count_ * src_.words_each());
    } else {
      vec::narrow_integers(to, raw, dst_, count_);
    }
    source_rows.take_ids(permuted_ ? raw : raw[kSources], src_, count_);
    ids_.FreeTensor(raw);
  }

  // Loads `count` of the batch's edges' rows of `matrix`, which is in the caller's edge order.
  __aicore__ inline void load_rows_of(const Ub<uint8_t>& slots, const Gm<uint8_t>& matrix,
                                      int32_t first, int32_t count, int32_t bytes,
                                      int64_t stride) const {
    if (!permuted_)
      return load_rows(slots, matrix[(first_ + first) * stride], count, bytes, stride);
    WordReader numbers(numbers_[half_]);
    RowLoader rows(slots, matrix, bytes, round_up(bytes, kBlockBytes));
    for (int32_t i = 0; i < count; ++i) rows.copy(i, numbers.at(first + i) * stride);
    rows.flush();
  }

 private:
  static constexpr int32_t kBatch = kIdBatch;
  static constexpr int32_t kSources = 2 * kBatch;  // They follow the targets or the records.

  const AggregateLaunch& args_;
  bool permuted_;
  Gm<int32_t> records_;
  Integers src_, dst_;
  int64_t first_ = 0, end_ = 0;
  int32_t count_ = 0;
  int32_t half_ = 0;  // Where this batch lies in the next two buffers.
  Ub<int32_t> targets_;
  Ub<int32_t> numbers_;  // The edges' places in the caller's order, if that is another.
  Ub<int32_t> record_offsets_, source_offsets_;
  InQueue ids_;
};

}  // namespace ascend_ragged::edges
