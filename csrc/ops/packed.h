// Guards of the packed-sequence operators.
#pragma once

#include <optional>
#include <vector>

#include "csrc/ops/checks.h"

namespace ascend_ragged {

// Shapes, types and devices, and the values of host arguments. These read no element.
void guard_fast_softmax(const at::Tensor& x, at::IntArrayRef lengths, int64_t heads, double scale);
void guard_fast_softmax_grad(const at::Tensor& y, const at::Tensor& y_grad, at::IntArrayRef lengths,
                             int64_t heads, double scale);
void guard_varlen_softmax(const at::Tensor& x, const at::Tensor& cu_seqlens, int64_t heads,
                          double scale);
void guard_varlen_softmax_grad(const at::Tensor& y, const at::Tensor& y_grad,
                               const at::Tensor& cu_seqlens, int64_t heads, double scale);
// Returns the result's shape.
at::DimVector guard_repeat(const at::Tensor& x, at::IntArrayRef multiples);
void guard_sum_repeats(const at::Tensor& copies, at::IntArrayRef shape, at::IntArrayRef multiples);
// Without `offsets` and `tokens` this guards _unpad_by_lengths.
void guard_unpad(const at::Tensor& ids, const at::Tensor& lengths, const at::Tensor* offsets,
                 const at::Tensor* tokens);
void guard_mask_sizes(const at::Tensor& mask, const std::optional<at::Tensor>& unused);
void guard_mask_layout(const at::Tensor& mask, const std::optional<at::Tensor>& unused,
                       int64_t total, int64_t longest);
void guard_gather_rows(const at::Tensor& padded, const at::Tensor& indices);
void guard_scatter_rows(const at::Tensor& tokens, const at::Tensor& indices, int64_t rows);

// Values, in dense CPU tensors. These raise on the first bad element.
std::vector<int64_t> checked_lengths(const char* op, Argument scores, const at::Tensor& cu_seqlens,
                                     int64_t heads);
void check_unpad_values(int64_t width, const at::Tensor& lengths, const at::Tensor* offsets,
                        const at::Tensor* tokens);
void check_mask_sizes(int64_t total, int64_t longest, int64_t found_total, int64_t found_longest);

}  // namespace ascend_ragged
