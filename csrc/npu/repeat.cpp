// repeat and its gradient on an NPU.
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <algorithm>

#include "aclrtlaunch_ragged_repeat.h"
#include "aclrtlaunch_ragged_sum_copies.h"
#include "csrc/npu/launch.h"
#include "csrc/ops/packed.h"
#include "kernels/repeat/tiling.h"

namespace ascend_ragged::npu {
namespace {

// The repeated tensor is [copies, size] for one level after another.
struct Level {
  int64_t copies, size;
};
using Levels = c10::SmallVector<Level, 8>;

// As few levels as describe the same memory. An element counts as `parts` items.
Levels merged_levels(at::IntArrayRef shape, at::IntArrayRef multiples, int64_t parts) {
  Levels levels = {{1, 1}};
  const size_t added = multiples.size() - shape.size();
  for (size_t i = 0; i < multiples.size(); ++i) {
    if (multiples[i] > 1 && levels.back().size > 1) levels.push_back({1, 1});
    levels.back().copies *= multiples[i];
    if (i >= added) levels.back().size *= shape[i - added];
  }
  levels.back().size *= parts;
  return levels;
}

at::Tensor repeat(const at::Tensor& x, at::IntArrayRef multiples) {
  using repeating::kAxes;
  const at::DimVector shape = guard_repeat(x, multiples);
  const c10::Device device = x.device();
  const c10::DeviceGuard on_device(device);
  at::Tensor out = empty_like(x, shape);
  if (out.numel() == 0) return out;

  const Chip chip = chip_of(device);
  Levels levels = merged_levels(x.sizes(), multiples, x.element_size());
  at::Tensor from = row_major(x);
  // Each launch takes the innermost levels, which the next then sees as one run.
  while (true) {
    int64_t extents[kAxes];
    std::fill_n(extents, kAxes, 1);
    int64_t run = 1;
    for (int32_t axis = kAxes - 1; axis > 0 && !levels.empty(); axis -= 2) {
      const Level level = levels.pop_back_val();
      extents[axis - 1] = level.copies;
      extents[axis] = level.size;
      run *= level.copies * level.size;
    }
    bool last = true;
    for (const Level& level : levels) {
      extents[0] *= level.size;
      last &= level.copies == 1;
    }
    const at::Tensor to = last ? out : empty_like(x, {extents[0] * run / x.element_size()});
    const repeating::CopyTiling tiling = repeating::plan_copies(chip, extents);
    launch("repeat", device, tiling.cores, aclrtlaunch_ragged_repeat, address(from), address(to),
           extents[0], extents[1], extents[2], extents[3], extents[4], extents[5], extents[6],
           extents[7], extents[8], tiling.cut, tiling.step, tiling.unit);
    if (last) return out;
    levels.back().size *= run;
    from = to;
  }
}

FloatType part_type_of(const char* op, const at::Tensor& copies) {
  const at::ScalarType type = c10::toRealValueType(copies.scalar_type());
  TORCH_CHECK_TYPE(type == at::kFloat || type == at::kHalf || type == at::kBFloat16, op,
                   ": copies has dtype ", type_name(copies),
                   ", expected float32, float16, bfloat16 or complex64 on an NPU");
  if (type == at::kFloat) return FloatType::kFloat32;
  return type == at::kHalf ? FloatType::kFloat16 : FloatType::kBFloat16;
}

// One launch of the sum: over `level`, and over the outer level `planes` too unless that is null.
struct Pass {
  repeating::SumShape shape;
  Level* level;
  Level* planes;
};

// The pass over `count` elements that sums the most copies, and so leaves the least for later.
Pass best_pass(const Chip& chip, Levels& levels, int64_t count) {
  Pass best{};
  const auto consider = [&](const Pass& pass) {
    if (pass.shape.planes * pass.shape.copies > best.shape.planes * best.shape.copies) best = pass;
  };
  int64_t slabs = 1;
  for (Level& level : levels) {
    const int64_t columns = count / slabs / level.copies;
    consider({{1, 1, slabs, level.copies, columns}, &level, nullptr});
    int64_t stacks = 1;
    for (Level* outer = levels.begin(); outer != &level; ++outer) {
      const int64_t planes = outer->copies;
      if (repeating::suits_planes(chip, stacks, planes, count / stacks / planes)) {
        consider({{stacks, planes, slabs / stacks / planes, level.copies, columns}, &level, outer});
      }
      stacks *= planes * outer->size;
    }
    slabs *= level.copies * level.size;
  }
  return best;
}

at::Tensor sum_repeats(const at::Tensor& copies, at::IntArrayRef shape, at::IntArrayRef multiples) {
  const char* op = "_sum_repeats";
  guard_sum_repeats(copies, shape, multiples);
  const FloatType type = part_type_of(op, copies);
  const c10::Device device = copies.device();
  const c10::DeviceGuard on_device(device);
  at::Tensor out = empty_like(copies, shape);
  if (out.numel() == 0) return out;
  if (copies.numel() == 0) return out.zero_();
  if (copies.numel() == out.numel()) return out.copy_(copies.reshape(shape));

  const Chip chip = chip_of(device);
  const int64_t parts = copies.is_complex() ? 2 : 1;
  Levels levels = merged_levels(shape, multiples, parts);
  const at::Tensor dense = row_major(copies);
  std::optional<Workspace> partial_sums;
  for (int64_t count = copies.numel() * parts; count > out.numel() * parts;) {
    const auto [pass, level, planes] = best_pass(chip, levels, count);
    if (planes) planes->copies = 1;
    const repeating::SumTiling tiling = repeating::plan_sum(chip, pass);
    level->copies = planning::ceil_div(pass.copies, tiling.tile_copies);
    count = pass.stacks * pass.slabs * level->copies * pass.columns;

    std::optional<Workspace> next;
    if (count > out.numel() * parts) next = Workspace(device, {count * 4});
    launch(op, device, tiling.cores, aclrtlaunch_ragged_sum_copies,
           partial_sums ? (*partial_sums)[0] : address(dense), next ? (*next)[0] : address(out),
           pass.stacks, pass.planes, pass.slabs, pass.copies, pass.columns, tiling.tile_slabs,
           tiling.tile_copies, tiling.tile_columns, tiling.pitch,
           partial_sums ? FloatType::kFloat32 : type, next ? FloatType::kFloat32 : type);
    partial_sums = std::move(next);
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, library) {
  library.impl("repeat", repeat);
  library.impl("_sum_repeats", sum_repeats);
}

}  // namespace ascend_ragged::npu
