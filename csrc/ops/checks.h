// Argument checks that the guards share, worded like python/ascend_ragged/_checks.py. Inference
// mode and C++ callers reach the kernels without passing through Python, so these keep them safe.
#pragma once

#include <ATen/core/Tensor.h>

namespace ascend_ragged {

// A tensor under the name that its operator's schema gives it.
struct Argument {
  const char* name;
  const at::Tensor& tensor;
};

// What holds for every argument; the checks of types include it. An expanded or empty tensor can
// claim any size, and the bound keeps the kernels' counts of bytes and work from overflowing.
void check_tensor(const char* op, Argument argument);

void check_float(const char* op, Argument argument);
void check_integer(const char* op, Argument argument);
void check_dtype(const char* op, Argument argument, at::ScalarType type);
void check_same_device(const char* op, Argument argument, Argument other);
// Same dtype, shape and device.
void check_alike(const char* op, Argument argument, Argument other);

// A list of boundaries: its shape, and then in a dense CPU tensor that it starts at 0 and never
// falls.
void check_boundary_shape(const char* op, Argument bounds, Argument other);
void check_boundary_order(const char* op, Argument bounds);

// Whether ASCEND_RAGGED_CHECK=1 asks for values to be checked on the host, at the cost of a sync.
bool checks_values();

// The dtype as Python names it.
std::string type_name(const at::Tensor& tensor);

// Calls `body` with a pointer to the elements of a dense int32 or int64 tensor.
template <typename Body>
decltype(auto) with_integers(const at::Tensor& tensor, Body&& body) {
  if (tensor.scalar_type() == at::kInt) return body(tensor.const_data_ptr<int32_t>());
  return body(tensor.const_data_ptr<int64_t>());
}

}  // namespace ascend_ragged
