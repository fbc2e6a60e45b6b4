// Produces tiles of weight * value, for edges in the order of their targets.
#pragma once

#include "../common/row_gatherer.h"
#include "ordered_edges.h"

namespace ascend_ragged::edges {

struct MessageTile {
  Ub<int32_t> targets;  // Of the whole batch.
  int32_t first = 0;    // Within the batch.
  int32_t edges = 0;
};

class Messages {
 public:
  __aicore__ inline Messages(TPipe& pipe, BusyLines& busy, const AggregateLaunch& args,
                             const AggregateBuffers& buffers, bool permuted)
      : args_(args),
        features_(buffers.features),
        edges_(pipe, args, permuted),
        value_rows_(pipe, busy, {args.value, args.sources, features_.row_bytes()},
                    features_.widest_bytes(), args.cache_bytes),
        floats_(buffers.floats),
        weight_floats_(buffers.weight_floats),
        unit_(buffers.unit) {
    pipe.InitBuffer(in_, 2, (floats_ + weight_floats_) * features_.size());
    products_ = scratch<float>(pipe, floats_ + kRepeatWords);
    offsets_ = scratch<int32_t>(pipe, floats_ / unit_);
    if (unit_ == kBlockWords) weight_blocks_ = scratch<float>(pipe, weight_floats_ * kBlockWords);
    if (features_.type != FloatType::kFloat32) {
      values_ = scratch<float>(pipe, floats_);
      weights_ = scratch<float>(pipe, weight_floats_);
    }
  }

  __aicore__ inline int32_t target_at(int64_t position) const { return edges_.target_at(position); }

  __aicore__ inline void start(const Chunk& chunk, int64_t begin, int64_t end) {
    edges_.start(begin, end);
    fetched_ = 0;
    set_chunk(chunk);
  }

  // Moves on to the next batch if this one has been fetched. Called ahead of `multiply`, its vector
  // work runs while the last tile is still loading.
  __aicore__ inline void prepare_ids() {
    if (fetched_ < edges_.count() || !edges_.has_more()) return;
    edges_.next_batch(value_rows_);
    value_rows_.take_columns(chunk_.first_column * features_.size(),
                             chunk_.columns() * features_.size());
    fetched_ = 0;
  }

  // The tile is empty once the strip has been fetched.
  __aicore__ inline MessageTile fetch() {
    const MessageTile tile = {edges_.targets(), fetched_,
                              smaller(edges_.count() - fetched_, args_.tile_edges)};
    if (tile.edges == 0) return tile;
    const int32_t size = features_.size();
    Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    edges_.load_rows_of(raw[floats_ * size],
                        global<uint8_t>(args_.weight)[chunk_.first_head * size], tile.first,
                        tile.edges, chunk_.heads * size, features_.heads * size);
    value_rows_.load(raw, tile.first, tile.edges);
    value_rows_.fill_in(raw, tile.first, tile.edges);
    in_.EnQue(raw);
    if (tile.first == 0) edges_.request_batch();
    fetched_ += tile.edges;
    return tile;
  }

  __aicore__ inline void multiply(const MessageTile& tile) {
    const int32_t count = tile.edges * pitch_;
    Ub<uint8_t> raw = in_.DeQue<uint8_t>();
    vec::barrier();
    const Ub<float> weights = widen(raw[floats_ * features_.size()], features_.type, weights_,
                                    tile.edges * weight_pitch_);
    vec::mul(products_, for_each_value(weights, tile.edges),
             widen(raw, features_.type, values_, count), count);
    in_.FreeTensor(raw);
  }

  __aicore__ inline const Ub<float>& products() const { return products_; }

 private:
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

  const AggregateLaunch& args_;
  Features features_;
  OrderedEdges edges_;
  RowGatherer value_rows_;
  int32_t floats_, weight_floats_, unit_;
  int32_t pitch_ = 0, weight_pitch_ = 0;
  int32_t fetched_ = 0;  // Of the batch's edges.
  Chunk chunk_ = {};
  InQueue in_;
  Ub<float> products_, values_, weights_, weight_blocks_;
  Ub<int32_t> offsets_;
};

}  // namespace ascend_ragged::edges
