#include "csrc/cpu/grouping/order.h"

#include <algorithm>
#include <numeric>

#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu {
namespace {

constexpr int64_t kGrainEdges = 65536;
// Every share reads all the ids, so more of them would gain little.
constexpr int64_t kMostShares = 8;

// Places the edges of the groups [low, high), each at its group's cursor.
template <typename Id>
void place(const Id* ids, int64_t edges, int64_t first_id, int64_t low, int64_t high,
           int64_t* cursors, int64_t* order) {
  constexpr int64_t kBlock = 512;
  for (int64_t first = 0; first < edges; first += kBlock) {
    // Without a branch: an edge of another share is overwritten by the next.
    int64_t own[kBlock], count = 0;
    for (int64_t edge = first; edge < std::min(first + kBlock, edges); ++edge) {
      own[count] = edge;
      count +=
          static_cast<uint64_t>(ids[edge] - first_id - low) < static_cast<uint64_t>(high - low);
    }
    for (int64_t i = 0; i < count; ++i) order[cursors[ids[own[i]] - first_id]++] = own[i];
  }
}

}  // namespace

GroupOrder::GroupOrder(Integers ids, int64_t edges, int64_t first_id, int64_t groups)
    : boundaries_(groups + 2), order_(edges) {
  // Counts stand two places on, so that placing the edges leaves each group's start at its own.
  int64_t* counts = boundaries_.data();
  int64_t *cursors = counts + 1, *order = order_.data();
  const int64_t shares =
      std::clamp<int64_t>(edges / kGrainEdges, 1, std::min(available_threads(), kMostShares));
  const auto sort = [&](const auto* id) {
    std::fill_n(counts, groups + 2, 0);
    for (int64_t edge = 0; edge < edges; ++edge) ++counts[id[edge] - first_id + 2];
    std::partial_sum(counts, counts + groups + 2, counts);
    if (shares == 1) {
      for (int64_t edge = 0; edge < edges; ++edge) order[cursors[id[edge] - first_id]++] = edge;
      return;
    }
    int64_t cuts[kMostShares + 1];
    for (int64_t share = 0; share <= shares; ++share) {
      cuts[share] =
          std::lower_bound(cursors, cursors + groups, share_start(edges, shares, share)) - cursors;
    }
    parallel_tasks(shares, [&](int64_t share) {
      place(id, edges, first_id, cuts[share], cuts[share + 1], cursors, order);
    });
  };
  with_type(ids, sort);
}

}  // namespace ascend_ragged::cpu
