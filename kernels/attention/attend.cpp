// The passes of attention. Each computes the scores anew, to the same bits, which costs less than
// moving them between the two orders of the edges.
#include "slot_walk.h"

namespace ascend_ragged::attention {

// Gives each edge of a tile a copy of its own node's row.
class OwnRows {
 public:
  __aicore__ inline OwnRows(TPipe& pipe, const Launch& args, const Buffers& buffers)
      : blocks_(args.own_pitch / kBlockWords),
        rows_(scratch<float>(pipe, buffers.own)),
        edges_(scratch<int32_t>(pipe, buffers.own / kBlockWords)),
        columns_(scratch<int32_t>(pipe, buffers.own / kBlockWords)),
        offsets_(scratch<int32_t>(pipe, buffers.own / kBlockWords)) {
    const int32_t count = buffers.own / kBlockWords;
    write_positions(edges_, columns_, blocks_, count);
    vec::mul(edges_, edges_, 4, count);
    vec::mul(columns_, columns_, kBlockBytes, count);
  }

  __aicore__ inline Rows of(const Tile& tile, const Rows& window) {
    const int32_t count = round_up(tile.edges * blocks_, 8);
    vec::gather(offsets_, tile.nodes, edges_, 4 * tile.first, count);
    vec::add(offsets_, offsets_, -tile.first_node, count);
    vec::clamp(offsets_, offsets_, 0, tile.node_count - 1, count);
    vec::mul(offsets_, offsets_, blocks_ * kBlockBytes, count);
    vec::add(offsets_, offsets_, columns_, count);
    vec::gather_blocks(rows_, window.first, offsets_, count);
    return {rows_, window.pitch};
  }

 private:
  int32_t blocks_;
  Ub<float> rows_;
  Ub<int32_t> edges_, columns_, offsets_;  // For each block: its edge, and its place in the row.
};

class AttentionMath {
 public:
  __aicore__ inline AttentionMath(TPipe& pipe, const Launch& args, const Buffers& buffers)
      : args_(args),
        padded_heads_(buffers.padded_heads),
        key_width_(buffers.key_width),
        value_width_(buffers.value_width),
        terms_(vec::zeros<float>(pipe, buffers.wide)),
        sums_(vec::zeros<float>(pipe, buffers.wide)),
        slopes_(vec::zeros<float>(pipe, buffers.wide)),
        spare_(vec::zeros<float>(pipe, larger(buffers.wide / 8, buffers.narrow) + kRepeatWords)),
        scores_{vec::zeros<float>(pipe, buffers.narrow), padded_heads_},
        grads_{vec::zeros<float>(pipe, buffers.narrow), padded_heads_},
        blocks_(vec::zeros<float>(pipe, kBlockWords * buffers.narrow)),
        is_positive_(vec::new_mask(pipe, buffers.wide)),
        own_(pipe, args, buffers),
        keys_(pipe, buffers, args.heads, args.key_depth, terms_),
        values_(pipe, buffers, args.heads, args.value_depth, terms_) {
    if (args.score != Score::kGatV2) return;
    att_ = {scratch<float>(pipe, key_width_), 0};
    load(att_.first, global<float>(args.att), key_width_);
    order<HardEvent::MTE2_V>();
  }

  __aicore__ inline void compute(const Tile& tile, const TileRows& rows) {
    const Pass pass = args_.pass;
    const Shape narrow = {edges_ = tile.edges, padded_heads_};
    const Rows own = own_.of(tile, rows.window);
    const Rows target = pass == Pass::kBySource ? rows.neighbours : own;
    const Rows source = pass == Pass::kBySource ? own : rows.neighbours;
    find_scores(target, source, rows);
    if (pass == Pass::kMaxima) {
      // A shift stays finite under scores of -inf, and is -inf only for a node without edges.
      return vec::max(rows.results.first, scores_.first, vec::kLowestFloat, narrow.size());
    }
    const Rows& weights = scores_;
    sub(weights, scores_, target.from(key_width_), narrow);
    vec::exp(weights.first, weights.first, narrow.size());
    if (pass == Pass::kSums) {
      copy(rows.results.from(value_width_), weights, narrow);
    } else {
      div(pass == Pass::kWeights ? rows.edge_results : weights, weights,
          target.from(key_width_ + padded_heads_), narrow);
      if (pass == Pass::kWeights) return;
    }

    const Rows value = source.from(args_.score == Score::kGatV2 ? 0 : key_width_);
    const Rows keep = rows.numbers.from(args_.has_bias && args_.has_keep ? padded_heads_ : 0);
    Rows message = value, to = rows.results;
    if (pass != Pass::kSums) {
      const Rows delta = target.from(key_width_ + 2 * padded_heads_);
      message = delta.from(padded_heads_);
      find_score_grads(message, value, keep, delta, rows);
      write_own_gradient(rows);
      if (pass == Pass::kByTarget) return;
      to = to.from(key_width_);
    }
    if (args_.has_keep) mul(weights, weights, keep, narrow);
    values_.spread(terms_, weights.first, blocks_, edges_);
    mul(to, {terms_, value_width_}, message, {edges_, value_width_});
  }

 private:
  // GAT and GATv2 leave what they apply leaky_relu to, and its slopes.
  __aicore__ inline void find_scores(const Rows& target, const Rows& source, const TileRows& rows) {
    const Shape shape = {edges_, key_width_}, narrow = {edges_, padded_heads_};
    const Rows terms = {terms_, key_width_}, sums = {sums_, key_width_};
    if (args_.score == Score::kDot) {
      mul(terms, target, source, shape);
    } else {
      const bool is_gat = args_.score == Score::kGat;
      add(sums, target, source, shape);
      if (is_gat ? args_.has_bias : args_.term_pitch > 0)
        add(sums, sums, is_gat ? rows.numbers : rows.terms, shape);
      vec::fill(slopes_, 1, shape.size());
      vec::compare(is_positive_, sums_, AscendC::CMPMODE::GT, 0.0f, shape.size());
      vec::select(slopes_, is_positive_, slopes_, args_.factor, shape.size());
      vec::mul(is_gat ? scores_.first : terms_, sums_, slopes_, shape.size());
      if (is_gat) return;
      mul(terms, terms, att_, shape);
    }
    keys_.sum(scores_.first, terms_, spare_, edges_);
    if (args_.score == Score::kGatV2) return;
    vec::mul(scores_.first, scores_.first, args_.factor, narrow.size());
    if (args_.has_bias) add(scores_, scores_, rows.numbers, narrow);
  }

  __aicore__ inline void find_score_grads(const Rows& grad_out, const Rows& value, const Rows& keep,
                                          const Rows& delta, const TileRows& rows) {
    const Shape narrow = {edges_, padded_heads_};
    mul({terms_, value_width_}, grad_out, value, {edges_, value_width_});
    values_.sum(grads_.first, terms_, spare_, edges_);
    if (args_.has_keep) mul(grads_, grads_, keep, narrow);
    if (args_.has_grad_weights)
      add(grads_, grads_, rows.numbers.from(args_.number_pitch - padded_heads_), narrow);
    sub(grads_, grads_, delta, narrow);
    vec::mul(grads_.first, grads_.first, scores_.first, narrow.size());
  }

  // That of the score's operand at this end of the edges, and what goes with it.
  __aicore__ inline void write_own_gradient(const TileRows& rows) {
    const Shape shape = {edges_, key_width_}, narrow = {edges_, padded_heads_};
    const Rows terms = {terms_, key_width_};
    const bool is_v2 = args_.score == Score::kGatV2, writes_edges = args_.edge_out_pitch > 0;
    if (args_.score == Score::kGat) vec::mul(grads_.first, grads_.first, slopes_, narrow.size());
    if (writes_edges && !is_v2) vec::copy(rows.edge_results.first, grads_.first, narrow.size());
    if (args_.score == Score::kGat) return copy(rows.results, grads_, narrow);
    if (!is_v2) vec::mul(grads_.first, grads_.first, args_.factor, narrow.size());
    keys_.spread(terms_, grads_.first, blocks_, edges_);
    if (is_v2) vec::mul(terms_, terms_, slopes_, shape.size());
    mul(rows.results, terms, is_v2 ? att_ : rows.neighbours, shape);
    if (!is_v2 || args_.pass != Pass::kByTarget) return;
    mul(rows.results.from(key_width_), terms, {sums_, key_width_}, shape);
    if (writes_edges) copy(rows.edge_results, rows.results, shape);
  }

  const Launch& args_;
  int32_t padded_heads_, key_width_, value_width_, edges_ = 0;
  Ub<float> terms_, sums_, slopes_, spare_;
  Rows scores_, grads_, att_ = {};
  Ub<float> blocks_;
  vec::Mask is_positive_;
  OwnRows own_;
  Heads keys_, values_;
};

static __aicore__ inline void run(const Launch& args) { run_pass<AttentionMath>(args); }

}  // namespace ascend_ragged::attention

extern "C" __global__ __aicore__ void ragged_attend(RAGGED_PARAMETERS(RAGGED_ATTENTION)) {
  RAGGED_RUN(attention::Launch, RAGGED_ATTENTION);
}
