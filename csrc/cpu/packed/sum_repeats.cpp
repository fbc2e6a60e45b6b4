// The gradient of repeat on the CPU, an axis at a time. Torch's sums there are cascaded, so float32
// holds them accurately, where the portable form needs float64.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include "csrc/ops/packed.h"

namespace ascend_ragged::cpu {
namespace {

// Torch adds a few slices much faster than it reduces a short axis.
constexpr int64_t kMostSlicesAdded = 4;

at::Tensor sum_axis(const at::Tensor& copies, int64_t dim) {
  const int64_t count = copies.size(dim);
  // A complex `add` multiplies by 1, which spreads an infinite part to the other as NaN.
  if (count == 0 || count > kMostSlicesAdded || copies.is_complex()) {
    return copies.sum(dim, false, copies.scalar_type());
  }
  at::Tensor total = copies.select(dim, 0).add(copies.select(dim, 1));
  for (int64_t copy = 2; copy < count; ++copy) total.add_(copies.select(dim, copy));
  return total;
}

at::Tensor sum_repeats(const at::Tensor& copies, at::IntArrayRef shape, at::IntArrayRef multiples) {
  guard_sum_repeats(copies, shape, multiples);
  at::Tensor total = copies;
  if (copies.element_size() < 4) total = copies.to(at::kFloat);
  if (copies.scalar_type() == at::kComplexHalf) total = copies.to(at::kComplexFloat);
  const int64_t added = multiples.size() - shape.size();
  for (int64_t dim = 0; dim < copies.dim(); ++dim) {
    if (multiples[dim] == 1) continue;
    const int64_t size = dim < added ? 1 : shape[dim - added];
    total = sum_axis(total.unflatten(dim, {multiples[dim], size}), dim);
  }
  const bool must_copy = total.is_same(copies);
  return total.reshape(shape).to(copies.scalar_type(), false, must_copy).contiguous();
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged, CPU, m) { m.impl("_sum_repeats", &sum_repeats); }

}  // namespace ascend_ragged::cpu
