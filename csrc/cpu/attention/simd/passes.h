// The passes of attention. The backward pass computes the scores again, to the same bits.
#pragma once

#include "csrc/cpu/attention/simd/products.h"
#include "csrc/cpu/runtime/simd/exp.h"

namespace ascend_ragged::cpu::attention::SIMD_LEVEL {

template <typename Format>
class Passes {
  using Real = typename Format::Real;
  using Edges = Block<Real>;
  using Reals = Vector<Real>;
  using Numbers = typename Edges::Numbers;
  using Math = Products<Format>;
  using WideMath = Products<NativeFormat<Real>>;

 public:
  // The softmax is kept normalised from block to block, so each row of values is read once.
  static void forward(const Job& job, const Span& span) {
    constexpr Real kLowest = sizeof(Real) == 4 ? -__FLT_MAX__ : -__DBL_MAX__;
    Reals shift{}, total{};
    bool has_edges = false;
    Edges::for_each(job, span, [&](const Edges& block) INLINED {
      if (block.is_first) shift = broadcast(kLowest), total = Reals{}, has_edges = false;
      has_edges |= block.count > 0;
      Numbers terms, slopes;
      find_scores(job, block, span.node, terms, slopes);
      if (job.weights.data) write_each(block, job.weights, terms);
      Reals highest = shift;
      for (int e = 0; e < block.count; ++e) highest = greater(terms[e], highest);
      for (int e = 0; e < block.count; ++e) terms[e] -= highest;
      exponentiate(terms, block.count);
      Reals earlier{};
      if (!block.is_first) {
        Reals fall[] = {shift - highest};
        scaled_exp<Real>(fall);
        earlier = total * (fall[0] * kUnscale);
      }
      shift = highest;
      total = Reals{};
      for (int e = 0; e < block.count; ++e) total += terms[e];
      total += earlier;

      // While every score is -inf, the total and the weights are 0.
      const Reals divisor = total == 0 ? broadcast<Real>(1) : total;
      for (int e = 0; e < block.count; ++e) terms[e] /= divisor;
      if (job.dropout.data) multiply_each(block, job.dropout, terms);
      earlier /= divisor;
      Math::weighted_sum(block, block.template of_neighbours<Format>(job.value), job.value_depth,
                         terms, job.results[0], span.row, block.is_first ? nullptr : &earlier);
      if (!block.is_last) return;
      block.write(block.row(job.results[1], span.row),
                  has_edges ? shift : broadcast<Real>(Max::kIdentity));
      block.write(block.row(job.results[2], span.row),
                  total == 0 ? broadcast<Real>(!span.is_piece) : total * kUnscale);
    });
  }

  static void weights(const Job& job, const Span& span) {
    Edges::for_each(job, span, [&](const Edges& block) INLINED {
      const Reals shift = block.read(block.row(job.shift, span.node));
      const Reals total = block.read(block.row(job.total, span.node)) / kUnscale;
      const auto rows = block.of_edges(job.weights);
      Numbers terms;
      for (int e = 0; e < block.count; ++e) terms[e] = block.read(rows, e) - shift;
      exponentiate(terms, block.count);
      for (int e = 0; e < block.count; ++e) block.write(rows.at(e), terms[e] / total);
    });
  }

  // Each row of grad_out serves both the value's gradient and the score's.
  static void by_source(const Job& job, const Span& span) {
    Edges::for_each(job, span, [&](const Edges& block) INLINED {
      const auto softmax = block.of_neighbours(job.softmax),
                 grads = block.of_neighbours(job.grad_out);
      const auto part = [&](int number, int e)
                            INLINED { return block.read(softmax.at(e) + number * job.heads); };
      const int count = block.count;
      Numbers weights, slopes, of_scores;
      find_scores(job, block, span.node, weights, slopes);
      for (int e = 0; e < count; ++e) weights[e] -= block.read(softmax, e);
      exponentiate(weights, count);

      WideMath::template dots<false, Format>(block, job.value, span.node, grads, job.value_depth,
                                             of_scores);
      if (job.dropout.data) multiply_each(block, job.dropout, of_scores);
      if (job.grad_weights.data) add_each(block, job.grad_weights, of_scores);
      for (int e = 0; e < count; ++e) {
        weights[e] /= part(1, e);
        const Reals grad = weights[e] * (of_scores[e] - part(2, e));
        of_scores[e] = job.score == Score::kGat ? grad * slopes[e] : grad;
      }
      write_each(block, job.score_grads, of_scores);
      add_own_gradient(job, block, span, of_scores);

      if (job.dropout.data) multiply_each(block, job.dropout, weights);
      const Reals one = broadcast<Real>(1);
      const bool is_source = job.score == Score::kGatV2;
      WideMath::weighted_sum(block, grads, job.value_depth, weights, job.results[is_source ? 0 : 1],
                             span.row, block.is_first && !is_source ? nullptr : &one);
    });
  }

  static void by_target(const Job& job, const Span& span) {
    Edges::for_each(job, span, [&](const Edges& block) INLINED {
      Numbers of_scores;
      read_each(block, job.score_grads, of_scores);
      add_own_gradient(job, block, span, of_scores);
      if (job.score != Score::kGatV2) return;
      Math::template add_leaky_gradient<true>(job, block, span, of_scores);
    });
  }

  static void pack_softmax(const Job& job, int64_t begin, int64_t end) {
    Edges block;
    int32_t ids[1 + kEdgesAhead];
    block.count = 1;
    block.neighbours = ids;
    for (int64_t node = begin; node < end; ++node) {
      for (int32_t& id : ids) id = node;
      for (block.head = 0; block.head < job.heads; block.head += Edges::kFull) {
        block.heads = lesser<int64_t>(Edges::kFull, job.heads - block.head);
        Numbers sums;
        Math::dots(block, job.value, node, block.of_neighbours(job.grad_out), job.value_depth,
                   sums);
        const auto of_node = [&](const Table& table)
                                 INLINED { return block.read(block.row(table, node)); };
        Real* const to = block.row(job.softmax, node);
        block.write(to, of_node(job.shift));
        block.write(to + job.heads, of_node(job.total) / kUnscale);
        block.write(to + 2 * job.heads, job.delta.data ? sums[0] + of_node(job.delta) : sums[0]);
        if (job.score == Score::kGat) block.write(to + 3 * job.heads, of_node(job.own));
      }
    }
  }

  static void feature_dots(const Job& job, const Span& span) {
    Edges::for_each(job, span, [&](const Edges& block) INLINED {
      Numbers dots;
      Math::template dots<true>(block, job.own, span.node, block.of_edges(job.edge_term),
                                job.key_depth, dots);
      write_each(block, job.weights, dots);
    });
  }

  static void feature_sums(const Job& job, const Span& span) {
    Edges::for_each(job, span, [&](const Edges& block) INLINED {
      const Reals one = broadcast<Real>(1);
      Numbers weights;
      read_each(block, job.weights, weights);
      Math::template weighted_sum<true>(block, block.of_edges(job.edge_term), job.key_depth,
                                        weights, job.results[0], span.row,
                                        block.is_first ? nullptr : &one);
    });
  }

  static void spread_rows(const Job& job, const Span& span) {
    Edges::for_each(job, span, [&](const Edges& block) INLINED {
      if (block.head > 0) return;  // Every head adds to the same row, so one visit takes them all.
      constexpr int kStep = 8 * Edges::kFull;
      for (int e = 0; e < block.count; ++e) {
        int64_t column = 0;
        for (; column + kStep <= job.key_depth; column += kStep)
          spread<8>(job, block, span.node, e, column);
        for (; column < job.key_depth; column += Edges::kFull)
          spread<1>(job, block, span.node, e, column);
      }
    });
  }

 private:
  static constexpr Real kUnscale = SIMD_LEVEL::kUnscale<Real>;

  static SIMD_INLINE void read_each(const Edges& block, const Table& table, Numbers& to) {
    const auto rows = block.of_edges(table);
    for (int e = 0; e < block.count; ++e) to[e] = block.read(rows, e);
  }
  static SIMD_INLINE void add_each(const Edges& block, const Table& table, Numbers& to) {
    const auto rows = block.of_edges(table);
    for (int e = 0; e < block.count; ++e) to[e] += block.read(rows, e);
  }
  static SIMD_INLINE void multiply_each(const Edges& block, const Table& table, Numbers& to) {
    const auto rows = block.of_edges(table);
    for (int e = 0; e < block.count; ++e) to[e] *= block.read(rows, e);
  }
  static SIMD_INLINE void write_each(const Edges& block, const Table& table, const Numbers& from) {
    const auto rows = block.of_edges(table);
    for (int e = 0; e < block.count; ++e) {
      __builtin_prefetch(rows.at(e + kNumbersAhead), 1);
      block.write(rows.at(e), from[e]);
    }
  }

  SHARED void exponentiate(Numbers& x, int count) {
    constexpr int kInStep = 4;
    for (int e = count; e % kInStep != 0; ++e) x[e] = Reals{};
    for (int e = 0; e < count; e += kInStep) {
      Reals some[kInStep] = {x[e], x[e + 1], x[e + 2], x[e + 3]};
      scaled_exp<Real>(some);
      UNROLLED for (int i = 0; i < kInStep; ++i) x[e + i] = some[i];
    }
  }

  // GAT also gets the slope of its leaky_relu at each edge.
  static SIMD_INLINE void find_scores(const Job& job, const Edges& block, int64_t node,
                                      Numbers& scores, Numbers& slopes) {
    const Reals scale_or_slope = broadcast<Real>(job.scale_or_slope);
    if (job.score == Score::kGatV2) {
      return (job.edge_term.data ? Math::template leaky_scores<true>
                                 : Math::template leaky_scores<false>)(job, block, node, scores);
    }
    if (job.score == Score::kDot) {
      Math::dots(block, job.own, node, block.template of_neighbours<Format>(job.other),
                 job.key_depth, scores);
      for (int e = 0; e < block.count; ++e) scores[e] *= scale_or_slope;
    } else {
      const Reals own = block.read(block.row(job.own, node));
      const auto others = block.of_neighbours(job.other);
      for (int e = 0; e < block.count; ++e) scores[e] = own + block.read(others, e);
    }
    if (job.bias.data) add_each(block, job.bias, scores);
    if (job.score == Score::kDot) return;
    for (int e = 0; e < block.count; ++e) {
      slopes[e] = scores[e] > 0 ? broadcast<Real>(1) : scale_or_slope;
      scores[e] *= slopes[e];
    }
  }

  // Into results[0]: the gradient of the score's operand at this end of the edges.
  static SIMD_INLINE void add_own_gradient(const Job& job, const Edges& block, const Span& span,
                                           Numbers& of_scores) {
    const Reals one = broadcast<Real>(1), *const factors = block.is_first ? nullptr : &one;
    if (job.score == Score::kGatV2) {
      Math::template add_leaky_gradient<false>(job, block, span, of_scores);
    } else if (job.score == Score::kDot) {
      for (int e = 0; e < block.count; ++e) of_scores[e] *= static_cast<Real>(job.scale_or_slope);
      Math::weighted_sum(block, block.template of_neighbours<Format>(job.other), job.key_depth,
                         of_scores, job.results[0], span.row, factors);
    } else {
      Real* const to = block.row(job.results[0], span.row);
      Reals sum{};
      for (int e = 0; e < block.count; ++e) sum += of_scores[e];
      block.write(to, block.is_first ? sum : sum + block.read(to));
    }
  }

  template <int vectors>
  static SIMD_INLINE void spread(const Job& job, const Edges& block, int64_t node, int edge,
                                 int64_t column) {
    Reals sums[vectors] = {};
    const auto add = [&](const Table& table, const Table& weights) INLINED {
      const Real *row = block.row(table, node) + column, *weight = block.of_edges(weights).at(edge);
      for (int64_t head = 0; head < job.heads; ++head, row += table.head_stride) {
        UNROLLED for (int v = 0; v < vectors; ++v) {
          sums[v] = fma(broadcast(weight[head]), load<Reals>(row + v * Edges::kFull), sums[v]);
        }
      }
    };
    add(job.own, job.weights);
    if (job.other.data) add(job.other, job.score_grads);
    const auto rows = block.of_edges(job.term_grads);
    UNROLLED for (int v = 0; v < vectors; ++v) {
      if (v % 2 == 0) __builtin_prefetch(rows.at(edge + 2) + column + v * Edges::kFull, 1);
      store(rows.at(edge) + column + v * Edges::kFull, sums[v]);
    }
  }
};

}  // namespace ascend_ragged::cpu::attention::SIMD_LEVEL
