// The sampling operators on an NPU.
#include "csrc/ops/sampling.h"

#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "aclrtlaunch_ragged_logits.h"
#include "aclrtlaunch_ragged_philox.h"
#include "aclrtlaunch_ragged_topp_sample.h"
#include "csrc/npu/launch.h"
#include "kernels/sampling/tiling.h"

namespace ascend_ragged::npu {
namespace {

using OptionalTensor = std::optional<at::Tensor>;

void* row_address(const at::Tensor& tensor, int64_t row) {
  if (!tensor.defined()) return nullptr;
  return static_cast<char*>(address(tensor)) + row * (tensor.nbytes() / tensor.size(0));
}

at::Tensor dense_floats(const OptionalTensor& values) {
  return values ? row_major(values->to(at::kFloat)) : at::Tensor();
}

// Filters, or with `uniform` samples.
at::Tensor run_logits(const char* op, const at::Tensor& logits, const at::Tensor* uniform,
                      const SamplingSettings& s) {
  guard_logits(op, logits, uniform, s);
  const FloatType type = float_type_of(op, {"logits", logits});
  const int64_t rows = logits.size(0), vocabulary = logits.size(1);
  TORCH_CHECK_VALUE(vocabulary <= sampling::kMaxVocabulary, op, ": logits has shape ",
                    logits.sizes(), ", expected V of at most 2^24 on an NPU");
  const c10::Device device = logits.device();
  const c10::DeviceGuard on_device(device);
  at::Tensor out = uniform ? at::empty({rows}, logits.options().dtype(at::kLong))
                           : empty_like(logits, logits.sizes());
  if (rows == 0) return out;

  const at::Tensor x = row_major(logits), u = uniform ? row_major(*uniform) : at::Tensor();
  const at::Tensor per_row[] = {dense_floats(s.row_temperature),
                                s.row_top_k ? row_major(*s.row_top_k) : at::Tensor(),
                                dense_floats(s.row_top_p), dense_floats(s.row_min_p)};
  int32_t given = 0;
  for (int32_t i = 0; i < 4; ++i) given |= per_row[i].defined() << i;
  const bool may_select =
      (given & 0b0111) || static_cast<float>(s.temperature) == 0 || s.top_k > 0 || s.top_p < 1;
  const bool greedy = (!s.row_temperature && static_cast<float>(s.temperature) == 0) ||
                      (!s.row_top_k && s.top_k == 1);

  const Chip chip = chip_of(device);
  const sampling::Tiling tiling = sampling::plan(chip, rows, vocabulary);
  const Workspace memory(device, {tiling.batch_rows * tiling.row_words * 4});
  for (int64_t first = 0; first < rows; first += tiling.batch_rows) {
    const int64_t batch = std::min(tiling.batch_rows, rows - first);
    const auto queue = [&](sampling::Phase phase, bool by_row) {
      const int64_t items = by_row ? batch : batch * tiling.slices;
      launch(op, device, sampling::cores_for(chip, phase, by_row, items), aclrtlaunch_ragged_logits,
             row_address(x, first), row_address(out, first), memory[0], row_address(u, first),
             row_address(per_row[0], first), row_address(per_row[1], first),
             row_address(per_row[2], first), row_address(per_row[3], first), batch, vocabulary,
             tiling.row_words, s.top_k, given, s.row_top_k ? s.row_top_k->element_size() : 0,
             tiling.slice_length, tiling.slices, s.temperature, s.top_p, s.min_p, type,
             uniform != nullptr, phase);
    };
    if (tiling.slices == 1) {
      queue(sampling::kWholeRow, true);
      continue;
    }
    queue(sampling::kExtent, false);
    if (may_select && !greedy) {
      queue(sampling::kHistogram, false);
      queue(sampling::kCollect, false);
      queue(sampling::kSelect, true);
    }
    if (may_select || uniform) queue(sampling::kTally, false);
    queue(sampling::kFinish, uniform != nullptr);
  }
  return out;
}

at::Tensor filter_logits(const at::Tensor& logits, double temperature, int64_t top_k, double top_p,
                         double min_p, const OptionalTensor& row_temperature,
                         const OptionalTensor& row_top_k, const OptionalTensor& row_top_p,
                         const OptionalTensor& row_min_p) {
  return run_logits(
      "filter_logits", logits, nullptr,
      {temperature, top_k, top_p, min_p, row_temperature, row_top_k, row_top_p, row_min_p});
}

at::Tensor sample(const at::Tensor& logits, const at::Tensor& uniform, double temperature,
                  int64_t top_k, double top_p, double min_p, const OptionalTensor& row_temperature,
                  const OptionalTensor& row_top_k, const OptionalTensor& row_top_p,
                  const OptionalTensor& row_min_p) {
  return run_logits(
      "sample", logits, &uniform,
      {temperature, top_k, top_p, min_p, row_temperature, row_top_k, row_top_p, row_min_p});
}

std::tuple<at::Tensor, at::Tensor> topp_sample(const at::Tensor& cum_probs, const at::Tensor& top_p,
                                               const at::Tensor& uniform) {
  const char* op = "topp_sample";
  guard_topp_sample(cum_probs, top_p, uniform);
  const FloatType type = float_type_of(op, {"cum_probs", cum_probs});
  const c10::Device device = cum_probs.device();
  const c10::DeviceGuard on_device(device);
  const int64_t rows = cum_probs.size(0);
  const auto ints = cum_probs.options().dtype(at::kInt);
  const at::Tensor index = at::empty({rows, 1}, ints), range = at::empty({rows}, ints);
  if (rows == 0) return {index, range};
  const at::Tensor sums = row_major(cum_probs), p = row_major(top_p), u = row_major(uniform);
  const auto batches = sampling::plan_row_batches(chip_of(device), rows);
  launch(op, device, batches.cores, aclrtlaunch_ragged_topp_sample, address(sums), address(p),
         address(u), address(index), address(range), rows, sums.size(1), p.size(0) > 1,
         batches.rows, type);
  return {index, range};
}

at::Tensor philox_uniform(const at::Tensor& seeds, const at::Tensor& offsets) {
  guard_philox_uniform(seeds, offsets);
  const c10::Device device = seeds.device();
  const c10::DeviceGuard on_device(device);
  at::Tensor uniform = at::empty(seeds.sizes(), seeds.options().dtype(at::kFloat));
  if (uniform.numel() == 0) return uniform;
  const at::Tensor keys = row_major(seeds), counters = row_major(offsets);
  const auto batches = sampling::plan_row_batches(chip_of(device), uniform.numel());
  launch("sample", device, batches.cores, aclrtlaunch_ragged_philox, address(keys),
         address(counters), address(uniform), uniform.numel(), batches.rows);
  return uniform;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, PrivateUse1, library) {
  library.impl("filter_logits", filter_logits);
  library.impl("_sample", sample);
  library.impl("_topp_sample", topp_sample);
  library.impl("_philox_uniform", philox_uniform);
}

}  // namespace ascend_ragged::npu
