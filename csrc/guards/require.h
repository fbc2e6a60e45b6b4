// Guards keep the kernels within their tensors, whoever calls them. They are terse, because Python
// checks the same things first and words the errors.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#define REQUIRE(...) TORCH_CHECK_VALUE((__VA_ARGS__), "ascend_ragged: expected " #__VA_ARGS__)

namespace ascend_ragged {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;

// Whether `unit` times the nonzero sizes is under `limit`. Strides must fit in an empty tensor too.
inline bool product_below(at::IntArrayRef sizes, int64_t unit, int64_t limit = INT64_MAX) {
  for (const int64_t size : sizes) {
    if (size < 0 || (size > 0 && __builtin_mul_overflow(unit, size, &unit))) return false;
  }
  return unit < limit;
}

// An expanded tensor can claim any size. This bound keeps counts of bytes from overflowing.
inline bool is_bounded(const Tensor& tensor) {
  return product_below(tensor.sizes(), 1, int64_t{1} << 50);
}

inline bool is_float(const Tensor& tensor) {
  return tensor.is_floating_point() && tensor.element_size() > 1 && is_bounded(tensor);
}

inline bool is_integer(const Tensor& tensor) {
  const auto type = tensor.scalar_type();
  return (type == at::kInt || type == at::kLong) && is_bounded(tensor);
}

inline bool beside(const Tensor& a, const Tensor& b) { return a.device() == b.device(); }

inline bool alike(const Tensor& a, const Tensor& b) {
  return a.scalar_type() == b.scalar_type() && a.sizes() == b.sizes() && beside(a, b);
}

// The shape of `tensor` with another number of rows.
inline at::DimVector with_rows(const Tensor& tensor, int64_t rows) {
  at::DimVector sizes(tensor.sizes());
  sizes[0] = rows;
  return sizes;
}

}  // namespace ascend_ragged
