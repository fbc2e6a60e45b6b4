#include "csrc/cpu/integers.h"

#include <algorithm>
#include <mutex>

#include "csrc/cpu/threads.h"

namespace ascend_ragged::cpu {

IntegerSummary summarise(Integers integers, int64_t count) {
  constexpr int64_t kGrain = 32768;
  IntegerSummary whole{INT64_MAX, INT64_MIN, true};
  std::mutex mutex;
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    // Shares overlap by one, so that a fall between two is seen.
    const auto share = graph_kernels().summarise(integers, std::max<int64_t>(begin - 1, 0), end);
    const std::lock_guard<std::mutex> lock(mutex);
    whole = {std::min(whole.least, share.least), std::max(whole.greatest, share.greatest),
             whole.sorted && share.sorted};
  });
  return whole;
}

}  // namespace ascend_ragged::cpu
