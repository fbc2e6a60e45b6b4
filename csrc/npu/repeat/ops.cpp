// repeat and its gradient on an NPU.
#include <algorithm>

#include "aclrtlaunch_ragged_repeat.h"
#include "aclrtlaunch_ragged_sum_copies.h"
#include "csrc/guards/repeat.h"
#include "csrc/npu/runtime/launch.h"
#include "kernels/repeat/tiling.h"

namespace ascend_ragged::repeat {
namespace {

Tensor repeat(const Tensor& x, at::IntArrayRef multiples) {
  npu::Call call("repeat", x);
  const Tensor out = call.empty(guards::repeat(x, x.sizes(), multiples), x.scalar_type());
  if (out.numel() == 0) return out;

  Axes axes = merged_axes(x.sizes(), multiples, x.element_size());
  // Each launch takes the four innermost axes, which the next then sees as one run.
  for (void* from = call.dense(x);;) {
    int64_t run = 1, outer = 1;
    const auto take = [&](int64_t& copies, int64_t& size) {
      const Axis axis = axes.empty() ? Axis{1, 1} : axes.pop_back_val();
      copies = axis.copies;
      size = axis.size;
      run *= copies * size;
    };
    CopyLaunch args{.x = from};
    take(args.copies4, args.run_bytes);
    take(args.copies3, args.size3);
    take(args.copies2, args.size2);
    take(args.copies1, args.size1);
    for (const Axis& axis : axes) outer *= axis.size;
    const bool last = std::all_of(axes.begin(), axes.end(), [](Axis a) { return a.copies == 1; });
    args.size0 = outer;
    args.out = from = last ? npu::address(out) : call.workspace(outer * run);
    const int64_t cores = plan(call.chip(), args);
    call.launch(aclrtlaunch_ragged_repeat, cores, args);
    if (last) return out;
    axes.back().size *= run;
  }
}

// One launch of the sum: over `axis`, and over the outer axis `planes` too unless that is null.
struct Pass {
  SumLaunch args;
  Axis* axis;
  Axis* planes;
};

// The pass over `count` elements that sums the most copies, and so leaves the least for later.
Pass best_pass(const Chip& chip, Axes& axes, int64_t count) {
  Pass best{};
  int64_t slabs = 1;
  for (Axis& axis : axes) {
    const auto consider = [&](int64_t stacks, int64_t planes, Axis* outer) {
      if (planes * axis.copies <= best.args.planes * best.args.copies) return;
      best = {{.stacks = stacks,
               .planes = planes,
               .slabs = slabs / stacks / planes,
               .copies = axis.copies,
               .columns = count / slabs / axis.copies},
              &axis,
              outer};
    };
    consider(1, 1, nullptr);
    int64_t stacks = 1;
    for (Axis* outer = axes.begin(); outer != &axis; ++outer) {
      const int64_t planes = outer->copies;
      if (suits_planes(chip, stacks, planes, count / stacks / planes))
        consider(stacks, planes, outer);
      stacks *= planes * outer->size;
    }
    slabs *= axis.copies * axis.size;
  }
  return best;
}

Tensor sum_repeats(const Tensor& copies, at::IntArrayRef shape, at::IntArrayRef multiples) {
  guards::sum_repeats(copies, shape, multiples);
  const FloatType type = npu::float_type(c10::toRealValueType(copies.scalar_type()));
  npu::Call call("_sum_repeats", copies);
  const Tensor out = call.empty(shape, copies.scalar_type());
  if (out.numel() == 0) return out;
  if (copies.numel() == 0) return out.zero_();
  if (copies.numel() == out.numel()) return out.copy_(copies.reshape(shape));

  const int64_t parts = copies.is_complex() ? 2 : 1;
  Axes axes = merged_axes(shape, multiples, parts);
  SumLaunch previous{.out = call.dense(copies), .out_type = type};
  for (int64_t count = copies.numel() * parts; count > out.numel() * parts;) {
    auto [args, axis, planes] = best_pass(call.chip(), axes, count);
    args.in = previous.out;
    args.in_type = previous.out_type;
    const int64_t cores = plan(call.chip(), args);
    if (planes) planes->copies = 1;
    axis->copies = ceil_div(args.copies, args.tile_copies);
    count = args.stacks * args.slabs * axis->copies * args.columns;
    const bool last = count == out.numel() * parts;
    args.out = last ? npu::address(out) : call.workspace(4 * count);
    args.out_type = last ? type : FloatType::kFloat32;
    call.launch(aclrtlaunch_ragged_sum_copies, cores, args);
    previous = args;
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, m) {
  m.impl("repeat", repeat);
  m.impl("_sum_repeats", sum_repeats);
}

}  // namespace ascend_ragged::repeat
