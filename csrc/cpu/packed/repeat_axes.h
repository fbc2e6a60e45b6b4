// The shape of a repeat, with as few axes as can describe it.
#pragma once

#include <c10/util/ArrayRef.h>
#include <c10/util/SmallVector.h>

namespace ascend_ragged::cpu {

// `copies` times over, `size` items. The innermost axis's items are the units of an element.
struct Axis {
  int64_t copies;
  int64_t size;
  int64_t source_step = 1;
  int64_t out_step = 1;
};

// Outermost first. Only the outermost can have a single copy.
inline c10::SmallVector<Axis, 8> merged_axes(c10::IntArrayRef shape, c10::IntArrayRef multiples,
                                             int64_t units) {
  c10::SmallVector<Axis, 8> axes{{1, 1}};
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

}  // namespace ascend_ragged::cpu
