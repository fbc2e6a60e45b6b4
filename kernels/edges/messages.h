// Produces tiles of weight * value, for edges in the order of their targets.
#pragma once

#include "../common/scattered_rows.h"
#include "../common/word_reader.h"
#include "../grouping/tiling.h"
#include "aggregate_arguments.h"

namespace ascend_ragged::device {

struct MessageTile {
  int32_t first;  // Within the batch.
  int32_t edges;
  BadEdges bad;
  RepeatedRow value;
};

class Messages {
 public:
  __aicore__ inline Messages(TPipe& pipe, const AggregateArguments& args)
      : args_(args),
        features_(args.features),
        src_(args.src_index, args.src_bytes),
        dst_(args.dst_index, args.dst_bytes),
        floats_(round_up(args.tile_edges * features_.widest_pitch(), kRepeatWords)),
        weight_floats_(args.tile_edges * features_.pitch_for(features_.chunk_heads)),
        unit_(features_.depth % kBlockWords == 0 ? kBlockWords : 1) {
    pipe.InitBuffer(in_, 2, (floats_ + weight_floats_) * features_.size());
    products_ = scratch<float>(pipe, floats_ + kRepeatWords);
    offsets_ = scratch<int32_t>(pipe, floats_ / unit_);
    if (unit_ == kBlockWords) weight_blocks_ = scratch<float>(pipe, weight_floats_ * kBlockWords);
    if (features_.type != FloatType::kFloat32) {
      values_ = scratch<float>(pipe, floats_);
      weights_ = scratch<float>(pipe, weight_floats_);
    }
    raw_ = scratch<int32_t>(pipe, 2 * edges::kIdBatch);
    targets_ = vec::zeros<int32_t>(pipe, edges::kIdBatch);
    words_ = vec::zeros<int32_t>(pipe, edges::kIdBatch);
    sources_ = scratch<int32_t>(pipe, kBlockWords * edges::kIdBatch);
  }

  // Works out, for each unit of a tile, where its weight lies.
  __aicore__ inline void set_chunk(const Chunk& chunk) {
    const bool same_shape =
        pitch_ > 0 && chunk.heads == chunk_.heads && chunk.depth == chunk_.depth;
    chunk_ = chunk;
    if (same_shape) return;
    pitch_ = features_.pitch_for(chunk.columns());
    weight_pitch_ = features_.pitch_for(chunk.heads);
    const int32_t units = floats_ / unit_, row_units = pitch_ / unit_;
    const Ub<int32_t> edge = as<int32_t>(products_);
    order<HardEvent::V_S>();
    vec::write_iota(offsets_, units);
    vec::quotients(edge, offsets_, row_units, units);
    vec::mul(edge, edge, row_units, units);
    vec::sub(offsets_, offsets_, edge, units);
    vec::quotients(offsets_, offsets_, chunk.depth / unit_, units);
    vec::min(offsets_, offsets_, chunk.heads - 1, units);
    vec::quotients(edge, edge, row_units, units);
    vec::min(edge, edge, args_.tile_edges - 1, units);
    vec::mul(edge, edge, weight_pitch_, units);
    vec::add(offsets_, offsets_, edge, units);
    vec::mul(offsets_, offsets_, 4 * unit_, units);
  }

  __aicore__ inline int32_t target_at(int64_t position) const {
    if (!args_.permuted) return static_cast<int32_t>(dst_.at(position));
    return target_of(global<int32_t>(args_.records).GetValue(2 * position));
  }

  __aicore__ inline void load_batch(int64_t first, int32_t count) {
    batch_first_ = first;
    order<HardEvent::S_MTE2>();
    if (args_.permuted) {
      load(raw_, global<int32_t>(args_.records)[2 * first], 2 * count);
    } else {
      dst_.load_to(raw_, first, count);
      src_.load_to(sources_, first, count);
    }
    order<HardEvent::MTE2_V>();
    order<HardEvent::S_V>();
    if (args_.permuted) {
      vec::take_word(words_, raw_, vec::Word::kHigh, count);
      vec::take_word(targets_, raw_, vec::Word::kLow, count);
      vec::pad(words_, 0, count);  // They are read in pairs.
      vec::pad(targets_, 0, count);
      vec::add(targets_, targets_, -grouping::kFirstKey, count);
      vec::max(targets_, targets_, kNoTarget, count);
    } else {
      vec::narrow_integers(targets_, raw_, dst_, count);
      vec::narrow_integers(words_, sources_, src_, count);
    }
    order<HardEvent::V_S>();
    if (!args_.permuted) return;
    WordReader edges(words_);
    RowLoader sources(as<uint8_t>(sources_), global<uint8_t>(args_.src_index), args_.src_bytes,
                      kBlockBytes);
    for (int32_t i = 0; i < count; ++i) sources.copy(i, int64_t{edges.at(i)} * args_.src_bytes);
    sources.flush();
    order<HardEvent::MTE2_S>();
  }

  __aicore__ inline const Ub<int32_t>& targets() const { return targets_; }

  __aicore__ inline MessageTile fetch(int32_t first, int32_t count) {
    MessageTile tile = {first, count, {}, {}};
    const int32_t size = features_.size();
    const int64_t weight_stride = features_.heads * size;
    const Gm<uint8_t> values = features_.columns_in(args_.value, chunk_);
    const Gm<uint8_t> weights = global<uint8_t>(args_.weight)[chunk_.first_head * size];
    Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    if (!args_.permuted) {
      load_rows(raw[floats_ * size], weights[(batch_first_ + first) * weight_stride], count,
                chunk_.heads * size, weight_stride);
    }
    WordReader words(words_);
    RowLoader value_rows(raw, values, chunk_.columns() * size, pitch_ * size);
    RowLoader weight_rows(raw[floats_ * size], weights, chunk_.heads * size, weight_pitch_ * size);
    for (int32_t i = 0; i < count; ++i) {
      int64_t row = source(words, first + i);
      if (row < 0 || row >= args_.value_rows) {
        tile.bad.mark(i);
        row = 0;
      }
      if (tile.value.needs_load(i, row)) value_rows.copy(i, row * features_.row_bytes());
      if (args_.permuted) weight_rows.copy(i, words.at(first + i) * weight_stride);
    }
    value_rows.flush();
    weight_rows.flush();
    in_.EnQue(raw);
    return tile;
  }

  __aicore__ inline const Ub<float>& multiply(const MessageTile& tile) {
    const int32_t count = tile.edges * pitch_;
    Ub<uint8_t> raw = in_.DeQue<uint8_t>();
    tile.value.spread(raw, pitch_ * features_.size());
    vec::barrier();
    const Ub<float> weights = widen(raw[floats_ * features_.size()], features_.type, weights_,
                                    tile.edges * weight_pitch_);
    vec::mul(products_, for_each_value(weights, tile.edges),
             widen(raw, features_.type, values_, count), count);
    in_.FreeTensor(raw);
    tile.bad.poison(products_, tile.edges, pitch_);
    return products_;
  }

 private:
  __aicore__ inline Ub<float> for_each_value(const Ub<float>& weights, int32_t edges) {
    if (features_.depth == 1) return weights;
    if (unit_ == 1) {
      vec::gather(products_, weights, offsets_, 0, edges * pitch_);
      return products_;
    }
    constexpr int32_t kAtOnce = 255 * kBlockWords;
    for (int32_t first = 0; first < edges * weight_pitch_; first += kAtOnce) {
      const int32_t count = smaller(edges * weight_pitch_ - first, kAtOnce);
      AscendC::Brcb(weight_blocks_[first * kBlockWords], weights[first],
                    static_cast<uint8_t>(count / kBlockWords), AscendC::BrcbRepeatParams(1, 8));
    }
    vec::barrier();
    vec::gather_blocks(products_, weight_blocks_, offsets_, edges * pitch_ / kBlockWords);
    return products_;
  }

  __aicore__ inline static int32_t target_of(int32_t key) {
    return key == grouping::kBadKey ? kNoTarget : key - grouping::kFirstKey;
  }
  __aicore__ inline int64_t source(WordReader& words, int32_t i) const {
    // An id that saturated as it was narrowed is read again, since it may be in range.
    if (!args_.permuted && words.at(i) != 0x7FFFFFFF) return words.at(i);
    const int32_t word = i * (args_.permuted ? kBlockWords : src_.words_each());
    return src_.is_64_bit() ? as<int64_t>(sources_).GetValue(word / 2) : sources_.GetValue(word);
  }

  const AggregateArguments& args_;
  Features features_;
  Integers src_, dst_;
  int32_t floats_, weight_floats_;
  int32_t unit_;  // The floats that share a weight and move as one: a block, or a single one.
  int32_t pitch_ = 0, weight_pitch_ = 0;
  int64_t batch_first_ = 0;
  Chunk chunk_ = {};
  InQueue in_;
  Ub<float> products_, values_, weights_, weight_blocks_;
  Ub<int32_t> offsets_, raw_, targets_, sources_;
  Ub<int32_t> words_;  // The batch's edges if they are permuted, and otherwise their sources.
};

}  // namespace ascend_ragged::device
