// The CPU kernels that find the tokens an attention mask keeps.
#include <torch/library.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/padding.h"

namespace ascend_ragged::cpu::padding {
namespace {

using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;

constexpr int64_t kGrainTokens = 32768;

// An attention mask as a byte a token.
class Flags {
 public:
  explicit Flags(const Tensor& mask) : flags_(mask.to(at::kBool).contiguous()) {}
  Flags(const Tensor& mask, const OptionalTensor& unused)
      : Flags(unused ? mask.to(at::kBool).logical_or(unused->to(at::kBool)) : mask) {}

  const uint8_t* data() const { return static_cast<const uint8_t*>(flags_.const_data_ptr()); }

  // Counts each row into `lengths`, and returns their sum and their maximum.
  std::pair<int64_t, int64_t> count(int32_t* lengths) const {
    const int64_t rows = flags_.size(0), width = flags_.size(1);
    const uint8_t* flags = data();
    int32_t total = 0, longest = 0;
    for (int64_t row = 0; row < rows; ++row, flags += width) {
      int32_t length = 0;
      for (int64_t i = 0; i < width; ++i) length += flags[i] != 0;
      lengths[row] = length;
      total += length;
      longest = std::max(longest, length);
    }
    return {total, longest};
  }

 private:
  Tensor flags_;
};

Tensor mask_sizes(const Tensor& mask, const OptionalTensor& unused) {
  guards::masks(mask, unused);
  Tensor out = allocate_output({2}, at::kLong);
  int64_t* sizes = out.mutable_data_ptr<int64_t>();
  std::tie(sizes[0], sizes[1]) = Flags(mask, unused).count(Scratch<int32_t>(mask.size(0)).data());
  return out;
}

// Fills [to, end) with the positions of the flags that are set, from `at` on.
void list_kept(const uint8_t* flags, int64_t at, int64_t* to, int64_t* end) {
  if (to == end) return;
  while (flags[at] == 0) ++at;
  // Most masks keep one run of tokens.
  if (std::memchr(flags + at, 0, end - to) == nullptr) return std::iota(to, end, at);
  // Without a branch: a position that is not kept is overwritten by the next.
  for (; to < end; ++at) {
    *to = at;
    to += flags[at] != 0;
  }
}

ThreeTensors mask_layout(const Tensor& mask, const OptionalTensor& unused, int64_t total,
                         int64_t longest) {
  guards::masks(mask, unused, total, longest);
  const int64_t rows = mask.size(0);
  Tensor indices = allocate_output({total}, at::kLong);
  Tensor cu_seqlens = allocate_output({rows + 1}, at::kInt);
  Tensor used = allocate_output({rows}, at::kInt);
  int32_t* sums = cu_seqlens.mutable_data_ptr<int32_t>();
  int32_t* used_lengths = used.mutable_data_ptr<int32_t>();

  const Flags kept(mask, unused);
  const auto [found_total, found_longest] = kept.count(used_lengths);
  REQUIRE(total == found_total && longest >= found_longest);
  sums[0] = 0;
  for (int64_t row = 0; row < rows; ++row) sums[row + 1] = sums[row] + used_lengths[row];
  if (unused) Flags(mask).count(used_lengths);

  const uint8_t* flags = kept.data();
  int64_t* positions = indices.mutable_data_ptr<int64_t>();
  const int64_t width = mask.size(1);
  // Threads share the tokens evenly, as they will when they copy them.
  const auto row_from = [&](int64_t token) {
    return std::lower_bound(sums, sums + rows, token) - sums;
  };
  parallel_ranges(total, kGrainTokens, [&](int64_t begin, int64_t end) {
    for (int64_t row = row_from(begin), last = row_from(end); row < last; ++row) {
      list_kept(flags, row * width, positions + sums[row], positions + sums[row + 1]);
    }
  });
  return {indices, cu_seqlens, used};
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("_mask_sizes", &mask_sizes);
  m.impl("_mask_layout", &mask_layout);
}

}  // namespace ascend_ragged::cpu::padding
