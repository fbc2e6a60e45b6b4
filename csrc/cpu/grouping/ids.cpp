#include "csrc/cpu/grouping/ids.h"

#include <algorithm>
#include <mutex>

#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu {
namespace {

IntegerSummary summarise(Integers integers, int64_t count) {
  constexpr int64_t kGrain = 32768;
  IntegerSummary whole{INT64_MAX, INT64_MIN, true};
  if (count == 0) return whole;
  std::mutex mutex;
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    // Shares overlap by one, so that a fall between two is seen.
    const auto share = id_kernels().summarise(integers, std::max<int64_t>(begin - 1, 0), end);
    const std::lock_guard<std::mutex> lock(mutex);
    whole = {std::min(whole.least, share.least), std::max(whole.greatest, share.greatest),
             whole.sorted && share.sorted};
  });
  return whole;
}

}  // namespace

CheckedIds::CheckedIds(const Tensor& index, int64_t largest)
    : dense(contiguous(index)), ids(integers_of(dense)) {
  static_cast<IntegerSummary&>(*this) = summarise(ids, dense.numel());
  REQUIRE(least >= 0 && greatest <= largest);
}

CheckedIds checked_boundaries(const Tensor& ptr) {
  CheckedIds bounds(ptr, INT64_MAX);
  REQUIRE(bounds.sorted && bounds.least == 0);
  return bounds;
}

Scratch<int64_t> boundaries_of(Integers ids, int64_t rows, int64_t groups) {
  constexpr int64_t kWindow = 2048;
  Scratch<int64_t> memory(groups + 1);
  int64_t* const ptr = memory.data();
  std::fill(ptr, ptr + integer_at(ids, 0) + 1, 0);
  std::fill(ptr + integer_at(ids, rows - 1) + 1, ptr + groups + 1, rows);
  parallel_ranges(rows, kGrainElements, [&](int64_t begin, int64_t end) {
    int64_t changes[kWindow + 1];
    for (int64_t first = std::max<int64_t>(begin, 1); first < end; first += kWindow) {
      const int64_t count =
          id_kernels().find_changes(ids, first, std::min(first + kWindow, end), changes);
      for (int64_t i = 0; i < count; ++i) {
        const int64_t row = changes[i], group = integer_at(ids, row);
        ptr[group] = row;
        for (int64_t empty = integer_at(ids, row - 1) + 1; empty < group; ++empty) ptr[empty] = row;
      }
    }
  });
  return memory;
}

Scratch<int64_t> ids_of(Integers ptr, int64_t groups) {
  Scratch<int64_t> memory(integer_at(ptr, groups));
  int64_t* const ids = memory.data();
  parallel_ranges(integer_at(ptr, groups), kGrainElements, [&](int64_t row, int64_t end) {
    constexpr int64_t kAtOnce = 8;  // What runs past a group is overwritten by the next.
    int64_t group =
        partition_point(0, groups, [&](int64_t i) { return integer_at(ptr, i + 1) <= row; });
    for (; row < end; ++group) {
      const int64_t stop = std::min(integer_at(ptr, group + 1), end);
      for (; row < stop && row + kAtOnce <= end; row += kAtOnce)
        std::fill_n(ids + row, kAtOnce, group);
      for (; row < stop; ++row) ids[row] = group;
      row = stop;
    }
  });
  return memory;
}

}  // namespace ascend_ragged::cpu
