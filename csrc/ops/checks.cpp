#include "csrc/ops/checks.h"

#include <cstdlib>
#include <string_view>

namespace ascend_ragged {

bool checks_values() {
  const char* setting = std::getenv("ASCEND_RAGGED_CHECK");
  return setting != nullptr && std::string_view(setting) == "1";
}

std::string type_name(const at::Tensor& tensor) {
  return std::string(c10::getDtypeNames(tensor.scalar_type()).first);
}

void check_tensor(const char* op, Argument argument) {
  constexpr int64_t kVast = int64_t{1} << 50;
  int64_t extent = 1;
  for (const int64_t size : argument.tensor.sizes()) {
    TORCH_CHECK_VALUE(
        size == 0 || (!__builtin_mul_overflow(extent, size, &extent) && extent < kVast), op, ": ",
        argument.name, " has shape ", argument.tensor.sizes(),
        ", expected nonzero sizes that multiply to under 2^50");
  }
}

void check_float(const char* op, Argument argument) {
  check_tensor(op, argument);
  const auto type = argument.tensor.scalar_type();
  TORCH_CHECK_TYPE(
      type == at::kFloat || type == at::kHalf || type == at::kBFloat16 || type == at::kDouble, op,
      ": ", argument.name, " has dtype ", type_name(argument.tensor),
      ", expected float32, float16, bfloat16 or float64");
}

void check_integer(const char* op, Argument argument) {
  check_tensor(op, argument);
  const auto type = argument.tensor.scalar_type();
  TORCH_CHECK_TYPE(type == at::kInt || type == at::kLong, op, ": ", argument.name, " has dtype ",
                   type_name(argument.tensor), ", expected int32 or int64");
}

void check_dtype(const char* op, Argument argument, at::ScalarType type) {
  check_tensor(op, argument);
  TORCH_CHECK_TYPE(argument.tensor.scalar_type() == type, op, ": ", argument.name, " has dtype ",
                   type_name(argument.tensor), ", expected ", c10::getDtypeNames(type).first);
}

void check_same_device(const char* op, Argument argument, Argument other) {
  TORCH_CHECK_VALUE(argument.tensor.device() == other.tensor.device(), op, ": ", argument.name,
                    " is on ", argument.tensor.device(), ", expected ", other.tensor.device(),
                    " like ", other.name);
}

void check_alike(const char* op, Argument argument, Argument other) {
  check_tensor(op, argument);
  TORCH_CHECK_TYPE(argument.tensor.scalar_type() == other.tensor.scalar_type(), op, ": ",
                   argument.name, " has dtype ", type_name(argument.tensor), ", expected ",
                   type_name(other.tensor), " like ", other.name);
  TORCH_CHECK_VALUE(argument.tensor.sizes() == other.tensor.sizes(), op, ": ", argument.name,
                    " has shape ", argument.tensor.sizes(), ", expected ", other.tensor.sizes(),
                    " like ", other.name);
  check_same_device(op, argument, other);
}

void check_boundary_shape(const char* op, Argument bounds, Argument other) {
  check_integer(op, bounds);
  TORCH_CHECK_VALUE(bounds.tensor.dim() == 1 && bounds.tensor.size(0) > 0, op, ": ", bounds.name,
                    " has shape ", bounds.tensor.sizes(),
                    ", expected one dimension with at least one boundary");
  check_same_device(op, bounds, other);
}

void check_boundary_order(const char* op, Argument bounds) {
  const char* name = bounds.name;
  with_integers(bounds.tensor, [&](const auto* values) {
    TORCH_CHECK_VALUE(values[0] == 0, op, ": ", name, "[0] is ", values[0], ", expected 0");
    for (int64_t i = 1; i < bounds.tensor.numel(); ++i) {
      TORCH_CHECK_VALUE(values[i] >= values[i - 1], op, ": ", name, "[", i, "] is ", values[i],
                        ", expected at least ", name, "[", i - 1, "] = ", values[i - 1]);
    }
  });
}

}  // namespace ascend_ragged
