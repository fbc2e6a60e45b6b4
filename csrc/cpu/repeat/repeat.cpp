// The CPU kernel of repeat. Each thread fills one stretch of the result's bytes, and reads back
// only what it wrote itself.
#include "csrc/guards/repeat.h"

#include <torch/library.h>

#include <algorithm>
#include <cstring>

#include "csrc/cpu/repeat/simd/kernels.h"
#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu::repeat {
namespace {

constexpr int64_t kGrainBytes = 256 << 10;
// Copies double until they reach this size, which the L1 cache still holds.
constexpr int64_t kSeedBytes = 8 << 10;
// A large copy made of long runs is built afresh from the input, which is likelier to be cached.
constexpr int64_t kLongPeriodBytes = 64 << 10;
constexpr int64_t kLongRunBytes = 256;

// Cuts [begin, end) at the multiples of `step`. Calls part(piece, begin, end), with bounds inside
// the piece, for those that are incomplete, and whole(first piece, count) for the rest.
template <typename Part, typename Whole>
void split(int64_t begin, int64_t end, int64_t step, Part part, Whole whole) {
  int64_t first = begin / step;
  const int64_t last = end / step;
  if (first == last) return part(first, begin % step, end % step);
  if (begin % step != 0) part(first++, begin % step, step);
  if (first < last) whole(first, last - first);
  if (end % step != 0) part(last, 0, end % step);
}

// Extends the first `period` bytes to `total`.
void replicate(char* bytes, int64_t period, int64_t total) {
  for (int64_t done = period; done < total;) {
    const int64_t count = std::min(period, total - done);
    std::memcpy(bytes + done, bytes, count);
    done += count;
    if (period < kSeedBytes) period = done;
  }
}

// Both fill the bytes [begin, end): of every copy along an axis, or of a single one.
class Filler {
 public:
  explicit Filler(const Axis* innermost) : innermost_(innermost) {}

  void fill_copies(const Axis* axis, const char* from, char* to, int64_t begin, int64_t end) const {
    const int64_t period = axis->size * axis->out_step;
    split(
        begin, end, period,
        [&](int64_t copy, int64_t low, int64_t high) {
          fill_copy(axis, from, to + copy * period, low, high);
        },
        [&](int64_t copy, int64_t count) {
          const bool afresh = period > kLongPeriodBytes && innermost_->size >= kLongRunBytes;
          for (int64_t i = copy; i < copy + (afresh ? count : 1); ++i) {
            fill_copy(axis, from, to + i * period, 0, period);
          }
          if (!afresh) replicate(to + copy * period, period, count * period);
        });
  }

 private:
  void fill_copy(const Axis* axis, const char* from, char* to, int64_t begin, int64_t end) const {
    if (axis == innermost_) {
      std::memcpy(to + begin, from + begin, end - begin);
      return;
    }
    const auto part = [&](int64_t item, int64_t low, int64_t high) {
      fill_copies(axis + 1, from + item * axis->source_step, to + item * axis->out_step, low, high);
    };
    split(begin, end, axis->out_step, part, [&](int64_t first, int64_t count) {
      const int64_t run = innermost_->size;
      if (axis + 1 == innermost_ && (run >= kLongRunBytes ? run : axis->out_step) <= kSeedBytes) {
        return repeat_runs_(from + first * axis->source_step, to + first * axis->out_step, count,
                            innermost_->size, innermost_->copies);
      }
      for (int64_t item = first; item < first + count; ++item) part(item, 0, axis->out_step);
    });
  }

  const Axis* const innermost_;
  const decltype(Kernels::repeat_runs) repeat_runs_ = kernels().repeat_runs;
};

Tensor repeat(const Tensor& x, at::IntArrayRef multiples) {
  Tensor out = allocate_output(guards::repeat(x, x.sizes(), multiples), x.scalar_type());
  if (out.numel() == 0) return out;
  const Tensor dense = x.contiguous();
  const auto* from = static_cast<const char*>(dense.const_data_ptr());
  auto* to = static_cast<char*>(out.mutable_data_ptr());
  const auto axes = merged_axes(x.sizes(), multiples, x.element_size());
  const Filler filler(&axes.back());
  parallel_ranges(out.nbytes(), kGrainBytes, [&](int64_t begin, int64_t end) {
    filler.fill_copies(axes.data(), from, to, begin, end);
  });
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(ascend_ragged_native, CPU, m) { m.impl("repeat", &repeat); }

}  // namespace ascend_ragged::cpu::repeat
