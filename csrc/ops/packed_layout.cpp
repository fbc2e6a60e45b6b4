#include "csrc/ops/packed.h"

namespace ascend_ragged {
namespace {

// Sizes of 0 are passed over, since the strides must fit even where there are no elements.
bool bytes_overflow(at::IntArrayRef sizes, int64_t bytes) {
  for (const int64_t size : sizes) {
    if (size != 0 && __builtin_mul_overflow(bytes, size, &bytes)) return true;
  }
  return false;
}

at::DimVector repeated_shape(const char* op, at::IntArrayRef shape, at::IntArrayRef multiples,
                             int64_t item_bytes) {
  TORCH_CHECK_VALUE(multiples.size() >= shape.size(), op, ": multiples has ", multiples.size(),
                    " entries, expected at least ", shape.size(), ", one for each dimension");
  at::DimVector sizes(multiples.size() - shape.size(), 1);
  sizes.append(shape.begin(), shape.end());
  bool overflow = false;
  for (size_t i = 0; i < sizes.size(); ++i) {
    TORCH_CHECK_VALUE(multiples[i] >= 0, op, ": multiples[", i, "] is ", multiples[i],
                      ", expected 0 or more");
    overflow |= __builtin_mul_overflow(sizes[i], multiples[i], &sizes[i]);
  }
  TORCH_CHECK_VALUE(!overflow && !bytes_overflow(sizes, item_bytes), op, ": multiples is ",
                    multiples, ", expected a result that int64 can index for shape ", shape);
  return sizes;
}

void check_column(Argument column, int64_t rows, const at::Tensor& ids,
                  bool may_be_scalar = false) {
  const at::Tensor& tensor = column.tensor;
  check_integer("unpad", column);
  const bool fits = tensor.dim() == 0
                        ? may_be_scalar
                        : tensor.size(0) == rows &&
                              (tensor.dim() == 1 || (tensor.dim() == 2 && tensor.size(1) == 1));
  TORCH_CHECK_VALUE(fits, "unpad: ", column.name, " has shape ", tensor.sizes(), ", expected [",
                    rows, ", 1] or [", rows, "]");
  check_same_device("unpad", column, {"input_ids", ids});
}

void check_indices(const char* op, const at::Tensor& indices, Argument rows) {
  check_tensor(op, rows);
  TORCH_CHECK_VALUE(rows.tensor.dim() > 0, op, ": ", rows.name,
                    " has shape [], expected at least one dimension");
  check_integer(op, {"indices", indices});
  TORCH_CHECK_VALUE(indices.dim() == 1, op, ": indices has shape ", indices.sizes(),
                    ", expected one dimension");
  check_same_device(op, {"indices", indices}, rows);
}

int64_t integer_at(const at::Tensor& tensor, int64_t i) {
  return with_integers(tensor, [i](const auto* values) -> int64_t { return values[i]; });
}

}  // namespace

at::DimVector guard_repeat(const at::Tensor& x, at::IntArrayRef multiples) {
  check_tensor("repeat", {"x", x});
  return repeated_shape("repeat", x.sizes(), multiples, x.element_size());
}

void guard_sum_repeats(const at::Tensor& copies, at::IntArrayRef shape, at::IntArrayRef multiples) {
  check_tensor("_sum_repeats", {"copies", copies});
  TORCH_CHECK_TYPE(copies.is_floating_point() || copies.is_complex(),
                   "_sum_repeats: copies has dtype ", type_name(copies),
                   ", expected a floating or complex type");
  for (const int64_t size : shape) {
    TORCH_CHECK_VALUE(size >= 0, "_sum_repeats: shape is ", shape, ", expected sizes of 0 or more");
  }
  const at::DimVector expected =
      repeated_shape("_sum_repeats", shape, multiples, copies.element_size());
  TORCH_CHECK_VALUE(copies.sizes() == at::IntArrayRef(expected), "_sum_repeats: copies has shape ",
                    copies.sizes(), ", expected ", at::IntArrayRef(expected));
}

void guard_unpad(const at::Tensor& ids, const at::Tensor& lengths, const at::Tensor* offsets,
                 const at::Tensor* tokens) {
  check_integer("unpad", {"input_ids", ids});
  TORCH_CHECK_VALUE(ids.dim() == 2, "unpad: input_ids has shape ", ids.sizes(),
                    ", expected two dimensions");
  check_column({"seq_len", lengths}, ids.size(0), ids);
  if (offsets) check_column({"cum_offsets_now", *offsets}, ids.size(0), ids);
  if (tokens) check_column({"token_num", *tokens}, 1, ids, true);
  TORCH_CHECK_VALUE(
      ids.numel() <= INT32_MAX || (offsets ? *offsets : lengths).scalar_type() == at::kLong,
      "unpad: input_ids has shape ", ids.sizes(),
      ", expected under 2^31 elements for int32 offsets");
}

void guard_mask_sizes(const at::Tensor& mask, const std::optional<at::Tensor>& unused) {
  const char* op = "unpad_input";
  check_tensor(op, {"attention_mask", mask});
  TORCH_CHECK_VALUE(mask.dim() == 2 && mask.numel() <= INT32_MAX, op, ": attention_mask has shape ",
                    mask.sizes(), ", expected [batch, seqlen] with under 2^31 elements");
  if (!unused) return;
  check_tensor(op, {"unused_mask", *unused});
  TORCH_CHECK_VALUE(unused->sizes() == mask.sizes(), op, ": unused_mask has shape ",
                    unused->sizes(), ", expected ", mask.sizes(), " like attention_mask");
  check_same_device(op, {"unused_mask", *unused}, {"attention_mask", mask});
}

void guard_mask_layout(const at::Tensor& mask, const std::optional<at::Tensor>& unused,
                       int64_t total, int64_t longest) {
  guard_mask_sizes(mask, unused);
  TORCH_CHECK_VALUE(total >= 0 && total <= mask.numel(), "unpad_input: total_tokens is ", total,
                    ", expected a value in [0, ", mask.numel(), "]");
  TORCH_CHECK_VALUE(longest >= 0, "unpad_input: max_seqlen is ", longest, ", expected 0 or more");
}

void guard_gather_rows(const at::Tensor& padded, const at::Tensor& indices) {
  check_indices("unpad_input", indices, {"hidden", padded});
}

void guard_scatter_rows(const at::Tensor& tokens, const at::Tensor& indices, int64_t rows) {
  check_indices("pad_input", indices, {"tokens", tokens});
  TORCH_CHECK_VALUE(indices.size(0) == tokens.size(0), "pad_input: indices has shape ",
                    indices.sizes(), ", expected [", tokens.size(0), "], one for each token");
  at::DimVector sizes(tokens.sizes());
  sizes[0] = rows;
  TORCH_CHECK_VALUE(rows >= 0 && !bytes_overflow(sizes, tokens.element_size()),
                    "pad_input: batch * seqlen is ", rows,
                    ", expected a size that int64 can index");
}

void check_unpad_values(int64_t width, const at::Tensor& lengths, const at::Tensor* offsets,
                        const at::Tensor* tokens) {
  int64_t kept = 0;
  for (int64_t row = 0; row < lengths.numel(); ++row) {
    const int64_t length = integer_at(lengths, row);
    TORCH_CHECK_VALUE(length >= 0 && length <= width, "unpad: seq_len[", row, "] is ", length,
                      ", expected a value in [0, ", width, "]");
    kept += length;
    const int64_t padding = (row + 1) * width - kept;
    TORCH_CHECK_VALUE(!offsets || integer_at(*offsets, row) == padding, "unpad: cum_offsets_now[",
                      row, "] is ", integer_at(*offsets, row), ", expected ", padding,
                      ", the running sum of the padding");
  }
  TORCH_CHECK_VALUE(!tokens || integer_at(*tokens, 0) == kept, "unpad: token_num is ",
                    integer_at(*tokens, 0), ", expected ", kept, ", the sum of seq_len");
}

void check_mask_sizes(int64_t total, int64_t longest, int64_t found_total, int64_t found_longest) {
  TORCH_CHECK_VALUE(total == found_total, "unpad_input: total_tokens is ", total, ", expected ",
                    found_total, ", the number of tokens kept");
  TORCH_CHECK_VALUE(longest >= found_longest, "unpad_input: max_seqlen is ", longest,
                    ", expected at least ", found_longest);
}

}  // namespace ascend_ragged
