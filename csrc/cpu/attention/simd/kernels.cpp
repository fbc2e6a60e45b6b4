#include "csrc/cpu/attention/simd/kernels.h"

#if !defined(__AVX512F__)
#include "csrc/cpu/attention/simd/passes.h"
#endif

namespace ascend_ragged::cpu::attention::SIMD_LEVEL {

#if defined(__AVX512F__)
constexpr Kernels kKernels = {};  // See kernels().
#else
template <void (*pass)(const Job&, const Span&)>
void over_spans(const Job& shared_job, const Span* spans, int64_t count) {
  const Job job = shared_job;  // A copy cannot be what the stores overwrite.
  for (int64_t i = 0; i < count; ++i) pass(job, spans[i]);
}

template <typename P>
constexpr RealKernels kOf = {
    {over_spans<P::forward>, over_spans<P::weights>, over_spans<P::by_source>,
     over_spans<P::by_target>, over_spans<P::feature_dots>, over_spans<P::feature_sums>,
     over_spans<P::spread_rows>},
    P::pack_softmax,
};

constexpr Kernels kKernels = {kOf<Passes<float> >, kOf<Passes<double> >};
#endif

}  // namespace ascend_ragged::cpu::attention::SIMD_LEVEL
