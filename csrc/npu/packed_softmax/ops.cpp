// The softmax over packed attention scores, and its gradient, on an NPU.
#include <algorithm>
#include <cfloat>
#include <numeric>

#include "aclrtlaunch_ragged_packed_softmax.h"
#include "aclrtlaunch_ragged_tally_sequences.h"
#include "csrc/guards/packed_softmax.h"
#include "csrc/npu/runtime/launch.h"
#include "kernels/packed_softmax/tiling.h"

namespace ascend_ragged::packed_softmax {
namespace {

double power_of_two(int exponent) { return std::ldexp(1.0, std::clamp(exponent, -126, 127)); }

// Leaves a positive factor for the distances below a row's maximum.
double softmax_prescale(double scale) {
  constexpr double kTiny = 0x1p-64;  // Under such a scale, a distance that overflows would count.
  return scale == 0 ? 0 : std::copysign(std::abs(scale) < kTiny ? kTiny : 1, scale);
}

// Under a scale above 2^40, a product that underflows would count.
double gradient_prescale(double scale) {
  return std::abs(scale) > 0x1p40 ? power_of_two(std::ilogb(scale) - 40) : 0.5;
}

void set_scale(Launch& args, double scale) {
  args.prescale = args.gradient ? gradient_prescale(scale) : softmax_prescale(scale);
  const double rest = args.prescale == 0 ? 1 : scale / args.prescale, size = std::abs(rest);
  const bool fits = size == 0 || (size >= FLT_MIN && size <= FLT_MAX);
  args.postscale = fits ? 1 : power_of_two(std::ilogb(size) / 2);
  args.scale =
      fits ? rest
           : std::copysign(std::clamp<double>(size / args.postscale, FLT_MIN, FLT_MAX), rest);
}

// A copy from pinned memory does not block, and its allocator keeps the source until it is done.
Tensor upload_sums(at::IntArrayRef lengths, const Tensor& values, int64_t heads) {
  REQUIRE(heads > 0 && is_bounded(values));
  guards::lengths(lengths, heads, values.numel());
  const c10::DeviceGuard on_device(values.device());
  Tensor sums = at::empty({static_cast<int64_t>(lengths.size()) + 1}, at::kLong).zero_();
  std::partial_sum(lengths.begin(), lengths.end(), sums.mutable_data_ptr<int64_t>() + 1);
  // Every core reads all the sums, so they are as narrow as they can be.
  const auto options = at::dtype(values.numel() <= INT32_MAX ? at::kInt : at::kLong);
  const Tensor pinned = at::empty(sums.sizes(), options.pinned_memory(true)).copy_(sums);
  npu::keep_for_replay(pinned);
  return at::empty(sums.sizes(), options.device(values.device()))
      .copy_(pinned, /*non_blocking=*/true);
}

// The softmax of `first`, or its gradient where `second` is given.
Tensor run(const Tensor& first, const Tensor* second, const Tensor& sums, int64_t heads,
           double scale, bool causal) {
  guards::scores(first, second, heads, scale);
  guards::boundaries(sums, first);
  npu::Call call(second ? "varlen_softmax_grad" : "varlen_softmax", first);
  Launch args{.elements = first.numel(),
              .sequences = sums.numel() - 1,
              .heads = heads,
              .type = npu::float_type(first.scalar_type()),
              .gradient = second != nullptr,
              .causal = causal};
  const Tensor out = call.empty(first.sizes(), first.scalar_type());
  if (out.numel() == 0) return out;

  set_scale(args, scale);
  args.first = call.dense(first);
  args.second = second ? call.dense(*second) : args.first;
  args.out = npu::address(out);
  args.sums = call.dense(sums);
  args.sum_bytes = sums.element_size();
  const int64_t cores = plan(call.chip(), args);
  if (args.tally_share > 0) {
    const int64_t tally_cores = ceil_div(args.sequences, args.tally_share);
    args.tallies = call.workspace(16 * tally_cores);
    call.launch(aclrtlaunch_ragged_tally_sequences, tally_cores, args);
  }
  call.launch(aclrtlaunch_ragged_packed_softmax, cores, args);
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  using T = const Tensor&;
  using Lengths = at::IntArrayRef;
  m.impl("fast_softmax", [](T x, Lengths lengths, int64_t heads, double scale, bool causal) {
    return run(x, nullptr, upload_sums(lengths, x, heads), heads, scale, causal);
  });
  m.impl("fast_softmax_grad", [](T y, T g, Lengths lengths, int64_t heads, double scale) {
    return run(y, &g, upload_sums(lengths, y, heads), heads, scale, false);
  });
  m.impl("varlen_softmax", [](T x, T sums, int64_t heads, double scale, bool causal) {
    return run(x, nullptr, sums, heads, scale, causal);
  });
  m.impl("varlen_softmax_grad", [](T y, T g, T sums, int64_t heads, double scale) {
    return run(y, &g, sums, heads, scale, false);
  });
}

}  // namespace ascend_ragged::packed_softmax
