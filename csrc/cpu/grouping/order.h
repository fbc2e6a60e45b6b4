// A stable sort of edges by id, on all threads.
#pragma once

#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/simd/views.h"

namespace ascend_ragged::cpu {

class GroupOrder {
 public:
  // The ids lie in [first_id, first_id + groups).
  GroupOrder(Integers ids, int64_t edges, int64_t first_id, int64_t groups);

  // Group g holds the edges order()[boundaries()[g]] up to order()[boundaries()[g + 1]].
  const int64_t* boundaries() const { return boundaries_.data(); }
  const int64_t* order() const { return order_.data(); }

 private:
  Scratch<int64_t> boundaries_, order_;
};

}  // namespace ascend_ragged::cpu
