// The softmax over packed attention scores, and its gradient, on an NPU.
#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "aclrtlaunch_ragged_packed_softmax.h"
#include "aclrtlaunch_ragged_tally_sequences.h"
#include "csrc/npu/launch.h"
#include "csrc/ops/packed.h"
#include "kernels/packed_softmax/tiling.h"

namespace ascend_ragged::npu {
namespace {

// The softmax of `first`, or its gradient where `second` is given.
struct Call {
  const char* op;
  Argument first;
  const at::Tensor* second;
  int64_t heads;
  double scale;
  bool causal;
};

// The scale as two float32 factors, the first of them exact.
struct Factors {
  double prescale, scale;
};

// One is for the scores, and a positive one for their distances below the row's maximum.
Factors softmax_factors(double scale) {
  constexpr double kTiny = 0x1p-64;  // Under such a scale, a distance that overflows would count.
  if (scale == 0) return {0, 1};
  const double prescale = std::copysign(std::abs(scale) < kTiny ? kTiny : 1, scale);
  return {prescale, std::clamp<double>(scale / prescale, FLT_MIN, FLT_MAX)};
}

// An extreme scale gives up a power of two, so that float32 holds both factors.
Factors gradient_factors(double scale) {
  const double size = std::abs(scale);
  if (size == 0 || (size >= FLT_MIN && size <= 0x1p40)) return {1, scale};
  const double prescale = std::ldexp(1.0, std::clamp(std::ilogb(size), -126, 127));
  return {prescale, std::copysign(std::clamp<double>(size / prescale, FLT_MIN, FLT_MAX), scale)};
}

// A copy from pinned memory does not block, and its allocator keeps the source until it is done.
template <typename Integer>
at::Tensor upload_sums_as(at::IntArrayRef lengths, c10::Device device) {
  const auto options = at::dtype(c10::CppTypeToScalarType<Integer>::value);
  const int64_t count = static_cast<int64_t>(lengths.size()) + 1;
  const at::Tensor pinned = at::empty({count}, options.pinned_memory(true));
  Integer* sums = pinned.mutable_data_ptr<Integer>();
  sums[0] = 0;
  std::partial_sum(lengths.begin(), lengths.end(), sums + 1);
  keep_for_replay(pinned);
  return at::empty({count}, options.device(device)).copy_(pinned, /*non_blocking=*/true);
}

// The running sums on the device, or else a list that travels with the launch.
struct Lengths {
  int64_t count;
  at::Tensor sums;
  std::array<int64_t, packed_softmax::kListWords> list{};
};

Lengths lengths_for(c10::Device device, at::IntArrayRef lengths) {
  using namespace packed_softmax;
  Lengths given{static_cast<int64_t>(lengths.size()), {}};
  if (given.count <= kListWords * kLengthsPerWord &&
      *std::max_element(lengths.begin(), lengths.end()) <= kLongestListed) {
    for (int64_t i = 0; i < given.count; ++i) {
      given.list[i / kLengthsPerWord] |= lengths[i] << (i % kLengthsPerWord * kListedLengthBits);
    }
    return given;
  }
  // Every core reads all the sums, so they are as narrow as they can be.
  const bool narrow = std::accumulate(lengths.begin(), lengths.end(), int64_t{0}) <= INT32_MAX;
  given.sums =
      narrow ? upload_sums_as<int32_t>(lengths, device) : upload_sums_as<int64_t>(lengths, device);
  return given;
}

Lengths lengths_for(c10::Device, const at::Tensor& cu_seqlens) {
  return {cu_seqlens.numel() - 1, row_major(cu_seqlens)};
}

template <typename Given>
at::Tensor run(const Call& call, const Given& lengths) {
  const FloatType type = float_type_of(call.op, call.first);
  const c10::Device device = call.first.tensor.device();
  const c10::DeviceGuard on_device(device);
  at::Tensor out = empty_like(call.first.tensor, call.first.tensor.sizes());
  if (out.numel() == 0) return out;

  const bool gradient = call.second != nullptr;
  const at::Tensor first = row_major(call.first.tensor);
  const at::Tensor second = gradient ? row_major(*call.second) : first;
  const auto [count, sums, list] = lengths_for(device, lengths);
  const bool listed = !sums.defined();
  const packed_softmax::Problem problem{out.numel(), count, call.heads, type, gradient};
  const packed_softmax::Tiling tiling = packed_softmax::plan(chip_of(device), problem);
  const Factors factors = gradient ? gradient_factors(call.scale) : softmax_factors(call.scale);
  std::optional<Workspace> tallies;
  if (tiling.tally_cores > 0) {
    tallies = Workspace(device, {tiling.tally_cores * 16});
    launch(call.op, device, tiling.tally_cores, aclrtlaunch_ragged_tally_sequences, address(sums),
           (*tallies)[0], problem.elements, problem.sequences, call.heads, tiling.tally_share,
           sums.element_size());
  }
  launch(call.op, device, tiling.cores, aclrtlaunch_ragged_packed_softmax, address(first),
         address(second), address(out), listed ? nullptr : address(sums),
         tallies ? (*tallies)[0] : nullptr, problem.elements, problem.sequences, call.heads,
         tiling.tally_share, listed ? 4 : sums.element_size(), type, tiling.tile, gradient,
         call.causal, tiling.batches_short_rows, factors.prescale, factors.scale, listed, list[0],
         list[1], list[2], list[3], list[4], list[5], list[6], list[7]);
  return out;
}

at::Tensor run_varlen(const Call& call, const at::Tensor& cu_seqlens) {
  if (checks_values()) {
    checked_lengths(call.op, call.first, cu_seqlens.cpu().contiguous(), call.heads);
  }
  return run(call, cu_seqlens);
}

at::Tensor fast_softmax(const at::Tensor& x, at::IntArrayRef lengths, int64_t heads, double scale,
                        bool causal) {
  guard_fast_softmax(x, lengths, heads, scale);
  return run({"fast_softmax", {"x", x}, nullptr, heads, scale, causal}, lengths);
}

at::Tensor fast_softmax_grad(const at::Tensor& y, const at::Tensor& y_grad, at::IntArrayRef lengths,
                             int64_t heads, double scale) {
  guard_fast_softmax_grad(y, y_grad, lengths, heads, scale);
  return run({"fast_softmax_grad", {"y", y}, &y_grad, heads, scale, false}, lengths);
}

at::Tensor varlen_softmax(const at::Tensor& x, const at::Tensor& cu_seqlens, int64_t heads,
                          double scale, bool causal) {
  guard_varlen_softmax(x, cu_seqlens, heads, scale);
  return run_varlen({"varlen_softmax", {"x", x}, nullptr, heads, scale, causal}, cu_seqlens);
}

at::Tensor varlen_softmax_grad(const at::Tensor& y, const at::Tensor& y_grad,
                               const at::Tensor& cu_seqlens, int64_t heads, double scale) {
  guard_varlen_softmax_grad(y, y_grad, cu_seqlens, heads, scale);
  return run_varlen({"varlen_softmax_grad", {"y", y}, &y_grad, heads, scale, false}, cu_seqlens);
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, library) {
  library.impl("fast_softmax", fast_softmax);
  library.impl("fast_softmax_grad", fast_softmax_grad);
  library.impl("varlen_softmax", varlen_softmax);
  library.impl("varlen_softmax_grad", varlen_softmax_grad);
}

}  // namespace ascend_ragged::npu
