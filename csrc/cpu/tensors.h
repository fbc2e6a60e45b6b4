// Tensors as the raw-pointer loops see them.
#pragma once

#include <ATen/core/Tensor.h>

#include "csrc/cpu/simd/views.h"

namespace ascend_ragged::cpu {

inline FloatType float_type(at::ScalarType type) {
  switch (type) {
    case at::kHalf:
      return kFloat16;
    case at::kBFloat16:
      return kBFloat16;
    case at::kDouble:
      return kFloat64;
    default:
      return kFloat32;
  }
}

inline FloatType float_type(const at::Tensor& tensor) { return float_type(tensor.scalar_type()); }

// Of a dense int32 or int64 tensor.
inline Integers integers_of(const at::Tensor& tensor) {
  return {tensor.const_data_ptr(), tensor.scalar_type() == at::kLong};
}

inline int64_t integer_at(Integers integers, int64_t i) {
  return integers.is_64_bit ? static_cast<const int64_t*>(integers.data)[i]
                            : static_cast<const int32_t*>(integers.data)[i];
}

// A non-empty [rows, *] tensor as [rows, columns]. Copies only if no one stride walks the columns.
inline at::Tensor flatten_columns(const at::Tensor& tensor) {
  return tensor.dim() == 2 ? tensor : tensor.reshape({tensor.size(0), -1});
}

inline Matrix matrix_of(const at::Tensor& tensor) {
  return {tensor.const_data_ptr(), tensor.stride(0), tensor.size(1) == 1 ? 1 : tensor.stride(1)};
}

}  // namespace ascend_ragged::cpu
