// The CPU kernels of the softmax over packed scores: each thread takes one stretch of rows.
#include <torch/library.h>

#include <algorithm>
#include <cmath>

#include "csrc/cpu/memory.h"
#include "csrc/cpu/simd/packed/kernels.h"
#include "csrc/cpu/tensors.h"
#include "csrc/cpu/threads.h"
#include "csrc/ops/packed.h"

namespace ascend_ragged::cpu {
namespace {

// Work is counted in elements.
constexpr int64_t kWorkOfRow = 24;
constexpr int64_t kLeastWorkOfThread = 32768;

// The start of a row.
struct Cut {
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
    int64_t low = 0, high = heads * length;
    while (low < high) {
      const int64_t middle = low + (high - low) / 2;
      work_before(length, middle) < work ? low = middle + 1 : high = middle;
    }
    return low;
  }

  // The bounds of shares of equal work, one for each thread that is worth waking.
  c10::SmallVector<Cut, 9> cuts() const {
    int64_t total = 0, done = 0, element = 0;
    for (const int64_t length : lengths) total += work_of(length);
    const int64_t shares = std::clamp<int64_t>(total / kLeastWorkOfThread, 1, available_threads());
    c10::SmallVector<Cut, 9> found;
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
at::Tensor run(const at::Tensor& values, const at::Tensor* gradient, const Scores& scores) {
  if (values.scalar_type() != at::kDouble && !fits_float32(scores.scale)) {
    const at::Tensor wide_gradient = gradient ? gradient->to(at::kDouble) : at::Tensor();
    return run(values.to(at::kDouble), gradient ? &wide_gradient : nullptr, scores)
        .to(values.scalar_type());
  }
  at::Tensor out = allocate_output(values.sizes(), values.scalar_type());
  if (out.numel() == 0) return out;
  const at::Tensor dense_values = values.contiguous();
  const at::Tensor dense_gradient = gradient ? gradient->contiguous() : dense_values;
  const auto* value_bytes = static_cast<const char*>(dense_values.const_data_ptr());
  const auto* gradient_bytes = static_cast<const char*>(dense_gradient.const_data_ptr());
  auto* out_bytes = static_cast<char*>(out.mutable_data_ptr());
  const int64_t item_bytes = out.element_size();
  const auto kernel =
      (gradient ? packed_kernels().gradient : packed_kernels().softmax)[float_type(out)];

  const int64_t longest = *std::max_element(scores.lengths.begin(), scores.lengths.end());
  const int64_t scratch_size =
      std::max<int64_t>(kScoreTileElements, kRowsInStep * (longest + kMostScoreLanes));
  const auto cuts = scores.cuts();
  parallel_tasks(cuts.size() - 1, [&](int64_t share) {
    const Scratch<double> scratch(gradient ? 0 : scratch_size);
    const int64_t end = cuts[share + 1].element;
    for (Cut at = cuts[share]; at.element < end; ++at.sequence, at.row = 0) {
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

at::Tensor fast_softmax(const at::Tensor& x, at::IntArrayRef lengths, int64_t heads, double scale,
                        bool causal) {
  guard_fast_softmax(x, lengths, heads, scale);
  return run(x, nullptr, {lengths, heads, scale, causal});
}

at::Tensor fast_softmax_grad(const at::Tensor& y, const at::Tensor& y_grad, at::IntArrayRef lengths,
                             int64_t heads, double scale) {
  guard_fast_softmax_grad(y, y_grad, lengths, heads, scale);
  return run(y, &y_grad, {lengths, heads, scale, false});
}

at::Tensor varlen_softmax(const at::Tensor& x, const at::Tensor& cu_seqlens, int64_t heads,
                          double scale, bool causal) {
  guard_varlen_softmax(x, cu_seqlens, heads, scale);
  const auto lengths = checked_lengths("varlen_softmax", {"x", x}, cu_seqlens.contiguous(), heads);
  return run(x, nullptr, {lengths, heads, scale, causal});
}

at::Tensor varlen_softmax_grad(const at::Tensor& y, const at::Tensor& y_grad,
                               const at::Tensor& cu_seqlens, int64_t heads, double scale) {
  guard_varlen_softmax_grad(y, y_grad, cu_seqlens, heads, scale);
  const auto lengths =
      checked_lengths("varlen_softmax_grad", {"y", y}, cu_seqlens.contiguous(), heads);
  return run(y, &y_grad, {lengths, heads, scale, false});
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged, CPU, m) {
  m.impl("fast_softmax", &fast_softmax);
  m.impl("fast_softmax_grad", &fast_softmax_grad);
  m.impl("varlen_softmax", &varlen_softmax);
  m.impl("varlen_softmax_grad", &varlen_softmax_grad);
}

}  // namespace ascend_ragged::cpu
