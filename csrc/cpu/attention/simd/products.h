// The loops over a block's rows of features. Every pass shares these, so they are not inlined.
#pragma once

#include "csrc/cpu/attention/simd/block.h"

namespace ascend_ragged::cpu::attention::SIMD_LEVEL {

#define SHARED __attribute__((noinline)) static

template <typename Format>
struct Products {
  using Real = typename Format::Real;
  using Edges = Block<Real>;
  using Reals = Vector<Real>;
  using Rows = typename Edges::template Rows<Format>;
  using Numbers = typename Edges::Numbers;

  // to[edge] = the dot products of the edge's row with row `id` of `own`.
  template <bool shared = false, typename OwnFormat = Format>
  SHARED void dots(const Edges& block, const Table& own, int64_t id, const Rows& table,
                   int64_t depth, Numbers& to) {
    const auto* const row = block.template row<OwnFormat>(own, id);
    const int64_t gap = shared ? own.head_stride - depth : 0;
    block.template sum_along_heads<shared>(table, depth, to, [=](int) INLINED {
      return [=](int64_t head, int64_t offset, Reals x, Reals sum) INLINED {
        return fma(load_widened<OwnFormat>(row + head * gap + offset, Edges::kFull), x, sum);
      };
    });
  }

  // Row `id` of `to` takes the edges' rows times their weights; see sum_across_edges.
  template <bool shared = false>
  SHARED void weighted_sum(const Edges& block, const Rows& table, int64_t depth,
                           const Numbers& weights, const Table& to, int64_t id,
                           const Reals* factors) {
    const auto add = [&weights](int edge) INLINED {
      return [&weights, edge](int64_t head, int64_t, Reals x, Reals sum)
                 INLINED { return fma(lane_of(weights[edge], head), x, sum); };
    };
    block.template sum_across_edges<shared>(table, depth, block.row(to, id), to.head_stride,
                                            factors, add);
  }

  // GATv2 applies its leaky_relu to sums of whole rows. They have the same bits from either end.
  template <bool has_term>
  struct RowSums {
    SIMD_INLINE RowSums(const Job& job, const Edges& block, int64_t node)
        : own(block.template row<Format>(job.own, node)),
          att(block.row(job.att, 0)),
          others(block.template of_neighbours<Format>(job.other)),
          terms(block.template of_edges<Format>(job.edge_term)),
          depth(job.key_depth),
          slope(broadcast<Real>(job.scale_or_slope)) {}

    SIMD_INLINE Reals at(int edge, int64_t offset, Reals other) const {
      const Reals sum = load_widened<Format>(own + offset, Edges::kFull) + other;
      if constexpr (!has_term) return sum;
      __builtin_prefetch(terms.at(edge + kEdgesAhead) + offset);
      return sum + load_widened<Format>(terms.at(edge) + offset, Edges::kFull);
    }
    SIMD_INLINE Reals sloped(Reals sum, Reals x) const { return sum > 0 ? x : x * slope; }

    const typename Format::Stored* own;
    const Real* att;
    Rows others, terms;
    int64_t depth;
    Reals slope;
  };

  template <bool has_term>
  SHARED void leaky_scores(const Job& job, const Edges& block, int64_t node, Numbers& to) {
    const RowSums<has_term> sums(job, block, node);
    block.template sum_along_heads<false>(sums.others, sums.depth, to, [&](int edge) INLINED {
      return [&, edge](int64_t, int64_t offset, Reals x, Reals total) INLINED {
        const Reals sum = sums.at(edge, offset, x);
        return fma(load<Reals>(sums.att + offset), sums.sloped(sum, sum), total);
      };
    });
  }

  // The gradient of the node's own row, or with `of_att` its share of that of att. Also writes that
  // of each edge's term, if the job has a place for it.
  template <bool has_term, bool of_att>
  SHARED void leaky_gradient(const Job& job, const Edges& block, const Span& span,
                             const Numbers& score_grads) {
    const Reals one = broadcast<Real>(1), *const factors = block.is_first ? nullptr : &one;
    const RowSums<has_term> sums(job, block, span.node);
    const auto term_grads = block.of_edges(job.term_grads);
    const bool writes_terms = has_term && !of_att && job.term_grads.data;
    const auto add = [&](int edge) INLINED {
      return [&, edge](int64_t head, int64_t offset, Reals x, Reals total) INLINED {
        const Reals sum = sums.at(edge, offset, x), grad = lane_of(score_grads[edge], head);
        const Reals sloped = sums.sloped(sum, grad),
                    factor = of_att ? sum : load<Reals>(sums.att + offset);
        if (writes_terms) store(term_grads.at(edge) + offset, sloped * factor);
        return fma(sloped, factor, total);
      };
    };
    block.template sum_across_edges<false>(sums.others, sums.depth,
                                           block.row(job.results[of_att], span.row), sums.depth,
                                           factors, add);
  }
  template <bool of_att, typename... Rest>
  static SIMD_INLINE void add_leaky_gradient(const Job& job, const Rest&... rest) {
    (job.edge_term.data ? leaky_gradient<true, of_att> : leaky_gradient<false, of_att>)(job,
                                                                                        rest...);
  }
};

}  // namespace ascend_ragged::cpu::attention::SIMD_LEVEL
