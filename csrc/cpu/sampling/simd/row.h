// Filters or samples one row of logits.
#pragma once

#include "csrc/cpu/sampling/simd/kernels.h"
#include "csrc/cpu/sampling/simd/selection.h"

namespace ascend_ragged::cpu::sampling::SIMD_LEVEL {

template <typename Real>
class RowAnalysis {
 public:
  // `logits` may lie in the first of the scratch lists.
  RowAnalysis(const LogitRow& row, const Real* logits)
      : settings_(row.settings),
        row_{logits, row.vocabulary},
        kept_(static_cast<Real*>(row.scratch) + row.list_room),
        spare_(kept_ + row.list_room),
        other_(spare_ + row.list_room) {
    survey();
  }

  bool is_bad() const {
    const auto [temperature, top_k, top_p, min_p, min_tokens, keep_ties, min_p_first] = settings_;
    const bool in_range = temperature >= 0 && temperature <= __FLT_MAX__ && top_k >= -1 &&
                          top_p >= 0 && top_p <= 1 && min_p >= 0 && min_p <= 1;
    return !in_range || has_nan_ || best_ == -kMasked<Real>;
  }

  Cut<Real> find_cut() {
    if (best_ == kMasked<Real>) return {};
    if (is_greedy()) return {best_, 1};
    Cut<Real> cut;
    const int64_t k = greater(settings_.top_k, settings_.min_tokens);
    if (settings_.top_k > 0 && k < row_.size) cut = apply_top_k(k);
    if (settings_.top_p == 0) {
      cut = {best_, 1};
    } else if (settings_.top_p < 1) {
      // Top-k and min-p give the same set in either order. Only top-p's total depends on it.
      if (settings_.min_p_first && settings_.min_p > 0) {
        cut.tighten(leaving_enough(min_p_cut()));
        keep_only(cut);
      }
      const SoftmaxMasses<Real> masses(best_, settings_.temperature);
      const Real target = settings_.top_p * masses.total(candidates_);
      cut.tighten(select_cut(candidates_, masses, target, spare_, other_));
    }
    if (settings_.min_p > 0) cut.tighten(min_p_cut());
    return leaving_enough(cut);
  }

  Real best_logit() const { return best_; }

  int64_t sample(float uniform) {
    if (is_bad() || best_ == kMasked<Real> || !(uniform >= 0 && uniform <= 1)) return -1;
    cut_ = find_cut();
    if (is_greedy()) return prefix_holding(row_, best_, 1) - 1;
    const SoftmaxMasses<Real> masses(best_, settings_.temperature);
    if (cut_.value == kMasked<Real>) return masses.draw(row_, uniform, other_, total_);

    const List<Real> kept = copy_kept(candidates_, cut_, spare_);
    const int64_t position = masses.draw(kept, uniform, other_, total_);
    const Real drawn = kept.values[position];
    return prefix_holding(row_, drawn, count_equal(kept.part(0, position + 1), drawn)) - 1;
  }

  // Follows `sample`, which returned `token`.
  void write_logprobs(int64_t token, const Logprobs& to) {
    const float nothing = token < 0 ? __builtin_nanf("") : kMasked<float>;
    for (int64_t i = 0; i < to.top_n; ++i) to.top_tokens[i] = -1, to.top[i] = nothing;
    *to.drawn = nothing;
    if (token < 0) return;

    if (to.raw) {
      cut_ = {};
      candidates_ = row_;
      total_ = SoftmaxMasses<Real>(best_, 1).total(row_);
    }
    const double temperature = to.raw || is_greedy() ? 1 : settings_.temperature;
    const double log_total = __builtin_log(total_ * kUnscale<Real>);
    const auto logprob_of = [&](int64_t id) -> float {
      return lesser((static_cast<double>(row_.values[id]) - best_) / temperature - log_total, 0.0);
    };
    *to.drawn = logprob_of(token);
    if (to.top_n == 0) return;
    cut_.tighten(best(to.top_n));
    const int64_t count = rank_kept(row_, cut_, to.top_tokens, to.top_n);
    for (int64_t i = 0; i < count; ++i) {
      to.top[i] = logprob_of(to.top_tokens[i]);
      if (to.top[i] == kMasked<float>) to.top_tokens[i] = -1;
    }
  }

 private:
  static constexpr int kGroup = 16;

  bool is_greedy() const {
    const bool keeps_one = (settings_.top_k == 1 && !settings_.keep_ties) || settings_.top_p == 0;
    return settings_.temperature == 0 || (keeps_one && settings_.min_tokens == 1);
  }

  // Finds the best logit, any NaN, and the best of each group of kGroup logits.
  void survey() {
    constexpr int kBlock = kGroup * kLanes<Real>;
    const List<Real> row = row_;
    auto best = broadcast(kMasked<Real>);
    Mask<Real> nans{};
    Real* const first = other_ + (other_ - spare_);  // The last scratch list.
    Real* end = first;
    for (int64_t begin = 0; begin < row.size; begin += kBlock, end += kLanes<Real>) {
      auto leaders = broadcast(kMasked<Real>);
      row.part(begin, begin + kBlock).for_each([&](Vector<Real> x) {
        nans |= x != x;
        leaders = greater(leaders, x);
      });
      store(end, leaders);
      best = greater(best, leaders);
    }
    leaders_ = {first, end - first};
    best_ = fold_lanes<Max, Real, 1>(best)[0];
    has_nan_ = any_lane(nans);
  }

  // The candidates, less most of those that are not among the n best. It may lie in `kept_`.
  List<Real> shortlist(int64_t n) {
    if (candidates_.values != row_.values || n > leaders_.size) return candidates_;
    // The n-th best leader is no better than the n-th best logit, and is seldom much worse.
    const Real rough = select_cut(leaders_, UnitMasses<Real>(), n, spare_, other_).value;
    if (rough == kMasked<Real>) return row_;
    const auto reaches = [=](Vector<Real> x) { return x >= rough; };
    Real* end = kept_;
    for (int64_t i = 0; i < leaders_.size; i += kLanes<Real>) {
      if (!any_lane(reaches(leaders_.vector_at(i)))) continue;
      end += copy_if(row_.part(i * kGroup, (i + kLanes<Real>)*kGroup), end, reaches).size;
    }
    return {kept_, end - kept_};
  }

  Cut<Real> best(int64_t n) {
    return select_cut(shortlist(n), UnitMasses<Real>(), n, spare_, other_);
  }

  // Leaves as candidates exactly those that it keeps.
  Cut<Real> apply_top_k(int64_t k) {
    candidates_ = shortlist(k);
    Cut<Real> cut = select_cut(candidates_, UnitMasses<Real>(), k, spare_, other_);
    if (settings_.keep_ties && cut.ties > 0) cut.ties = Cut<Real>::kAllTies;
    keep_only(cut);
    return cut;
  }

  void keep_only(Cut<Real> cut) {
    candidates_ = copy_kept(candidates_, cut, spare_);
    Real* const filled = spare_;
    spare_ = kept_;
    kept_ = filled;
  }

  Cut<Real> leaving_enough(Cut<Real> cut) {
    if (settings_.min_tokens > 1 && cut.value > kMasked<Real>)
      cut.loosen(best(settings_.min_tokens));
    return cut;
  }

  Cut<Real> min_p_cut() const {
    const double gap = settings_.temperature * __builtin_log(settings_.min_p);
    const Real bound = best_ + gap;
    const bool rounded_down = static_cast<double>(bound) - best_ < gap;
    return {bound, rounded_down ? 0 : Cut<Real>::kAllTies};
  }

  const RowSettings settings_;
  const List<Real> row_;
  List<Real> candidates_ = row_, leaders_;
  Real *kept_, *spare_, *other_;
  Real best_;
  Cut<Real> cut_;  // This and the next are of the last draw.
  double total_ = 1 / kUnscale<Real>;
  bool has_nan_ = false;
};

// The row, dense and in the type of the arithmetic: where it lies, or in the first scratch list.
template <typename Format, typename Real = typename Format::Real>
const Real* widened_logits(const LogitRow& row) {
  using Stored = typename Format::Stored;
  const auto* from = static_cast<const Stored*>(row.logits);
  Real* const to = static_cast<Real*>(row.scratch);
  if (row.stride != 1) {
    auto* dense =
        reinterpret_cast<Stored*>(sizeof(Stored) < sizeof(Real) ? to + row.list_room : to);
    for (int64_t i = 0; i < row.vocabulary; ++i) store(dense + i, from[i * row.stride]);
    from = dense;
  }
  if constexpr (sizeof(Stored) == sizeof(Real)) {
    return from;
  } else {
    for_each_vector<Real>(row.vocabulary, [=](int64_t offset, int lanes) {
      store(to + offset, load_widened<Format>(from + offset, lanes));
    });
    return to;
  }
}

template <typename Format>
int64_t sample_row(const LogitRow& row, float uniform, const Logprobs* logprobs) {
  RowAnalysis<typename Format::Real> analysis(row, widened_logits<Format>(row));
  const int64_t token = analysis.sample(uniform);
  if (logprobs) analysis.write_logprobs(token, *logprobs);
  return token;
}

template <typename Format>
void filter_row(const LogitRow& row, double divisor, void* out) {
  using Real = typename Format::Real;
  const List<Real> logits{widened_logits<Format>(row), row.vocabulary};
  const auto write = [=](int64_t begin, int64_t end, auto result_of) {
    auto* const to = static_cast<typename Format::Stored*>(out) + begin;
    const Real* const from = logits.values + begin;
    for_each_vector<Real>(end - begin, [=](int64_t offset, int lanes) {
      const auto x = load_widened<NativeFormat<Real>>(from + offset, lanes);
      store_narrowed<Format>(to + offset, result_of(x), lanes);
    });
  };

  RowAnalysis<Real> analysis(row, logits.values);
  if (analysis.is_bad()) {
    return write(0, logits.size, [](Vector<Real>) { return broadcast<Real>(__builtin_nan("")); });
  }
  const Cut<Real> cut = analysis.find_cut();
  const int64_t split = prefix_holding(logits, cut.value, cut.ties);
  const auto bound = broadcast(cut.value), masked = broadcast(kMasked<Real>);
  const auto write_kept = [&](auto result_of) {
    write(0, split, [=](Vector<Real> x) { return x >= bound ? result_of(x) : masked; });
    write(split, logits.size, [=](Vector<Real> x) { return x > bound ? result_of(x) : masked; });
  };
  const Real by = divisor, best = analysis.best_logit();
  if (by == 1) return write_kept([](Vector<Real> x) { return x; });
  // Moving the best logit to 0 leaves the softmax alone. That is done where the quotient would
  // overflow, and in the half types, which would round the differences between quotients away.
  const bool moves = sizeof(typename Format::Stored) == 2 || __builtin_isinf(best / by);
  const Real shift = moves ? best : 0;
  write_kept([=](Vector<Real> x) { return (x - shift) / by; });
}

}  // namespace ascend_ragged::cpu::sampling::SIMD_LEVEL
