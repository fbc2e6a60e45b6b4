// Tensors as the raw-pointer loops see them.
#pragma once

#include "csrc/cpu/runtime/simd/views.h"
#include "csrc/guards/require.h"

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

inline FloatType float_type(const Tensor& tensor) { return float_type(tensor.scalar_type()); }

inline at::ScalarType arithmetic_type(const Tensor& tensor) {
  return c10::promoteTypes(tensor.scalar_type(), at::kFloat);
}

// Of a dense int32 or int64 tensor.
inline Integers integers_of(const Tensor& tensor) {
  return {tensor.const_data_ptr(), tensor.scalar_type() == at::kLong};
}

// A non-empty [rows, *] tensor as [rows, columns]. Copies only if no one stride walks the columns.
inline Tensor flatten_columns(const Tensor& tensor) {
  return tensor.dim() == 2 ? tensor : tensor.reshape({tensor.size(0), -1});
}

inline Matrix matrix_of(const Tensor& tensor) {
  return {tensor.const_data_ptr(), tensor.stride(0), tensor.size(1) == 1 ? 1 : tensor.stride(1)};
}

}  // namespace ascend_ragged::cpu
