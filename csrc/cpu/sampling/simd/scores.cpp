#include "csrc/cpu/sampling/simd/scores.h"

#include "csrc/cpu/runtime/simd/exp.h"
#include "csrc/cpu/runtime/simd/formats.h"

namespace ascend_ragged::cpu::sampling::SIMD_LEVEL {
namespace {

constexpr int kInStep = 4;
template <typename Real>
constexpr int kStep = kInStep * kLanes<Real>;
template <typename Real>
using Step = Vector<Real>[kInStep];

template <typename Real>
constexpr Real kLowest = sizeof(Real) == 4 ? -__FLT_MAX__ : -__DBL_MAX__;

// (logit - best) / temperature - offset, on halves so that the difference cannot overflow. It stops
// where the exponential is 0, so that a product of the two is 0 for a logit of -inf too.
template <typename Real>
class Distance {
 public:
  Distance(Real best, float temperature, Real offset)
      : shift_(broadcast(best / -2)),
        factor_(broadcast(Real{2} / temperature)),
        offset_(broadcast(-offset)) {}

  SIMD_INLINE Vector<Real> of(Vector<Real> logits) const {
    const auto halved = fma(logits, broadcast<Real>(0.5), shift_);
    return greater(broadcast<Real>(-2000), fma(halved, factor_, offset_));
  }

 private:
  Vector<Real> shift_, factor_, offset_;
};

// The slice's logits side by side: where they lie, or else in `spare`.
template <typename Stored>
const Stored* adjacent(const LogitSlice& slice, Stored* spare) {
  const Stored* const logits = static_cast<const Stored*>(slice.logits);
  if (slice.stride == 1) return logits;
  for (int64_t i = 0; i < slice.length; ++i) spare[i] = logits[i * slice.stride];
  return spare;
}

template <typename Format>
double read_logit(const void* logit) {
  return load_widened<Format>(static_cast<const typename Format::Stored*>(logit), 1)[0];
}

// Widens the logits, and pads them with -inf to whole steps. Returns the largest, or the lowest
// finite number if that is larger.
template <typename Format, typename Real>
SIMD_INLINE Real widen_slice(const typename Format::Stored* logits, int64_t length, Real* to) {
  constexpr int kFull = kLanes<Real>;
  Step<Real> best;
  UNROLLED for (auto& each : best) each = broadcast(kLowest<Real>);
  const auto keep = [&](int64_t at, int i, Vector<Real> x) INLINED {
    store(to + at + i * kFull, x);
    best[i] = greater(x, best[i]);
  };
  int64_t at = 0;
  for (; at + kStep<Real> <= length; at += kStep<Real>) {
    UNROLLED for (int i = 0; i < kInStep; ++i) {
      keep(at, i, load_widened<Format>(logits + at + i * kFull, kFull));
    }
  }
  if (at < length) {
    UNROLLED for (int i = 0; i < kInStep; ++i) {
      const auto x = load_within<Format>(logits, at + i * kFull, length);
      keep(at, i, keep_first<Real>(x, length - at - i * kFull, -__builtin_inf()));
    }
  }
  return fold_lanes<Max, Real, 1>(greater(greater(best[0], best[1]), greater(best[2], best[3])))[0];
}

template <typename Format, int sum_count>
SliceSums sum_powers(const LogitSlice& slice) {
  using Real = typename Format::Real;
  using Stored = typename Format::Stored;
  constexpr int kBlock = 16 * kStep<Real>;  // Summing by blocks keeps runs of additions short.
  Stored spare[kScoreSlice];
  alignas(64) Real x[kScoreSlice];
  const Stored* const logits = adjacent(slice, spare);
  const int64_t length = slice.length;
  const Real best = widen_slice<Format>(logits, length, x);
  const Distance<Real> distance(best, slice.temperature, 0);

  Vector<Real> totals[sum_count] = {};
  for (int64_t begin = 0; begin < length; begin += kBlock) {
    Vector<Real> sums[sum_count] = {};
    for (int64_t at = begin; at < lesser(begin + kBlock, length); at += kStep<Real>) {
      // The next slice arrives while this one is summed.
      UNROLLED for (unsigned line = 0; line < kStep<Real>; line += 64 / sizeof(Stored)) {
        __builtin_prefetch(logits + length + at + line);
      }
      Step<Real> d, terms;
      UNROLLED for (int i = 0; i < kInStep; ++i) {
        terms[i] = d[i] = distance.of(load<Vector<Real>>(x + at + i * kLanes<Real>));
      }
      scaled_exp<Real>(terms);
      UNROLLED for (int n = 0; n < sum_count; ++n) {
        sums[n] += (terms[0] + terms[1]) + (terms[2] + terms[3]);
        UNROLLED for (int i = 0; i < kInStep; ++i) terms[i] *= d[i];
      }
    }
    UNROLLED for (int n = 0; n < sum_count; ++n) totals[n] += sums[n];
  }
  SliceSums result{best, {}};
  for (int n = 0; n < sum_count; ++n) {
    result.sums[n] = double{fold_lanes<Sum, Real, 1>(totals[n])[0]} * kUnscale<Real>;
  }
  return result;
}

template <typename Format>
SliceSums sum_slice(const LogitSlice& slice, bool with_moments) {
  return with_moments ? sum_powers<Format, 3>(slice) : sum_powers<Format, 1>(slice);
}

template <typename Format>
void differentiate_slice(const LogitSlice& slice, const SliceGradient& terms, void* out) {
  using Real = typename Format::Real;
  using Stored = typename Format::Stored;
  constexpr int kFull = kLanes<Real>;
  Stored spare[kScoreSlice];
  const Stored* const logits = adjacent(slice, spare);
  Stored* const to = static_cast<Stored*>(out);
  const int64_t length = slice.length;
  const Distance<Real> log_p(terms.best, slice.temperature, terms.log_total);
  const auto constant = broadcast<Real>(terms.constant), slope = broadcast<Real>(terms.slope);
  const Real inverse = Real{1} / slice.temperature;
  const auto share = [&](Vector<Real> scaled_p, Vector<Real> log)
                         INLINED { return scaled_p * kUnscale<Real> * fma(log, slope, constant); };
  const auto write_one = [&](int64_t at, int lanes, Real token_grad) {
    const auto log = log_p.of(load_widened<Format>(logits + at, lanes));
    Vector<Real> p[] = {log};
    scaled_exp<Real>(p);
    store_narrowed<Format>(to + at, (share(p[0], log) + token_grad) * inverse, lanes);
  };

  int64_t at = 0;
  for (; at + kStep<Real> <= length; at += kStep<Real>) {
    Step<Real> logs, p;
    UNROLLED for (int i = 0; i < kInStep; ++i) {
      p[i] = logs[i] = log_p.of(load_widened<Format>(logits + at + i * kFull, kFull));
    }
    scaled_exp<Real>(p);
    UNROLLED for (int i = 0; i < kInStep; ++i) {
      store_narrowed<Format>(to + at + i * kFull, share(p[i], logs[i]) * inverse, kFull);
    }
  }
  for (; at < length; at += kFull) write_one(at, lesser<int64_t>(length - at, kFull), 0);

  // A token may be listed several times, and its gradient is still rounded once.
  for (int64_t k = 0; k < terms.token_count; ++k) {
    const int64_t token = integer_at(terms.tokens, k);
    if (token < terms.first || token >= terms.first + length) continue;
    double grad = 0;
    for (int64_t other = 0; other <= k; ++other) {
      if (integer_at(terms.tokens, other) == token) grad += terms.token_grads[other];
    }
    write_one(token - terms.first, 1, grad);
  }
}

}  // namespace

constexpr ScoreKernels kScoreKernels = {
    FOR_EACH_FORMAT(read_logit),
    FOR_EACH_FORMAT(sum_slice),
    FOR_EACH_FORMAT(differentiate_slice),
};

}  // namespace ascend_ragged::cpu::sampling::SIMD_LEVEL
