// The passes of attention. Each computes the scores anew, to the same bits, which costs less than
// moving them between the two orders of the edges.
#include "rows.h"

namespace ascend_ragged::attention {

// Gives each edge of a tile a copy of its own node's row.
class OwnRows {
 public:
  __aicore__ inline OwnRows(TPipe& pipe, const Launch& args, const Buffers& buffers)
      : blocks_(args.own_width / kBlockWords),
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
  __aicore__ inline AttentionMath(TPipe& pipe, const Launch& args)
      : args_(args),
        sizes_(args),
        results_{scratch<float>(pipe, larger(sizes_.results, 1)), args.out_width},
        terms_(vec::zeros<float>(pipe, sizes_.wide)),
        sums_(vec::zeros<float>(pipe, sizes_.leaky)),
        slopes_(vec::zeros<float>(pipe, sizes_.leaky)),
        spare_(vec::zeros<float>(pipe, larger(sizes_.wide / 8, sizes_.narrow) + kRepeatWords)),
        scores_{vec::zeros<float>(pipe, sizes_.narrow), sizes_.padded_heads},
        grads_{vec::zeros<float>(pipe, sizes_.narrow), sizes_.padded_heads},
        blocks_(vec::zeros<float>(pipe, kBlockWords * sizes_.narrow)),
        widened_(scratch<float>(pipe, larger(sizes_.widened, 1))),
        is_positive_(vec::new_mask(pipe, sizes_.leaky)),
        own_(pipe, args, sizes_),
        keys_(pipe, sizes_, args.heads, args.key_depth, terms_),
        values_(pipe, sizes_, args.heads, args.value_depth, terms_) {
    if (args.score != Score::kGatV2) return;
    att_ = {scratch<float>(pipe, sizes_.key_width), 0};
    load(att_.first, global<float>(args.att), sizes_.key_width);
    order<HardEvent::MTE2_V>();
  }

  __aicore__ inline const Ub<float>& results() const { return results_.first; }

  __aicore__ inline void compute(const Tile& tile, const TileRows& rows) {
    const Pass pass = args_.pass;
    const Shape narrow = {edges_ = tile.edges, sizes_.padded_heads};
    const Rows own = own_.of(tile, rows.own);
    const Rows target = pass == Pass::kBySource ? rows.far : own;
    const Rows source = pass == Pass::kBySource ? own : rows.far;
    take_operands(target, source, rows.terms);
    find_scores(rows);
    const Rows shift = target.from(sizes_.key_words), total = shift.from(sizes_.padded_heads);
    if (pass == Pass::kMaxima) {
      // A shift stays finite under scores of -inf, and is -inf only for a node without edges.
      return vec::max(results_.first, scores_.first, vec::kLowestFloat, narrow.size());
    }
    const Rows& weights = scores_;
    sub(weights, scores_, shift, narrow);
    vec::exp(weights.first, weights.first, narrow.size());
    if (pass == Pass::kSums) {
      copy(results_.from(sizes_.value_width), weights, narrow);
    } else {
      div(pass == Pass::kWeights ? rows.edge_out : weights, weights, total, narrow);
      if (pass == Pass::kWeights) return;
    }

    const Rows dropout =
        rows.weights.from(args_.has_bias && args_.has_dropout ? sizes_.padded_heads : 0);
    Rows message = value_, to = results_;
    if (pass != Pass::kSums) {
      const Rows delta = total.from(sizes_.padded_heads);
      message = delta.from(sizes_.padded_heads);
      find_score_grads(message, dropout, delta, rows);
      write_own_gradient(rows);
      if (pass == Pass::kByTarget) return;
      to = to.from(sizes_.key_width);
    }
    if (args_.has_dropout) mul(weights, weights, dropout, narrow);
    values_.spreader.spread(terms_, weights.first, blocks_, edges_);
    mul(to, {terms_, sizes_.value_width}, message, {edges_, sizes_.value_width});
  }

 private:
  __aicore__ inline void take_operands(const Rows& target, const Rows& source, const Rows& terms) {
    const int32_t keys = args_.heads * args_.key_depth;  // 0 for GAT, whose operands are float32.
    const bool is_v2 = args_.score == Score::kGatV2;
    target_ = widened(target, 0, keys);
    source_ = widened(source, keys, keys);
    edge_term_ = widened(terms, 2 * keys, args_.terms_width > 0 ? keys : 0);
    if (args_.pass != Pass::kMaxima && args_.pass != Pass::kWeights)
      value_ =
          is_v2 ? source_ : widened(source.from(sizes_.key_words), 2 * keys, sizes_.value_width);
    if (sizes_.widened > 0) vec::barrier();
  }

  // Half-precision rows are cast into `widened_`, after the `earlier` columns of other operands.
  __aicore__ inline Rows widened(const Rows& rows, int32_t earlier, int32_t width) const {
    if (sizes_.widened == 0 || width == 0) return rows;
    const Rows to = {widened_[earlier * sizes_.tile], width};
    args_.row_type == FloatType::kFloat16 ? cast<half>(to, rows, {edges_, width})
                                          : cast<bfloat16_t>(to, rows, {edges_, width});
    return to;
  }

  // GAT and GATv2 also leave leaky_relu's inputs in `sums_`, and its slopes in `slopes_`.
  __aicore__ inline void find_scores(const TileRows& rows) {
    const Shape shape = {edges_, sizes_.key_width}, narrow = {edges_, sizes_.padded_heads};
    const Rows terms = {terms_, sizes_.key_width}, sums = {sums_, sizes_.key_width};
    if (args_.score == Score::kDot) {
      mul(terms, target_, source_, shape);
    } else {
      const bool is_gat = args_.score == Score::kGat;
      add(sums, target_, source_, shape);
      if (is_gat ? args_.has_bias : args_.terms_width > 0)
        add(sums, sums, is_gat ? rows.weights : edge_term_, shape);
      vec::fill(slopes_, 1, shape.size());
      vec::compare(is_positive_, sums_, AscendC::CMPMODE::GT, 0.0f, shape.size());
      vec::select(slopes_, is_positive_, slopes_, args_.slope, shape.size());
      vec::mul(is_gat ? scores_.first : terms_, sums_, slopes_, shape.size());
      if (is_gat) return;
      mul(terms, terms, att_, shape);
    }
    keys_.sum(scores_.first, terms_, spare_, edges_);
    if (args_.score == Score::kGatV2) return;
    vec::mul(scores_.first, scores_.first, args_.scale, narrow.size());
    if (args_.has_bias) add(scores_, scores_, rows.weights, narrow);
  }

  __aicore__ inline void find_score_grads(const Rows& grad_out, const Rows& dropout,
                                          const Rows& delta, const TileRows& rows) {
    const Shape narrow = {edges_, sizes_.padded_heads};
    mul({terms_, sizes_.value_width}, grad_out, value_, {edges_, sizes_.value_width});
    values_.sum(grads_.first, terms_, spare_, edges_);
    if (args_.has_dropout) mul(grads_, grads_, dropout, narrow);
    if (args_.has_grad_weights)
      add(grads_, grads_, rows.weights.from(args_.weights_width - sizes_.padded_heads), narrow);
    sub(grads_, grads_, delta, narrow);
    vec::mul(grads_.first, grads_.first, scores_.first, narrow.size());
  }

  // The gradient of the score's operand at this end of the edges, and those of att and the edges.
  __aicore__ inline void write_own_gradient(const TileRows& rows) {
    const Shape shape = {edges_, sizes_.key_width}, narrow = {edges_, sizes_.padded_heads};
    const Rows terms = {terms_, sizes_.key_width};
    const bool is_v2 = args_.score == Score::kGatV2, writes_edges = args_.edge_out_width > 0;
    if (args_.score == Score::kGat) vec::mul(grads_.first, grads_.first, slopes_, narrow.size());
    if (writes_edges && !is_v2) vec::copy(rows.edge_out.first, grads_.first, narrow.size());
    if (args_.score == Score::kGat) return copy(results_, grads_, narrow);
    if (!is_v2) vec::mul(grads_.first, grads_.first, args_.scale, narrow.size());
    keys_.spreader.spread(terms_, grads_.first, blocks_, edges_);
    if (is_v2) vec::mul(terms_, terms_, slopes_, shape.size());
    mul(results_, terms, is_v2 ? att_ : args_.pass == Pass::kBySource ? target_ : source_, shape);
    if (!is_v2 || args_.pass != Pass::kByTarget) return;
    mul(results_.from(sizes_.key_width), terms, {sums_, sizes_.key_width}, shape);
    if (writes_edges) copy(rows.edge_out, results_, shape);
  }

  const Launch& args_;
  Buffers sizes_;
  Rows results_;
  int32_t edges_ = 0;
  Ub<float> terms_, sums_, slopes_, spare_;
  Rows scores_, grads_, att_ = {};
  Rows target_ = {}, source_ = {}, value_ = {},
       edge_term_ = {};  // The tile's operands, in float32.
  Ub<float> blocks_, widened_;
  vec::Mask is_positive_;
  OwnRows own_;
  Heads keys_, values_;
};

static __aicore__ inline void run(const Launch& args) {
  grouping::walk_slots<AttentionMath>(args, identity_of(args.fold));
}

}  // namespace ascend_ragged::attention

extern "C" __global__ __aicore__ void ragged_attend(RAGGED_PARAMETERS(RAGGED_ATTENTION)) {
  RAGGED_RUN(attention::Launch, RAGGED_ATTENTION);
}
