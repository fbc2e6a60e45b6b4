// The guards of repeat, and its shape with as few axes as can describe it.
#pragma once

#include "csrc/guards/require.h"

namespace ascend_ragged::guards {

// Returns the repeated shape.
inline at::DimVector repeat(const Tensor& data, at::IntArrayRef shape, at::IntArrayRef multiples) {
  REQUIRE(is_bounded(data) && multiples.size() >= shape.size());
  at::DimVector sizes(multiples.size() - shape.size(), 1);
  sizes.append(shape.begin(), shape.end());
  for (size_t i = 0; i < sizes.size(); ++i) {
    REQUIRE(product_below({sizes[i], multiples[i]}, 1));
    sizes[i] *= multiples[i];
  }
  REQUIRE(product_below(sizes, data.element_size()));
  return sizes;
}

inline void sum_repeats(const Tensor& copies, at::IntArrayRef shape, at::IntArrayRef multiples) {
  REQUIRE(copies.is_floating_point() || copies.is_complex());
  REQUIRE(copies.sizes() == at::IntArrayRef(repeat(copies, shape, multiples)));
}

}  // namespace ascend_ragged::guards

namespace ascend_ragged {

// `copies` times over, `size` items. The innermost axis's items are the units of an element.
struct Axis {
  int64_t copies;
  int64_t size;
  int64_t source_step = 1;
  int64_t out_step = 1;
};

using Axes = c10::SmallVector<Axis, 8>;

// Outermost first. Only the outermost can have a single copy.
inline Axes merged_axes(c10::IntArrayRef shape, c10::IntArrayRef multiples, int64_t units) {
  Axes axes{{1, 1}};
  const int64_t dims = shape.size(), added = static_cast<int64_t>(multiples.size()) - dims;
  for (int64_t dim = -added; dim < dims; ++dim) {
    const int64_t copies = multiples[dim + added], size = dim < 0 ? 1 : shape[dim];
    if (copies > 1 && axes.back().size > 1) axes.push_back({1, 1});
    axes.back().copies *= copies;
    axes.back().size *= size;
  }
  axes.back().size *= units;
  for (size_t i = axes.size() - 1; i > 0; --i) {
    axes[i - 1].source_step = axes[i].source_step * axes[i].size;
    axes[i - 1].out_step = axes[i].out_step * axes[i].size * axes[i].copies;
  }
  return axes;
}

}  // namespace ascend_ragged
