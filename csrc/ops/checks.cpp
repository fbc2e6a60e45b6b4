#include "csrc/ops/checks.h"

namespace ascend_ragged {

std::string type_name(const at::Tensor& tensor) {
  return std::string(c10::getDtypeNames(tensor.scalar_type()).first);
}

void check_float(const char* op, Argument argument) {
  const auto type = argument.tensor.scalar_type();
  TORCH_CHECK_TYPE(
      type == at::kFloat || type == at::kHalf || type == at::kBFloat16 || type == at::kDouble, op,
      ": ", argument.name, " has dtype ", type_name(argument.tensor),
      ", expected float32, float16, bfloat16 or float64");
}

void check_integer(const char* op, Argument argument) {
  const auto type = argument.tensor.scalar_type();
  TORCH_CHECK_TYPE(type == at::kInt || type == at::kLong, op, ": ", argument.name, " has dtype ",
                   type_name(argument.tensor), ", expected int32 or int64");
}

void check_same_device(const char* op, Argument argument, Argument other) {
  TORCH_CHECK_VALUE(argument.tensor.device() == other.tensor.device(), op, ": ", argument.name,
                    " is on ", argument.tensor.device(), ", expected ", other.tensor.device(),
                    " like ", other.name);
}

void check_alike(const char* op, Argument argument, Argument other) {
  TORCH_CHECK_TYPE(argument.tensor.scalar_type() == other.tensor.scalar_type(), op, ": ",
                   argument.name, " has dtype ", type_name(argument.tensor), ", expected ",
                   type_name(other.tensor), " like ", other.name);
  TORCH_CHECK_VALUE(argument.tensor.sizes() == other.tensor.sizes(), op, ": ", argument.name,
                    " has shape ", argument.tensor.sizes(), ", expected ", other.tensor.sizes(),
                    " like ", other.name);
  check_same_device(op, argument, other);
}

}  // namespace ascend_ragged
