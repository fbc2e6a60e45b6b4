// The CPU kernels that pack token ids.
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/padding.h"

namespace ascend_ragged::cpu::padding {
namespace {

using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;

constexpr int64_t kGrainIds = 32768;

template <typename Offset>
void pack_ids(const Tensor& ids, Integers lengths, int64_t* packed, Offset* before,
              Offset* shifts) {
  const int64_t rows = ids.size(0), width = ids.size(1);
  int64_t kept = 0;
  for (int64_t row = 0; row < rows; kept += integer_at(lengths, row++)) {
    before[row] = row * width - kept;
  }
  const int64_t row_stride = ids.stride(0), stride = ids.stride(1);
  with_type(integers_of(ids), [&](const auto* from) {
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

// `offsets` and `tokens` are given together or not at all.
ThreeTensors packed_ids(const Tensor& ids, const Tensor& lengths, const Tensor* offsets,
                        const Tensor* tokens) {
  guards::unpad(ids, lengths, offsets, tokens);
  const Tensor dense_lengths = lengths.contiguous(),
               like_offsets = (offsets ? *offsets : lengths).contiguous();
  const Integers length_of = integers_of(dense_lengths), offset_of = integers_of(like_offsets);
  int64_t kept = 0;
  for (int64_t row = 0, width = ids.size(1); row < ids.size(0); ++row) {
    const int64_t length = integer_at(length_of, row);
    REQUIRE(length >= 0 && length <= width);
    kept += length;
    REQUIRE(!offsets || integer_at(offset_of, row) == (row + 1) * width - kept);
  }
  REQUIRE(!tokens || integer_at(integers_of(*tokens), 0) == kept);

  Tensor packed = allocate_output({1, ids.numel()}, at::kLong);
  Tensor before = allocate_output(like_offsets.sizes(), like_offsets.scalar_type());
  Tensor shifts = allocate_output({1, ids.numel()}, like_offsets.scalar_type());
  const auto pack = [&](auto offset) {
    using Offset = decltype(offset);
    pack_ids(ids, length_of, packed.mutable_data_ptr<int64_t>(), before.mutable_data_ptr<Offset>(),
             shifts.mutable_data_ptr<Offset>());
  };
  like_offsets.scalar_type() == at::kInt ? pack(int32_t{}) : pack(int64_t{});
  return {packed, before, shifts};
}

ThreeTensors unpad(const Tensor& ids, const Tensor& offsets, const Tensor& tokens,
                   const Tensor& lengths) {
  return packed_ids(ids, lengths, &offsets, &tokens);
}

ThreeTensors unpad_by_lengths(const Tensor& ids, const Tensor& lengths) {
  return packed_ids(ids, lengths, nullptr, nullptr);
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("unpad", &unpad);
  m.impl("_unpad_by_lengths", &unpad_by_lengths);
}

}  // namespace ascend_ragged::cpu::padding
