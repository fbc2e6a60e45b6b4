#include "csrc/cpu/grouping/renumber.h"

#include <algorithm>

namespace ascend_ragged::cpu {
namespace {

// Open addressing. A bucket holds the number of the first row with its id, which takes less room
// than the id.
template <typename Row, typename Id>
DenseIds renumber_as(const Id* ids, int64_t rows) {
  constexpr int64_t kLookAhead = 16;
  constexpr Row kEmpty = -1;
  // The emptier the table, the fewer mispredicted probes. This is what the scratch bound allows.
  const int64_t capacity =
      rows * (sizeof(Row) == 4 ? 6 : 3) / 2 + std::min<int64_t>(rows * 5, 1 << 17);
  const auto bucket_of = [capacity](uint64_t id) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    id *= kGoldenRatio;
    id = (id ^ id >> 32) * kGoldenRatio;
    return static_cast<int64_t>(static_cast<__uint128_t>(id) * static_cast<uint64_t>(capacity) >>
                                64);
  };

  c10::DataPtr memory = allocate_bytes(rows * sizeof(Row));
  Row* dense = static_cast<Row*>(memory.get());
  const Scratch<Row> table(capacity);
  Row* buckets = table.data();
  std::fill_n(buckets, capacity, kEmpty);
  Row groups = 0;
  for (int64_t row = 0; row < rows; ++row) {
    __builtin_prefetch(buckets + bucket_of(ids[std::min(row + kLookAhead, rows - 1)]));
    int64_t bucket = bucket_of(ids[row]);
    while (buckets[bucket] != kEmpty && ids[buckets[bucket]] != ids[row]) {
      if (++bucket == capacity) bucket = 0;
    }
    if (buckets[bucket] == kEmpty) {
      buckets[bucket] = static_cast<Row>(row);
      dense[row] = groups++;
    } else {
      dense[row] = dense[buckets[bucket]];
    }
  }
  return {std::move(memory), {dense, sizeof(Row) == 8}, groups};
}

}  // namespace

DenseIds renumber(Integers ids, int64_t rows) {
  return with_type(ids, [&](const auto* id) {
    return rows <= INT32_MAX ? renumber_as<int32_t>(id, rows) : renumber_as<int64_t>(id, rows);
  });
}

}  // namespace ascend_ragged::cpu
