#include "csrc/ops/sampling.h"

#include <cfloat>
#include <cmath>

namespace ascend_ragged {
namespace {

constexpr const char* kUnitRange = "a value in [0, 1]";

void check_vocabulary(const char* op, Argument rows) {
  check_float(op, rows);
  TORCH_CHECK_VALUE(rows.tensor.dim() == 2 && rows.tensor.size(1) > 0, op, ": ", rows.name,
                    " has shape ", rows.tensor.sizes(), ", expected [B, V] with V of 1 or more");
}

void check_per_row(const char* op, Argument values, Argument rows) {
  const int64_t count = rows.tensor.size(0);
  const auto sizes = values.tensor.sizes();
  TORCH_CHECK_VALUE(sizes.equals({count}) || sizes.equals({count, 1}), op, ": ", values.name,
                    " has shape ", sizes, ", expected [", count, "] or [", count,
                    ", 1], a value for each row");
  check_same_device(op, values, rows);
}

void check_uniform(const char* op, const at::Tensor& uniform, Argument rows) {
  check_dtype(op, {"uniform", uniform}, at::kFloat);
  check_per_row(op, {"uniform", uniform}, rows);
}

// Python prints no sign on a NaN, and 0/0 has one on x86.
template <typename T>
T printable(T value) {
  return value == value ? value : std::abs(value);
}

template <typename T>
void check_range_if_asked(const char* op, Argument values, T highest, const char* expected) {
  if (!checks_values()) return;
  const at::Tensor dense = values.tensor.cpu().to(c10::CppTypeToScalarType<T>::value).contiguous();
  for (int64_t row = 0; row < dense.numel(); ++row) {
    const T value = dense.const_data_ptr<T>()[row];
    TORCH_CHECK_VALUE(value >= 0 && value <= highest, op, ": ", values.name, "[", row, "] is ",
                      printable(value), ", expected ", expected);
  }
}

template <typename Number, typename T>
void check_setting(const char* op, const char* name, Number number,
                   const std::optional<at::Tensor>& per_row, const at::Tensor& logits, T highest,
                   const char* expected) {
  TORCH_CHECK_VALUE(number >= 0 && number <= highest, op, ": ", name, " is ", printable(number),
                    ", expected ", expected);
  if (!per_row) return;
  (std::is_integral_v<T> ? check_integer : check_float)(op, {name, *per_row});
  check_per_row(op, {name, *per_row}, {"logits", logits});
  check_range_if_asked(op, {name, *per_row}, highest, expected);
}

}  // namespace

void guard_logits(const char* op, const at::Tensor& logits, const at::Tensor* uniform,
                  const SamplingSettings& s) {
  check_vocabulary(op, {"logits", logits});
  check_setting(op, "temperature", s.temperature, s.row_temperature, logits, FLT_MAX,
                "a finite number of 0 or more");
  check_setting(op, "top_k", s.top_k, s.row_top_k, logits, int64_t{INT64_MAX}, "0 or more");
  check_setting(op, "top_p", s.top_p, s.row_top_p, logits, 1.0f, kUnitRange);
  check_setting(op, "min_p", s.min_p, s.row_min_p, logits, 1.0f, kUnitRange);
  if (!uniform) return;
  check_uniform(op, *uniform, {"logits", logits});
  check_range_if_asked(op, {"uniform", *uniform}, 1.0f, kUnitRange);
}

void guard_topp_sample(const at::Tensor& cum_probs, const at::Tensor& top_p,
                       const at::Tensor& uniform) {
  const char* op = "topp_sample";
  check_vocabulary(op, {"cum_probs", cum_probs});
  check_dtype(op, {"top_p", top_p}, cum_probs.scalar_type());
  const int64_t rows = cum_probs.size(0);
  TORCH_CHECK_VALUE(top_p.sizes().equals({rows, 1}) || top_p.sizes().equals({1, 1}), op,
                    ": top_p has shape ", top_p.sizes(), ", expected [", rows, ", 1] or [1, 1]");
  check_same_device(op, {"top_p", top_p}, {"cum_probs", cum_probs});
  check_uniform(op, uniform, {"cum_probs", cum_probs});
  TORCH_CHECK_VALUE(cum_probs.size(1) <= INT32_MAX, op, ": cum_probs has shape ", cum_probs.sizes(),
                    ", expected V under 2^31 for int32 results");
}

void guard_philox_uniform(const at::Tensor& seeds, const at::Tensor& offsets) {
  check_dtype("sample", {"seeds", seeds}, at::kLong);
  check_dtype("sample", {"offsets", offsets}, at::kLong);
  check_alike("sample", {"offsets", offsets}, {"seeds", seeds});
}

}  // namespace ascend_ragged
