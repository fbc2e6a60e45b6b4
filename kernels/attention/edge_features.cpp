// The passes over edge features, which every head shares. An edge takes one instruction for every
// 64 features, with a repeat for each head, so that nothing is copied for the heads first.
#include "rows.h"

namespace ascend_ragged::attention {

class FeatureMath {
 public:
  __aicore__ inline FeatureMath(TPipe& pipe, const Launch& args)
      : args_(args),
        buffers_(args),
        results_{scratch<float>(pipe, larger(buffers_.results, 1)), args.out_width},
        products_(vec::zeros<float>(pipe, buffers_.wide)),
        spare_(vec::zeros<float>(pipe, larger(buffers_.wide / 8, buffers_.narrow) + kRepeatWords)),
        blocks_(scratch<float>(pipe, kBlockWords * buffers_.narrow)),
        heads_(pipe, buffers_, args.heads, args.key_depth, products_) {}

  __aicore__ inline const Ub<float>& results() const { return results_.first; }

  __aicore__ inline void compute(const Tile& tile, const TileRows& rows) {
    const Pass pass = args_.pass;
    const int32_t columns = args_.key_depth, width = buffers_.key_width;
    const bool dots = pass == Pass::kFeatureDots, sums = pass == Pass::kFeatureSums;
    if (!dots) grouping::to_blocks(blocks_, rows.weights.first, tile.edges * buffers_.padded_heads);
    const Ub<float> products = sums ? results_.first : products_;
    const auto step = static_cast<uint8_t>(columns / kBlockWords);
    // From head to head a node's row moves on, the features stay, and a weight is the next block.
    const AscendC::BinaryRepeatParams strides(1, 1, dots ? 1 : 0, step, sums ? 0 : step,
                                              dots ? 0 : 1);
    WordReader nodes(tile.nodes);
    for (int32_t edge = 0; edge < tile.edges; ++edge) {
      const Ub<float> features = rows.terms.first[edge * rows.terms.pitch];
      const int32_t node = sums ? 0 : tile.in_window(nodes.at(tile.first + edge));
      const Ub<float> left = sums ? features : rows.own.first[node * width];
      for (int32_t column = 0; column < columns; column += kRepeatWords) {
        AscendC::Mul(products[edge * width + column], left[column],
                     dots ? features[column] : blocks_[edge * buffers_.padded_heads * kBlockWords],
                     uint64_t(smaller(columns - column, kRepeatWords)),
                     static_cast<uint8_t>(args_.heads), strides);
      }
    }
    vec::barrier();
    if (dots) heads_.sum(rows.edge_out.first, products_, spare_, tile.edges);
    if (dots || sums) return;
    const Rows all = {products_, width};
    for (int32_t left = args_.heads; left > 1; left -= left / 2) {
      add(all, all, all.from((left - left / 2) * columns), {tile.edges, left / 2 * columns});
    }
    copy(rows.edge_out, all, {tile.edges, columns});
  }

 private:
  const Launch& args_;
  Buffers buffers_;
  Rows results_;
  Ub<float> products_, spare_, blocks_;
  Heads heads_;
};

static __aicore__ inline void run(const Launch& args) {
  grouping::walk_slots<FeatureMath>(args, identity_of(args.fold));
}

}  // namespace ascend_ragged::attention

extern "C" __global__ __aicore__ void ragged_edge_features(RAGGED_PARAMETERS(RAGGED_ATTENTION)) {
  RAGGED_RUN(attention::Launch, RAGGED_ATTENTION);
}
