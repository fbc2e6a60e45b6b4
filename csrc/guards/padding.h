#pragma once

#include "csrc/guards/require.h"

namespace ascend_ragged::guards {

inline bool is_column(const Tensor& column, int64_t rows, const Tensor& data) {
  const auto sizes = column.sizes();
  return is_integer(column) && beside(column, data) &&
         (sizes.equals({rows}) || sizes.equals({rows, 1}));
}

// `offsets` and `tokens` are given together or not at all.
inline void unpad(const Tensor& ids, const Tensor& lengths, const Tensor* offsets,
                  const Tensor* tokens) {
  REQUIRE(is_integer(ids) && ids.dim() == 2 && is_column(lengths, ids.size(0), ids));
  REQUIRE(!offsets || is_column(*offsets, ids.size(0), ids));
  REQUIRE(!tokens || is_column(tokens->dim() ? *tokens : tokens->view(1), 1, ids));
  REQUIRE(ids.numel() <= INT32_MAX || (offsets ? *offsets : lengths).scalar_type() == at::kLong);
}

inline void masks(const Tensor& mask, const OptionalTensor& unused, int64_t total = 0,
                  int64_t longest = 0) {
  REQUIRE(is_bounded(mask) && mask.dim() == 2 && mask.numel() <= INT32_MAX);
  REQUIRE(!unused || (unused->sizes() == mask.sizes() && beside(*unused, mask)));
  REQUIRE(total >= 0 && total <= mask.numel() && longest >= 0);
}

inline void gather_rows(const Tensor& rows, const Tensor& indices) {
  REQUIRE(is_bounded(rows) && rows.dim() > 0);
  REQUIRE(is_integer(indices) && indices.dim() == 1 && beside(indices, rows));
}

inline void scatter_rows(const Tensor& tokens, const Tensor& indices, int64_t rows) {
  gather_rows(tokens, indices);
  REQUIRE(indices.size(0) == tokens.size(0));
  REQUIRE(product_below(with_rows(tokens, rows), tokens.element_size()));
}

}  // namespace ascend_ragged::guards
