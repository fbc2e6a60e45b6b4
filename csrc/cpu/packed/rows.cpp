// The CPU kernels that pick rows out of a padded tensor, and put them back.
#include <torch/library.h>

#include <algorithm>

#include "csrc/cpu/integers.h"
#include "csrc/cpu/memory.h"
#include "csrc/cpu/simd/packed/kernels.h"
#include "csrc/cpu/tensors.h"
#include "csrc/cpu/threads.h"
#include "csrc/ops/graph.h"
#include "csrc/ops/packed.h"

namespace ascend_ragged::cpu {
namespace {

constexpr int64_t kGrainBytes = 256 << 10;

int64_t grain_rows(int64_t row_bytes) { return kGrainBytes / (row_bytes + 16) + 1; }

// Checked, dense and 64-bit.
class Indices {
 public:
  Indices(const char* op, const at::Tensor& indices, int64_t rows)
      : dense_(indices.to(at::kLong).contiguous()) {
    if (dense_.numel() == 0) return;
    const IntegerSummary summary = summarise(integers_of(dense_), dense_.numel());
    if (summary.least < 0 || summary.greatest >= rows)
      check_ids(op, {"indices", dense_}, {"batch * seqlen", rows});
    sorted_ = summary.sorted;
  }

  const int64_t* begin() const { return dense_.const_data_ptr<int64_t>(); }
  const int64_t* end() const { return begin() + dense_.numel(); }
  bool sorted() const { return sorted_; }

 private:
  at::Tensor dense_;
  bool sorted_ = true;
};

// Makes `rows` rows out of those of `source`. Calls share(begin, end, pick) once a thread, where
// pick(sources, first, count) fills `count` rows from `first` on.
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
    share(begin, end, [&](const int64_t* sources, int64_t first, int64_t count) {
      packed_kernels().pick_rows(from, stride, sources, count, row_bytes, to + first * row_bytes);
    });
  });
  return out;
}

at::Tensor gather_rows(const at::Tensor& padded, const at::Tensor& indices) {
  guard_gather_rows(padded, indices);
  const Indices sources("unpad_input", indices, padded.size(0));
  return picked_rows(padded, indices.numel(), [&](int64_t begin, int64_t end, auto pick) {
    pick(sources.begin() + begin, begin, end - begin);
  });
}

// Each thread inverts the indices for its own rows, and so writes each of them once. Sorted indices
// are inverted a window at a time, within the cache.
at::Tensor scatter_rows(const at::Tensor& tokens, const at::Tensor& indices, int64_t rows) {
  constexpr int64_t kWindow = 2048;
  guard_scatter_rows(tokens, indices, rows);
  const Indices targets("pad_input", indices, rows);
  const int64_t *const all = targets.begin(), *const all_end = targets.end();
  return picked_rows(tokens, rows, [&](int64_t begin, int64_t end, auto pick) {
    const int64_t window = targets.sorted() ? kWindow : end - begin;
    const Scratch<int64_t> scratch(window);
    int64_t* sources = scratch.data();
    const int64_t* next = targets.sorted() ? std::lower_bound(all, all_end, begin) : all;
    for (int64_t first = begin; first < end; first += window) {
      const int64_t stop = std::min(first + window, end);
      const int64_t* last = targets.sorted() ? std::lower_bound(next, all_end, stop) : all_end;
      std::fill_n(sources, stop - first, -1);
      for (; next < last; ++next) {
        if (*next >= first && *next < stop) sources[*next - first] = next - all;
      }
      pick(sources, first, stop - first);
    }
  });
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged, CPU, m) {
  m.impl("_gather_rows", &gather_rows);
  m.impl("_scatter_rows", &scatter_rows);
}

}  // namespace ascend_ragged::cpu
