// A strip's slots, a batch at a time, without those that do not count. The next batch's ids load
// while this one's rows do. A Grouping comes from the caller, so every id is kept in its tensor.
#pragma once

#include "../common/scattered_rows.h"
#include "totals.h"

namespace ascend_ragged::grouping {

// Some of a batch's edges.
struct Tile {
  Ub<int32_t> nodes, numbers;  // Of the whole batch. They last through the next one.
  int32_t first = 0;           // Within the batch.
  int32_t edges = 0;
  int64_t run = -1;  // If the batch's numbers are consecutive, the first. `numbers` is then unused.
  int32_t first_node = 0, node_count = 0;  // The nodes' own rows are loaded as one run.

  __aicore__ inline int32_t in_window(int32_t node) const {
    return larger(smaller(node - first_node, node_count - 1), 0);
  }
};

template <typename Launch>
class Slots {
 public:
  // `permuted` says that the order is that of the sorted records of `args.sorting`.
  __aicore__ inline Slots(TPipe& pipe, const Launch& args, bool permuted)
      : args_(args),
        permuted_(permuted),
        size_(args.batch_slots),
        ids_(args.ids, args.id_bytes),
        far_ids_(args.far_ids, args.far_id_bytes),
        nodes_(vec::zeros<int32_t>(pipe, 2 * size_ + kBlockWords)),
        numbers_(vec::zeros<int32_t>(pipe, 2 * size_)),
        spare_(scratch<int32_t>(pipe, 2 * size_)),
        counted_(vec::new_mask(pipe, size_)),
        is_loop_(vec::new_mask(pipe, size_)) {
    const int32_t far_words = args.far_ids == nullptr ? 0 : permuted ? kBlockWords : 2;
    pipe.InitBuffer(loaded_, 1, 4 * (3 + far_words) * size_);
    if (far_words > 0) far_ = scratch<int32_t>(pipe, 2 * size_);
    if (far_words < kBlockWords) return;
    far_offsets_ = vec::new_iota(pipe, 2 * size_);
    offsets_in_blocks(far_offsets_, far_offsets_, spare_, far_ids_, size_);
  }

  // The group that has both this slot and the one before it, or kNoGroup.
  __aicore__ inline int32_t group_across(int64_t slot) const {
    if (slot == 0 || slot == args_.slots) return kNoGroup;
    const int64_t id = id_at(slot);
    return id == id_at(slot - 1) ? static_cast<int32_t>(id) : kNoGroup;
  }

  __aicore__ inline void start(const Span& span) {
    next_ = span.begin;
    end_ = span.begin + span.rows;
    if (args_.sorting != nullptr || args_.numbers != nullptr) return;
    // With nothing to fold, strips take batches in turn: ids that come in order are far quicker.
    const int64_t strip = args_.strip_slots;
    length_ = static_cast<int32_t>(ceil_div(strip, ceil_div(strip, size_)));
    gap_ = (ceil_div(args_.slots, strip) - 1) * length_;
    next_ = span.begin / strip * length_;
    end_ = args_.slots;
  }

  // The batch's far ids, and in a walk that `dots` its own, as wide as they are in GM.
  __aicore__ inline const Ub<int32_t>& far() const { return far_; }
  __aicore__ inline const Ub<int32_t>& own() const { return spare_; }

  // Starts loading the ids of the next batch, unless that has been done.
  __aicore__ inline void request_batch() {
    if (requested_ > 0 || next_ == end_) return;
    const int32_t count = requested_ = fitting(end_ - next_, length_);
    const Ub<int32_t> raw = loaded_.AllocTensor<int32_t>(), numbers = raw[2 * size_];
    if (permuted_) {
      order<HardEvent::S_MTE2>();
      load(raw, records()[2 * next_], 2 * count);
      load(numbers, global<int32_t>(args_.sorting)[Layout{args_.slots}.list() + next_], count);
    } else {
      if (args_.ids != nullptr) ids_.load_to(raw, next_, count);
      if (args_.numbers != nullptr) load(numbers, global<int32_t>(args_.numbers)[next_], count);
      if (args_.far_ids != nullptr) far_ids_.load_to(raw[3 * size_], next_, count);
    }
    if (permuted_ && args_.far_ids != nullptr) {
      order<HardEvent::MTE2_S>();
      WordReader edges(numbers, count);
      RowLoader far(as<uint8_t>(raw[3 * size_]), global<uint8_t>(args_.far_ids), args_.far_id_bytes,
                    kBlockBytes);
      for (int32_t i = 0; i < count; ++i) far.copy(i, int64_t{edges.at(i)} * args_.far_id_bytes);
      far.flush();
    }
    loaded_.EnQue(raw);
    first_ = next_;
    next_ = smaller(next_ + count + gap_, end_);
  }

  // The next batch that has any edges. At the end of the strip, it has none.
  __aicore__ inline Tile next_batch() {
    half_ = size_ - half_;
    Tile batch = {nodes_[half_], numbers_[half_]};
    while (batch.edges == 0 && (requested_ > 0 || next_ < end_)) {
      request_batch();
      Ub<int32_t> raw = loaded_.DeQue<int32_t>();
      order<HardEvent::S_V>();
      args_.numbers != nullptr ? take_counted(batch, raw) : take_all(batch, raw);
      loaded_.FreeTensor(raw);
      requested_ = 0;
    }
    return batch;
  }

 private:
  __aicore__ inline Gm<int32_t> records() const {
    return global<int32_t>(args_.sorting)[Layout{args_.slots}.records()];
  }

  __aicore__ inline int32_t key_of_zero() const { return kFirstKey + int32_t(args_.groups - 1); }
  __aicore__ inline int64_t id_at(int64_t slot) const {
    const int64_t id =
        permuted_ ? int64_t{key_of_zero()} - records().GetValue(2 * slot) : ids_.at(slot);
    return larger<int64_t>(smaller(id, args_.groups - 1), 0);
  }

  __aicore__ inline void keep_within(const Ub<int32_t>& to, const Ub<int32_t>& ids, int64_t limit,
                                     int32_t count) const {
    vec::clamp(to, ids, 0, static_cast<int32_t>(limit - 1), count);
  }

  __aicore__ inline void take_all(Tile& batch, const Ub<int32_t>& raw) {
    const int32_t count = batch.edges = requested_, far_words = count * far_ids_.words_each();
    if (permuted_) {
      vec::take_word(spare_, raw, vec::Word::kLow, count);
      vec::mul(spare_, spare_, -1, count);
      vec::add(batch.nodes, spare_, key_of_zero(), count);
      keep_within(batch.numbers, raw[2 * size_], args_.slots, count);
      if (args_.far_ids != nullptr) vec::gather(far_, raw[3 * size_], far_offsets_, 0, far_words);
    } else {
      batch.run = first_;
      if (args_.far_ids != nullptr) vec::copy(far_, raw[3 * size_], far_words);
      if (args_.dots) vec::copy(spare_, raw, count * ids_.words_each());
      if (args_.sorting == nullptr) return;
      vec::narrow_integers(batch.nodes, raw, ids_, count);
    }
    keep_within(batch.nodes, batch.nodes, args_.groups, count);
  }

  // With self-loops, those in the index give way to the added ones. Otherwise those are left out.
  __aicore__ inline void take_counted(Tile& batch, const Ub<int32_t>& nodes) {
    const int32_t loaded = requested_, words = vec::mask_words(loaded);
    const Ub<int32_t> numbers = nodes[2 * size_];
    vec::pad(numbers, 0, loaded);
    keep_within(spare_, numbers, args_.edges, round_up(loaded, kRepeatWords));
    vec::equal(counted_, spare_, numbers, loaded);
    if (args_.self_loops) {
      vec::pad(nodes, 0, loaded);
      vec::pad(nodes[3 * size_], 0, loaded);
      vec::equal(is_loop_, nodes, nodes[3 * size_], loaded);
      vec::bit_and(counted_, counted_, is_loop_, words);
      vec::bit_not(counted_, counted_, words);
    }
    batch.edges =
        args_.edges > 0 || args_.self_loops ? vec::compress(spare_, nodes, counted_, loaded) : 0;
    if (batch.edges == 0) return;
    keep_within(batch.nodes, spare_, args_.groups, batch.edges);
    vec::compress(spare_, numbers, counted_, loaded);
    keep_within(batch.numbers, spare_, args_.slots, batch.edges);
    if (args_.far_ids != nullptr) vec::compress(far_, nodes[3 * size_], counted_, loaded);
  }

  const Launch& args_;
  bool permuted_;
  int32_t size_, length_ = size_;  // The room for a batch, and the slots in one.
  Integers ids_, far_ids_;
  Ub<int32_t> nodes_, numbers_, spare_, far_, far_offsets_;
  vec::Mask counted_, is_loop_;
  InQueue loaded_;  // In units of size_ words: | ids or records: 2 | numbers: 1 | far ids |
  int64_t first_ = 0, next_ = 0, end_ = 0, gap_ = 0;
  int32_t requested_ = 0;
  int32_t half_ = 0;  // Where this batch lies in the first two buffers.
};

}  // namespace ascend_ragged::grouping
