// The CPU kernels that pack token ids.
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/memory.h"
#include "csrc/cpu/tensors.h"
#include "csrc/cpu/threads.h"
#include "csrc/ops/packed.h"

namespace ascend_ragged::cpu {
namespace {

using ThreeTensors = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

constexpr int64_t kGrainIds = 32768;

template <typename Offset>
void pack_ids(const at::Tensor& ids, Integers lengths, int64_t* packed, Offset* before,
              Offset* shifts) {
  const int64_t rows = ids.size(0), width = ids.size(1);
  int64_t kept = 0;
  for (int64_t row = 0; row < rows; kept += integer_at(lengths, row++)) {
    before[row] = row * width - kept;
  }
  const int64_t row_stride = ids.stride(0), stride = ids.stride(1);
  with_integers(ids, [&](const auto* from) {
    parallel_ranges(rows, kGrainIds / (width + 2) + 1, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t length = integer_at(lengths, row), start = row * width - before[row];
        for (int64_t i = 0; i < length; ++i)
          packed[start + i] = from[row * row_stride + i * stride];
        std::fill_n(shifts + start, length, before[row]);
        // Each row also clears as much of the tail as it has padding.
        std::fill_n(packed + kept + before[row], width - length, 0);
        std::fill_n(shifts + kept + before[row], width - length, 0);
      }
    });
  });
}

ThreeTensors packed_ids(const at::Tensor& ids, const at::Tensor& dense_lengths,
                        const at::Tensor& like_offsets) {
  at::Tensor packed = allocate_output({1, ids.numel()}, at::kLong);
  at::Tensor before = allocate_output(like_offsets.sizes(), like_offsets.scalar_type());
  at::Tensor shifts = allocate_output({1, ids.numel()}, like_offsets.scalar_type());
  const auto pack = [&](auto offset) {
    using Offset = decltype(offset);
    pack_ids(ids, integers_of(dense_lengths), packed.mutable_data_ptr<int64_t>(),
             before.mutable_data_ptr<Offset>(), shifts.mutable_data_ptr<Offset>());
  };
  like_offsets.scalar_type() == at::kInt ? pack(int32_t{}) : pack(int64_t{});
  return {packed, before, shifts};
}

ThreeTensors unpad(const at::Tensor& ids, const at::Tensor& offsets, const at::Tensor& tokens,
                   const at::Tensor& lengths) {
  guard_unpad(ids, lengths, &offsets, &tokens);
  const at::Tensor dense_lengths = lengths.contiguous(), dense_offsets = offsets.contiguous();
  check_unpad_values(ids.size(1), dense_lengths, &dense_offsets, &tokens);
  return packed_ids(ids, dense_lengths, offsets);
}

ThreeTensors unpad_by_lengths(const at::Tensor& ids, const at::Tensor& lengths) {
  guard_unpad(ids, lengths, nullptr, nullptr);
  const at::Tensor dense_lengths = lengths.contiguous();
  check_unpad_values(ids.size(1), dense_lengths, nullptr, nullptr);
  return packed_ids(ids, dense_lengths, lengths);
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged, CPU, m) {
  m.impl("unpad", &unpad);
  m.impl("_unpad_by_lengths", &unpad_by_lengths);
}

}  // namespace ascend_ragged::cpu
