#include "csrc/cpu/graph/group_order.h"

#include <algorithm>
#include <numeric>

namespace ascend_ragged::cpu {

GroupOrder::GroupOrder(Integers ids, int64_t edges, int64_t first_id, int64_t groups)
    : boundaries_(groups + 2), order_(edges) {
  // Counts stand two places on, so that placing the edges leaves each group's start at its own.
  int64_t* counts = boundaries_.data();
  int64_t* order = order_.data();
  const auto sort = [&](const auto* id) {
    std::fill_n(counts, groups + 2, 0);
    for (int64_t edge = 0; edge < edges; ++edge) ++counts[id[edge] - first_id + 2];
    std::partial_sum(counts, counts + groups + 2, counts);
    for (int64_t edge = 0; edge < edges; ++edge) order[counts[id[edge] - first_id + 1]++] = edge;
  };
  ids.is_64_bit ? sort(static_cast<const int64_t*>(ids.data))
                : sort(static_cast<const int32_t*>(ids.data));
}

}  // namespace ascend_ragged::cpu
