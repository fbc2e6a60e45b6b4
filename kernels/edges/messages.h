// Produces tiles of weight * value, for edges in the order of their targets.
#pragma once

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
        weight_floats_(args.tile_edges * features_.pitch_for(features_.chunk_heads)) {
    pipe.InitBuffer(in_, 2, (floats_ + weight_floats_) * features_.size());
    products_ = scratch<float>(pipe, floats_ + kRepeatWords);
    offsets_ = scratch<int32_t>(pipe, floats_);
    iota_ = vec::new_iota(pipe, features_.widest_pitch());
    if (features_.type != FloatType::kFloat32) {
      values_ = scratch<float>(pipe, floats_);
      weights_ = scratch<float>(pipe, weight_floats_);
    }
    targets_ = scratch<int32_t>(pipe, 2 * edges::kIdBatch);
    sources_ = scratch<int32_t>(pipe, kBlockWords * edges::kIdBatch);
  }

  // Works out, for each element of a tile, where its weight lies.
  __aicore__ inline void set_chunk(const Chunk& chunk) {
    const bool same_shape =
        pitch_ > 0 && chunk.heads == chunk_.heads && chunk.depth == chunk_.depth;
    chunk_ = chunk;
    if (same_shape) return;
    pitch_ = features_.pitch_for(chunk.columns());
    weight_pitch_ = features_.pitch_for(chunk.heads);
    vec::quotients(offsets_, iota_, chunk.depth, pitch_);
    vec::min(offsets_, offsets_, chunk.heads - 1, pitch_);
    vec::mul(offsets_, offsets_, 4, pitch_);
    for (int32_t done = 1; done < args_.tile_edges; done *= 2) {
      vec::add(offsets_[done * pitch_], offsets_, done * weight_pitch_ * 4,
               smaller(done, args_.tile_edges - done) * pitch_);
    }
  }

  __aicore__ inline int32_t target_at(int64_t position) const {
    if (!args_.permuted) return static_cast<int32_t>(dst_.at(position));
    return target_of(global<int32_t>(args_.records).GetValue(2 * position));
  }

  __aicore__ inline void load_batch(int64_t first, int32_t count) {
    batch_first_ = first;
    order<HardEvent::S_MTE2>();
    if (args_.permuted) {
      load_for_scalar(targets_, global<int32_t>(args_.records)[2 * first], 2 * count);
      for (int32_t i = 0; i < count; ++i) src_.load_to(sources_[i * kBlockWords], edge(i), 1);
    } else {
      dst_.load_to(targets_, first, count);
      src_.load_to(sources_, first, count);
    }
    order<HardEvent::MTE2_S>();
  }

  __aicore__ inline int32_t target(int32_t i) const {
    return args_.permuted ? target_of(targets_.GetValue(2 * i))
                          : targets_.GetValue(i * dst_.words_each());
  }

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
    for (int32_t i = 0; i < count; ++i) {
      int64_t row = source(first + i);
      if (row < 0 || row >= args_.value_rows) {
        tile.bad.mark(i);
        row = 0;
      }
      if (tile.value.needs_load(i, row))
        load(raw[i * pitch_ * size], values[row * features_.row_bytes()], chunk_.columns() * size);
      if (args_.permuted) {
        load(raw[(floats_ + i * weight_pitch_) * size], weights[edge(first + i) * weight_stride],
             chunk_.heads * size);
      }
    }
    in_.EnQue(raw);
    return tile;
  }

  __aicore__ inline const Ub<float>& multiply(const MessageTile& tile) {
    const int32_t count = tile.edges * pitch_;
    Ub<uint8_t> raw = in_.DeQue<uint8_t>();
    tile.value.spread(raw, pitch_ * features_.size());
    vec::barrier();
    vec::gather(products_,
                widen(raw[floats_ * features_.size()], features_.type, weights_,
                      tile.edges * weight_pitch_),
                offsets_, 0, count);
    vec::mul(products_, products_, widen(raw, features_.type, values_, count), count);
    in_.FreeTensor(raw);
    tile.bad.poison(products_, tile.edges, pitch_);
    return products_;
  }

 private:
  __aicore__ inline static int32_t target_of(int32_t key) {
    return key == grouping::kBadKey ? kNoTarget : key - grouping::kFirstKey;
  }
  __aicore__ inline int64_t edge(int32_t i) const { return targets_.GetValue(2 * i + 1); }
  __aicore__ inline int64_t source(int32_t i) const {
    const int32_t word = i * (args_.permuted ? kBlockWords : src_.words_each());
    return src_.is_64_bit() ? as<int64_t>(sources_).GetValue(word / 2) : sources_.GetValue(word);
  }

  const AggregateArguments& args_;
  Features features_;
  Integers src_, dst_;
  int32_t floats_, weight_floats_, pitch_ = 0, weight_pitch_ = 0;
  int64_t batch_first_ = 0;
  Chunk chunk_ = {};
  InQueue in_;
  Ub<float> products_, values_, weights_;
  Ub<int32_t> offsets_, iota_, targets_, sources_;
};

}  // namespace ascend_ragged::device
