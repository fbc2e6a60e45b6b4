// The gradient of repeat on the CPU, an axis at a time. The outermost goes first, since its copies
// are the longest runs.
#include <torch/library.h>

#include "csrc/cpu/repeat/simd/kernels.h"
#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/repeat.h"

namespace ascend_ragged::cpu::repeat {
namespace {

constexpr int64_t kGrainCopies = 65536;

Tensor sum_repeats(const Tensor& copies, at::IntArrayRef shape, at::IntArrayRef multiples) {
  guards::sum_repeats(copies, shape, multiples);
  const at::ScalarType type = copies.scalar_type();
  if (copies.element_size() == 1)
    return sum_repeats(copies.to(at::kFloat), shape, multiples).to(type);
  Tensor out = allocate_output(shape, type);
  if (copies.numel() == 0) return out.zero_();
  const Tensor dense = copies.contiguous();
  if (dense.numel() == out.numel()) return out.copy_(dense.view(shape));

  const FloatType real_type = float_type(c10::toRealValueType(type));
  const auto axes = merged_axes(shape, multiples, copies.is_complex() ? 2 : 1);
  const void* from = dense.const_data_ptr();
  c10::DataPtr partial_sums;
  int64_t items = 1;
  for (const Axis& axis : axes) {
    const int64_t size = axis.size * axis.out_step, count = items * size;
    items *= axis.size;
    if (axis.copies == 1) continue;
    const bool is_last = &axis == &axes.back();
    c10::DataPtr sums = allocate_bytes(is_last ? 0 : count * (real_type == kFloat64 ? 8 : 4));
    void* to = is_last ? out.mutable_data_ptr() : sums.get();
    const CopyAxis step{from, to, axis.copies, size, !partial_sums, is_last};
    parallel_ranges(
        count, std::max<int64_t>(kGrainCopies / axis.copies, 64),
        [&](int64_t begin, int64_t end) { kernels().sum_copies[real_type](step, begin, end); });
    from = to;
    partial_sums = std::move(sums);
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) { m.impl("_sum_repeats", &sum_repeats); }

}  // namespace ascend_ragged::cpu::repeat
