// Binary search in UB, for a whole vector of queries at once.
#pragma once

#include "vector.h"

namespace ascend_ragged {

// Sorted int32 values, `stride` bytes apart, from `first_byte` bytes into `buffer`.
struct SortedTable {
  Ub<int32_t> buffer;
  int32_t first_byte;
  int32_t stride;
  int32_t entries;
  bool descending;
};

// For each query, the bytes of the table that sort strictly before it.
__aicore__ inline void bytes_before(const Ub<int32_t>& bytes, const SortedTable& table,
                                    const Ub<int32_t>& queries, const Ub<int32_t>& spare,
                                    int32_t count) {
  vec::fill(bytes, 0, count);
  for (int32_t answers = table.entries + 1; answers > 1; answers -= answers / 2) {
    const int32_t jump = answers / 2 * table.stride;
    vec::gather(spare, table.buffer, bytes, table.first_byte + jump - table.stride, count);
    if (table.descending) {
      vec::sub(spare, queries, spare, count);
    } else {
      vec::sub(spare, spare, queries, count);
    }
    vec::shift_right(spare, spare, 31, count);
    vec::mul(spare, spare, -jump, count);
    vec::add(bytes, bytes, spare, count);
  }
}

}  // namespace ascend_ragged
