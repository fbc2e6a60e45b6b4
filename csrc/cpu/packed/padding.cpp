// The CPU kernels that remove and restore padding.
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/memory.h"
#include "csrc/cpu/simd/packed/kernels.h"
#include "csrc/cpu/tensors.h"
#include "csrc/cpu/threads.h"
#include "csrc/ops/graph.h"
#include "csrc/ops/packed.h"

namespace ascend_ragged::cpu {
namespace {

using ThreeTensors = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

constexpr int64_t kGrainBytes = 256 << 10;

int64_t grain_rows(int64_t row_bytes) { return kGrainBytes / (row_bytes + 16) + 1; }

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
    parallel_ranges(rows, grain_rows(width * sizeof *packed), [&](int64_t begin, int64_t end) {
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

// An attention mask as a byte a token.
class Flags {
 public:
  explicit Flags(const at::Tensor& mask) : flags_(mask.to(at::kBool).contiguous()) {}
  Flags(const at::Tensor& mask, const std::optional<at::Tensor>& unused)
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
  at::Tensor flags_;
};

at::Tensor mask_sizes(const at::Tensor& mask, const std::optional<at::Tensor>& unused) {
  guard_mask_sizes(mask, unused);
  at::Tensor out = allocate_output({2}, at::kLong);
  int64_t* sizes = out.mutable_data_ptr<int64_t>();
  std::tie(sizes[0], sizes[1]) = Flags(mask, unused).count(Scratch<int32_t>(mask.size(0)).data());
  return out;
}

ThreeTensors mask_layout(const at::Tensor& mask, const std::optional<at::Tensor>& unused,
                         int64_t total, int64_t longest) {
  guard_mask_layout(mask, unused, total, longest);
  const int64_t rows = mask.size(0);
  at::Tensor indices = allocate_output({total}, at::kLong);
  at::Tensor cu_seqlens = allocate_output({rows + 1}, at::kInt);
  at::Tensor used = allocate_output({rows}, at::kInt);
  int32_t* sums = cu_seqlens.mutable_data_ptr<int32_t>();
  int32_t* used_lengths = used.mutable_data_ptr<int32_t>();

  const Flags kept(mask, unused);
  const auto [found_total, found_longest] = kept.count(used_lengths);
  check_mask_sizes(total, longest, found_total, found_longest);
  sums[0] = 0;
  for (int64_t row = 0; row < rows; ++row) sums[row + 1] = sums[row] + used_lengths[row];
  if (unused) Flags(mask).count(used_lengths);

  const uint8_t* flags = kept.data();
  int64_t* positions = indices.mutable_data_ptr<int64_t>();
  const int64_t width = mask.size(1);
  for (int64_t row = 0; row < rows; ++row) {
    // Without a branch: a position that is not kept is overwritten by the next.
    for (int64_t token = sums[row], at = row * width; token < sums[row + 1]; ++at) {
      positions[token] = at;
      token += flags[at] != 0;
    }
  }
  return {indices, cu_seqlens, used};
}

at::Tensor checked_indices(const char* op, const at::Tensor& indices, int64_t rows) {
  at::Tensor dense = indices.to(at::kLong).contiguous();
  const int64_t* values = dense.const_data_ptr<int64_t>();
  const auto is_bad = [rows](int64_t index) { return index < 0 || index >= rows; };
  if (std::any_of(values, values + dense.numel(), is_bad)) {
    check_ids(op, {"indices", dense}, {"batch * seqlen", rows});
  }
  return dense;
}

// Makes `rows` rows out of those of `source`. Calls share(begin, end, pick) once a thread, where
// pick(sources) fills the rows [begin, end).
template <typename Share>
at::Tensor picked_rows(const at::Tensor& source, int64_t rows, Share share) {
  at::DimVector sizes(source.sizes());
  sizes[0] = rows;
  at::Tensor out = allocate_output(sizes, source.scalar_type());
  if (out.numel() == 0) return out;
  const bool has_dense_rows = source.is_contiguous() || source.select(0, 0).is_contiguous();
  const at::Tensor dense = has_dense_rows ? source : source.contiguous();
  const auto* from = static_cast<const char*>(dense.const_data_ptr());
  auto* to = static_cast<char*>(out.mutable_data_ptr());
  const int64_t row_bytes = out.nbytes() / rows;
  // A lone row may have any stride, however large.
  const int64_t stride = dense.size(0) > 1 ? dense.stride(0) * dense.element_size() : row_bytes;
  parallel_ranges(rows, grain_rows(row_bytes), [&](int64_t begin, int64_t end) {
    share(begin, end, [&](const int64_t* sources) {
      packed_kernels().pick_rows(from, stride, sources, end - begin, row_bytes,
                                 to + begin * row_bytes);
    });
  });
  return out;
}

at::Tensor gather_rows(const at::Tensor& padded, const at::Tensor& indices) {
  guard_gather_rows(padded, indices);
  const at::Tensor dense_indices = checked_indices("unpad_input", indices, padded.size(0));
  const int64_t* sources = dense_indices.const_data_ptr<int64_t>();
  return picked_rows(padded, indices.numel(),
                     [&](int64_t begin, int64_t, auto pick) { pick(sources + begin); });
}

// Each thread inverts the indices for its own rows, and so writes each of them once.
at::Tensor scatter_rows(const at::Tensor& tokens, const at::Tensor& indices, int64_t rows) {
  guard_scatter_rows(tokens, indices, rows);
  const at::Tensor dense_indices = checked_indices("pad_input", indices, rows);
  const int64_t* targets = dense_indices.const_data_ptr<int64_t>();
  const int64_t count = indices.numel();
  return picked_rows(tokens, rows, [&](int64_t begin, int64_t end, auto pick) {
    const Scratch<int64_t> scratch(end - begin);
    int64_t* sources = scratch.data();
    std::fill_n(sources, end - begin, -1);
    for (int64_t token = 0; token < count; ++token) {
      if (targets[token] >= begin && targets[token] < end) sources[targets[token] - begin] = token;
    }
    pick(sources);
  });
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged, CPU, m) {
  m.impl("unpad", &unpad);
  m.impl("_unpad_by_lengths", &unpad_by_lengths);
  m.impl("_mask_sizes", &mask_sizes);
  m.impl("_mask_layout", &mask_layout);
  m.impl("_gather_rows", &gather_rows);
  m.impl("_scatter_rows", &scatter_rows);
}

}  // namespace ascend_ragged::cpu
