#include "csrc/cpu/grouping/order.h"

#include <ATen/ceil_div.h>
#include <c10/util/llvmMathExtras.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu {
namespace {

constexpr int64_t kGrainEdges = 16384;
constexpr int64_t kMostCursors = 1 << 16;  // Of all the threads, in a sort of one pass.
constexpr int kBucketBits = 9;

int64_t shares_for(int64_t count, int64_t digits) {
  return std::clamp<int64_t>(count / std::max(kGrainEdges, 2 * digits), 1, available_threads());
}

// A stable counting sort. Puts item_of(i), for each i below `count`, into `order` from `first` on,
// by digit_of(i). Notes in `starts` where each digit begins.
template <typename DigitOf, typename ItemOf>
void distribute(int64_t count, int64_t digits, DigitOf digit_of, ItemOf item_of, int64_t* order,
                int64_t first, int64_t* starts) {
  const int64_t shares = shares_for(count, digits), pitch = at::round_up<int64_t>(digits, 16);
  const Scratch<int64_t> memory(shares * pitch);
  const auto for_shares = [&](auto body) {
    parallel_tasks(shares, [&](int64_t share) {
      body(memory.data() + share * pitch, share_start(count, shares, share),
           share_start(count, shares, share + 1));
    });
  };
  for_shares([=](int64_t* counts, int64_t begin, int64_t end) {
    const auto digit = digit_of;  // A copy cannot be what the stores overwrite.
    std::fill_n(counts, digits, 0);
    for (int64_t i = begin; i < end; ++i) ++counts[digit(i)];
  });
  for (int64_t digit = 0; digit < digits; ++digit) {
    starts[digit] = first;
    for (int64_t share = 0; share < shares; ++share) {
      first += std::exchange(memory.data()[share * pitch + digit], first);
    }
  }
  for_shares([=](int64_t* cursors, int64_t begin, int64_t end) {
    const auto digit = digit_of;
    const auto item = item_of;
    for (int64_t i = begin; i < end; ++i) order[cursors[digit(i)]++] = item(i);
  });
}

// First into buckets by the ids' high bits, then each bucket by the low bits, within the cache. In
// between, an edge's number carries those low bits below its own.
template <typename GroupOf>
void sort_in_two_passes(int64_t edges, int64_t groups, GroupOf group_of, int64_t* order,
                        int64_t* boundaries) {
  using c10::llvm::Log2_64_Ceil;
  const int shift =
      std::clamp<int>(Log2_64_Ceil(groups) - kBucketBits, 0, 62 - Log2_64_Ceil(edges + 1));
  const int64_t low_bits = (int64_t{1} << shift) - 1, buckets = ((groups - 1) >> shift) + 1;
  std::vector<int64_t> starts(buckets + 1, edges);
  distribute(
      edges, buckets, [=](int64_t edge) { return group_of(edge) >> shift; },
      [=](int64_t edge) { return edge << shift | (group_of(edge) & low_bits); }, order, 0,
      starts.data());

  const auto size_of = [&](int64_t bucket) { return starts[bucket + 1] - starts[bucket]; };
  const auto sort_bucket = [&](int64_t bucket) {
    const int64_t first = starts[bucket], first_group = bucket << shift;
    const Scratch<int64_t> copy(size_of(bucket));
    int64_t* const items = copy.data();
    parallel_ranges(size_of(bucket), kGrainEdges, [&](int64_t begin, int64_t end) {
      std::copy(order + first + begin, order + first + end, items + begin);
    });
    distribute(
        size_of(bucket), std::min(low_bits + 1, groups - first_group),
        [=](int64_t i) { return items[i] & low_bits; },
        [=](int64_t i) { return items[i] >> shift; }, order, first, boundaries + first_group);
  };
  // A bucket that would hold up its thread waits, and is then shared by all.
  const int64_t most = std::max(edges / available_threads() / 2, 2 * kGrainEdges);
  parallel_tasks(buckets, [&](int64_t bucket) {
    if (size_of(bucket) <= most) sort_bucket(bucket);
  });
  for (int64_t bucket = 0; bucket < buckets; ++bucket) {
    if (size_of(bucket) > most) sort_bucket(bucket);
  }
}

}  // namespace

GroupOrder::GroupOrder(Integers ids, int64_t edges, int64_t first_id, int64_t groups)
    : boundaries_(groups + 1), order_(edges) {
  boundaries_.data()[groups] = edges;
  with_type(ids, [&](const auto* id) {
    const auto group_of = [=](int64_t edge) -> int64_t { return id[edge] - first_id; };
    if (groups * shares_for(edges, 0) > kMostCursors) {
      return sort_in_two_passes(edges, groups, group_of, order_.data(), boundaries_.data());
    }
    distribute(
        edges, groups, group_of, [](int64_t edge) { return edge; }, order_.data(), 0,
        boundaries_.data());
  });
}

}  // namespace ascend_ragged::cpu
