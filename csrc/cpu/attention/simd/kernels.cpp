#include "csrc/cpu/attention/simd/passes.h"

namespace ascend_ragged::cpu::attention::SIMD_LEVEL {

template <void (*pass)(const Job&, const Span&)>
void over_spans(const Job& shared_job, const Span* spans, int64_t count) {
  const Job job = shared_job;  // A copy cannot be what the stores overwrite.
  for (int64_t i = 0; i < count; ++i) pass(job, spans[i]);
}

// The passes of `W` read no half-precision rows.
template <typename F, typename P = Passes<F>, typename W = Passes<NativeFormat<typename F::Real>>>
constexpr FormatKernels kOf = {
    {over_spans<P::forward>, over_spans<W::weights>, over_spans<P::by_source>,
     over_spans<P::by_target>, over_spans<W::feature_dots>, over_spans<W::feature_sums>,
     over_spans<W::spread_rows>},
    W::pack_softmax};

constexpr Kernels kKernels = FOR_EACH_FORMAT(kOf);

}  // namespace ascend_ragged::cpu::attention::SIMD_LEVEL
