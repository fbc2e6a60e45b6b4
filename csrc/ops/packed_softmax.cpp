#include <cmath>

#include "csrc/ops/packed.h"

namespace ascend_ragged {
namespace {

void check_scores(const char* op, Argument scores, int64_t heads, double scale) {
  check_float(op, scores);
  TORCH_CHECK_VALUE(scores.tensor.dim() == 1, op, ": ", scores.name, " has shape ",
                    scores.tensor.sizes(), ", expected one dimension");
  TORCH_CHECK_VALUE(heads >= 1, op, ": head_num is ", heads, ", expected 1 or more");
  TORCH_CHECK_VALUE(std::isfinite(scale), op, ": scale is ", scale, ", expected a finite number");
}

void check_element_count(const char* op, Argument scores, at::IntArrayRef lengths, int64_t heads) {
  int64_t total = 0;
  bool overflow = false;
  for (const int64_t length : lengths) {
    int64_t size = 0;
    overflow |= __builtin_mul_overflow(length, length, &size);
    overflow |= __builtin_mul_overflow(size, heads, &size);
    overflow |= __builtin_add_overflow(total, size, &total);
  }
  TORCH_CHECK_VALUE(!overflow && total == scores.tensor.numel(), op, ": ", scores.name, " has ",
                    scores.tensor.numel(), " elements, expected ",
                    overflow ? "2^63 or more" : std::to_string(total),
                    ", head_num times the sum of the squared lengths");
}

void check_listed(const char* op, Argument scores, at::IntArrayRef lengths, int64_t heads,
                  double scale) {
  check_scores(op, scores, heads, scale);
  for (size_t i = 0; i < lengths.size(); ++i) {
    TORCH_CHECK_VALUE(lengths[i] >= 0, op, ": q_seq_len[", i, "] is ", lengths[i],
                      ", expected 0 or more");
  }
  check_element_count(op, scores, lengths, heads);
}

}  // namespace

void guard_fast_softmax(const at::Tensor& x, at::IntArrayRef lengths, int64_t heads, double scale) {
  check_listed("fast_softmax", {"x", x}, lengths, heads, scale);
}

void guard_fast_softmax_grad(const at::Tensor& y, const at::Tensor& y_grad, at::IntArrayRef lengths,
                             int64_t heads, double scale) {
  check_listed("fast_softmax_grad", {"y", y}, lengths, heads, scale);
  check_alike("fast_softmax_grad", {"y_grad", y_grad}, {"y", y});
}

void guard_varlen_softmax(const at::Tensor& x, const at::Tensor& cu_seqlens, int64_t heads,
                          double scale) {
  check_scores("varlen_softmax", {"x", x}, heads, scale);
  check_boundary_shape("varlen_softmax", {"cu_seqlens", cu_seqlens}, {"x", x});
}

void guard_varlen_softmax_grad(const at::Tensor& y, const at::Tensor& y_grad,
                               const at::Tensor& cu_seqlens, int64_t heads, double scale) {
  check_scores("varlen_softmax_grad", {"y", y}, heads, scale);
  check_boundary_shape("varlen_softmax_grad", {"cu_seqlens", cu_seqlens}, {"y", y});
  check_alike("varlen_softmax_grad", {"y_grad", y_grad}, {"y", y});
}

std::vector<int64_t> checked_lengths(const char* op, Argument scores, const at::Tensor& cu_seqlens,
                                     int64_t heads) {
  check_boundary_order(op, {"cu_seqlens", cu_seqlens});
  std::vector<int64_t> lengths(cu_seqlens.numel() - 1);
  with_integers(cu_seqlens, [&](const auto* sums) {
    for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = sums[i + 1] - sums[i];
  });
  check_element_count(op, scores, lengths, heads);
  return lengths;
}

}  // namespace ascend_ragged
