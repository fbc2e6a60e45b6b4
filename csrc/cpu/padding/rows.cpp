// The CPU kernels that pick rows out of a padded tensor, and put them back.
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/grouping/ids.h"
#include "csrc/cpu/padding/simd/kernels.h"
#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/tensors.h"
#include "csrc/cpu/runtime/threads.h"
#include "csrc/guards/padding.h"

namespace ascend_ragged::cpu::padding {
namespace {

constexpr int64_t kGrainBytes = 256 << 10;

int64_t grain_rows(int64_t row_bytes) { return kGrainBytes / (row_bytes + 16) + 1; }

// Makes `rows` rows out of those of `source`. Calls share(begin, end, pick) once a thread, where
// pick(sources, first, count) fills `count` rows from `first` on.
template <typename Share>
Tensor picked_rows(const Tensor& source, int64_t rows, Share share) {
  Tensor out = allocate_output(with_rows(source, rows), source.scalar_type());
  if (out.numel() == 0) return out;
  const bool has_dense_rows = source.is_contiguous() || source.select(0, 0).is_contiguous();
  const Tensor dense = has_dense_rows ? source : source.contiguous();
  const auto* from = static_cast<const char*>(dense.const_data_ptr());
  auto* to = static_cast<char*>(out.mutable_data_ptr());
  const int64_t row_bytes = out.nbytes() / rows;
  // A lone row may have any stride, however large.
  const int64_t stride = dense.size(0) > 1 ? dense.stride(0) * dense.element_size() : row_bytes;
  parallel_ranges(rows, grain_rows(row_bytes), [&](int64_t begin, int64_t end) {
    share(begin, end, [&](const int64_t* sources, int64_t first, int64_t count) {
      kernels().pick_rows(from, stride, sources, count, row_bytes, to + first * row_bytes);
    });
  });
  return out;
}

Tensor gather_rows(const Tensor& padded, const Tensor& indices) {
  guards::gather_rows(padded, indices);
  const CheckedIds sources(indices.to(at::kLong), padded.size(0) - 1);
  return picked_rows(padded, indices.numel(), [&](int64_t begin, int64_t end, auto pick) {
    pick(sources.dense.const_data_ptr<int64_t>() + begin, begin, end - begin);
  });
}

// For each row the last token that goes there, or -1.
Scratch<int64_t> invert(const int64_t* targets, int64_t tokens, int64_t rows) {
  Scratch<int64_t> memory(rows);
  int64_t* const sources = memory.data();
  parallel_ranges(rows, kGrainElements, [=](int64_t begin, int64_t end) {
    std::fill(sources + begin, sources + end, -1);
  });
  parallel_ranges(tokens, kGrainElements, [=](int64_t begin, int64_t end) {
    for (int64_t token = begin; token < end; ++token)
      __atomic_store_n(sources + targets[token], token, __ATOMIC_RELAXED);
  });
  if (tokens <= kGrainElements || available_threads() == 1) return memory;
  // Where threads wrote to the same row, an earlier token may have won.
  parallel_ranges(tokens, kGrainElements, [=](int64_t begin, int64_t end) {
    for (int64_t token = begin; token < end; ++token) {
      int64_t* const source = sources + targets[token];
      for (int64_t seen; (seen = __atomic_load_n(source, __ATOMIC_RELAXED)) < token;) {
        __sync_val_compare_and_swap(source, seen, token);
      }
    }
  });
  return memory;
}

// The indices are inverted, so that each row is written once. Sorted ones are inverted a window at
// a time, within the cache.
Tensor scatter_rows(const Tensor& tokens, const Tensor& indices, int64_t rows) {
  constexpr int64_t kWindow = 2048;
  guards::scatter_rows(tokens, indices, rows);
  const CheckedIds targets(indices.to(at::kLong), rows - 1);
  const int64_t* const all = targets.dense.const_data_ptr<int64_t>();
  const int64_t* const all_end = all + indices.numel();
  if (!targets.sorted && tokens.numel() > 0) {
    const Scratch<int64_t> sources = invert(all, indices.numel(), rows);
    return picked_rows(tokens, rows, [&](int64_t begin, int64_t end, auto pick) {
      pick(sources.data() + begin, begin, end - begin);
    });
  }
  return picked_rows(tokens, rows, [&](int64_t begin, int64_t end, auto pick) {
    int64_t sources[kWindow];
    const int64_t* next = std::lower_bound(all, all_end, begin);
    for (int64_t first = begin; first < end; first += kWindow) {
      const int64_t stop = std::min(first + kWindow, end);
      std::fill_n(sources, stop - first, -1);
      for (; next < all_end && *next < stop; ++next) sources[*next - first] = next - all;
      pick(sources, first, stop - first);
    }
  });
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) {
  m.impl("_gather_rows", &gather_rows);
  m.impl("_scatter_rows", &scatter_rows);
}

}  // namespace ascend_ragged::cpu::padding
