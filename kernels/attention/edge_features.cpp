// The passes over edge features, which every head shares. An edge takes one instruction for every
// 64 features, with a repeat for each head, so that nothing is copied for the heads first.
#include "slot_walk.h"

namespace ascend_ragged::attention {

class FeatureMath {
 public:
  __aicore__ inline FeatureMath(TPipe& pipe, const Launch& args, const Buffers& buffers)
      : args_(args),
        padded_heads_(buffers.padded_heads),
        width_(buffers.key_width),
        products_(vec::zeros<float>(pipe, buffers.wide)),
        spare_(vec::zeros<float>(pipe, larger(buffers.wide / 8, buffers.narrow) + kRepeatWords)),
        blocks_(scratch<float>(pipe, kBlockWords * buffers.narrow)),
        heads_(pipe, buffers, args.heads, args.key_depth, products_) {}

  __aicore__ inline void compute(const Tile& tile, const TileRows& rows) {
    const Pass pass = args_.pass;
    const int32_t columns = args_.key_depth;
    const bool dots = pass == Pass::kFeatureDots, sums = pass == Pass::kFeatureSums;
    if (!dots) Heads::to_blocks(blocks_, rows.numbers.first, tile.edges * padded_heads_);
    const Ub<float> products = sums ? rows.results.first : products_;
    const auto step = static_cast<uint8_t>(columns / kBlockWords);
    // From head to head a node's row moves on, the features stay, and a weight is the next block.
    const AscendC::BinaryRepeatParams strides(1, 1, dots ? 1 : 0, step, sums ? 0 : step,
                                              dots ? 0 : 1);
    WordReader nodes(tile.nodes);
    for (int32_t edge = 0; edge < tile.edges; ++edge) {
      const Ub<float> features = rows.terms.first[edge * rows.terms.pitch];
      const int32_t node =
          sums ? 0
               : larger(smaller(nodes.at(tile.first + edge) - tile.first_node, tile.node_count - 1),
                        0);
      const Ub<float> left = sums ? features : rows.window.first[node * width_];
      for (int32_t column = 0; column < columns; column += kRepeatWords) {
        AscendC::Mul(products[edge * width_ + column], left[column],
                     dots ? features[column] : blocks_[edge * padded_heads_ * kBlockWords],
                     uint64_t(smaller(columns - column, kRepeatWords)),
                     static_cast<uint8_t>(args_.heads), strides);
      }
    }
    vec::barrier();
    if (dots) heads_.sum(rows.edge_results.first, products_, spare_, tile.edges);
    if (dots || sums) return;
    const Rows all = {products_, width_};
    for (int32_t left = args_.heads; left > 1; left -= left / 2) {
      add(all, all, all.from((left - left / 2) * columns), {tile.edges, left / 2 * columns});
    }
    copy(rows.edge_results, all, {tile.edges, columns});
  }

 private:
  const Launch& args_;
  int32_t padded_heads_, width_;
  Ub<float> products_, spare_, blocks_;
  Heads heads_;
};

static __aicore__ inline void run(const Launch& args) { run_pass<FeatureMath>(args); }

}  // namespace ascend_ragged::attention

extern "C" __global__ __aicore__ void ragged_edge_features(RAGGED_PARAMETERS(RAGGED_ATTENTION)) {
  RAGGED_RUN(attention::Launch, RAGGED_ATTENTION);
}
