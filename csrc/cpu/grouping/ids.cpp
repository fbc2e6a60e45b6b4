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
    : dense(index.contiguous()), ids(integers_of(dense)) {
  static_cast<IntegerSummary&>(*this) = summarise(ids, dense.numel());
  REQUIRE(least >= 0 && greatest <= largest);
}

CheckedIds checked_boundaries(const Tensor& ptr) {
  CheckedIds bounds(ptr, INT64_MAX);
  REQUIRE(bounds.sorted && bounds.least == 0);
  return bounds;
}

}  // namespace ascend_ragged::cpu
