// The CPU kernels of the softmax over packed scores: each thread takes one stretch of rows.
#include <torch/library.h>

#include <algorithm>
#include <cmath>

#include "csrc/cpu/grouping/ids.h"
#include "csrc/cpu/packed_softmax/simd/kernels.h"
#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/packed_softmax.h"

namespace ascend_ragged::cpu::packed_softmax {
namespace {

// Work is counted in elements.
constexpr int64_t kWorkOfRow = 24;
constexpr int64_t kLeastWorkOfThread = 32768;

struct RowStart {
  size_t sequence;
  int64_t row;
  int64_t element;
};

struct Scores {
  at::IntArrayRef lengths;
  int64_t heads;
  double scale;
  bool causal;

  int64_t work_before(int64_t length, int64_t row) const {
    if (!causal || row == 0) return row * (length + kWorkOfRow);
    const auto triangle = [](int64_t side) { return side * (side + 1) / 2; };
    const int64_t visible = row / length * triangle(length) + triangle(row % length);
    return visible + row * (length / 4 + kWorkOfRow);
  }

  int64_t work_of(int64_t length) const { return work_before(length, heads * length); }

  int64_t row_at(int64_t length, int64_t work) const {
    return partition_point(0, heads * length,
                           [&](int64_t row) { return work_before(length, row) < work; });
  }

  // The bounds of shares of equal work, one for each thread that is worth waking.
  c10::SmallVector<RowStart, 9> cuts() const {
    int64_t total = 0, done = 0, element = 0;
    for (const int64_t length : lengths) total += work_of(length);
    const int64_t shares = std::clamp<int64_t>(total / kLeastWorkOfThread, 1, available_threads());
    c10::SmallVector<RowStart, 9> found;
    int64_t share = 0, next = 0;
    for (size_t sequence = 0; sequence < lengths.size(); ++sequence) {
      const int64_t length = lengths[sequence], work = work_of(length);
      for (; next < done + work; next = share_start(total, shares, ++share)) {
        const int64_t row = row_at(length, next - done);
        found.push_back({sequence, row, element + row * length});
      }
      done += work;
      element += heads * length * length;
    }
    found.push_back({lengths.size(), 0, element});
    return found;
  }
};

bool fits_float32(double scale) {
  return scale == 0 || (std::abs(scale) > 0x1p-40 && std::abs(scale) < 0x1p40);
}

// Without a gradient this is the softmax.
Tensor run(const Tensor& values, const Tensor* gradient, const Scores& scores) {
  if (values.scalar_type() != at::kDouble && !fits_float32(scores.scale)) {
    const Tensor wide_gradient = gradient ? gradient->to(at::kDouble) : Tensor();
    return run(values.to(at::kDouble), gradient ? &wide_gradient : nullptr, scores)
        .to(values.scalar_type());
  }
  Tensor out = allocate_output(values.sizes(), values.scalar_type());
  if (out.numel() == 0) return out;
  const Tensor dense_values = values.contiguous();
  const Tensor dense_gradient = gradient ? gradient->contiguous() : dense_values;
  const auto* value_bytes = static_cast<const char*>(dense_values.const_data_ptr());
  const auto* gradient_bytes = static_cast<const char*>(dense_gradient.const_data_ptr());
  auto* out_bytes = static_cast<char*>(out.mutable_data_ptr());
  const int64_t item_bytes = out.element_size();
  const auto kernel = (gradient ? kernels().gradient : kernels().softmax)[float_type(out)];

  const int64_t longest = *std::max_element(scores.lengths.begin(), scores.lengths.end());
  const int64_t scratch_size =
      std::max<int64_t>(kScoreTileElements, kRowsInStep * (longest + kMostScoreLanes));
  const auto cuts = scores.cuts();
  parallel_tasks(cuts.size() - 1, [&](int64_t share) {
    const Scratch<double> scratch(gradient ? 0 : scratch_size);
    const int64_t end = cuts[share + 1].element;
    for (RowStart at = cuts[share]; at.element < end; ++at.sequence, at.row = 0) {
      const int64_t length = scores.lengths[at.sequence];
      if (length == 0) continue;
      const int64_t room = end - at.element, offset = at.element * item_bytes;
      const int64_t rows = std::min(scores.heads * length - at.row, room / length);
      kernel({value_bytes + offset, gradient_bytes + offset, out_bytes + offset, at.row, rows,
              length, room, scores.scale, scores.causal, scratch.data()});
      at.element += rows * length;
    }
  });
  return out;
}

Tensor run_listed(const Tensor& values, const Tensor* gradient, const Scores& scores) {
  guards::scores(values, gradient, scores.heads, scores.scale);
  guards::lengths(scores.lengths, scores.heads, values.numel());
  return run(values, gradient, scores);
}

std::vector<int64_t> lengths_between(const Tensor& cu_seqlens, const Tensor& values) {
  guards::boundaries(cu_seqlens, values);
  const CheckedIds sums = checked_boundaries(cu_seqlens);
  std::vector<int64_t> lengths(cu_seqlens.numel() - 1);
  for (size_t i = 0; i < lengths.size(); ++i) {
    lengths[i] = integer_at(sums.ids, i + 1) - integer_at(sums.ids, i);
  }
  return lengths;
}

Tensor fast_softmax(const Tensor& x, at::IntArrayRef lengths, int64_t heads, double scale,
                    bool causal) {
  return run_listed(x, nullptr, {lengths, heads, scale, causal});
}

Tensor fast_softmax_grad(const Tensor& y, const Tensor& y_grad, at::IntArrayRef lengths,
                         int64_t heads, double scale) {
  return run_listed(y, &y_grad, {lengths, heads, scale, false});
}

Tensor varlen_softmax(const Tensor& x, const Tensor& cu_seqlens, int64_t heads, double scale,
                      bool causal) {
  return fast_softmax(x, lengths_between(cu_seqlens, x), heads, scale, causal);
}

Tensor varlen_softmax_grad(const Tensor& y, const Tensor& y_grad, const Tensor& cu_seqlens,
                           int64_t heads, double scale) {
  return fast_softmax_grad(y, y_grad, lengths_between(cu_seqlens, y), heads, scale);
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("fast_softmax", &fast_softmax);
  m.impl("fast_softmax_grad", &fast_softmax_grad);
  m.impl("varlen_softmax", &varlen_softmax);
  m.impl("varlen_softmax_grad", &varlen_softmax_grad);
}

}  // namespace ascend_ragged::cpu::packed_softmax
