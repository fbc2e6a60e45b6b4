#include "csrc/cpu/grouping/renumber.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu {
namespace {

constexpr int kBlockBits = 12;  // Threads take rows in blocks.

// Open addressing, shared by the threads. A bucket holds the number of the row that first came with
// its id, the group's leader, which takes less room than the id.
template <typename Row, typename Id>
class Leaders {
 public:
  // The emptier the table, the fewer mispredicted probes. This is what the scratch bound allows.
  Leaders(const Id* ids, int64_t rows)
      : ids_(ids),
        capacity_(rows * (sizeof(Row) == 4 ? 6 : 3) / 2 + std::min<int64_t>(rows * 5, 1 << 17)),
        buckets_(capacity_) {
    parallel_ranges(capacity_, 4 * kGrainElements, [&](int64_t begin, int64_t end) {
      std::fill(buckets_.data() + begin, buckets_.data() + end, kEmpty);
    });
  }

  void prefetch(int64_t row) const { __builtin_prefetch(buckets_.data() + bucket_of(row), 1); }

  template <bool shared>
  Row of(Row row) const {
    for (int64_t at = bucket_of(row);; at = at + 1 == capacity_ ? 0 : at + 1) {
      Row* const bucket = buckets_.data() + at;
      Row leader = __atomic_load_n(bucket, __ATOMIC_RELAXED);
      if (leader == kEmpty) {
        if (!shared) return *bucket = row;
        if ((leader = __sync_val_compare_and_swap(bucket, kEmpty, row)) == kEmpty) return row;
      }
      if (ids_[leader] == ids_[row]) return leader;
    }
  }

 private:
  static constexpr Row kEmpty = -1;

  int64_t bucket_of(int64_t row) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    uint64_t hash = ids_[row] * kGoldenRatio;
    hash = (hash ^ hash >> 32) * kGoldenRatio;
    return static_cast<__uint128_t>(hash) * static_cast<uint64_t>(capacity_) >> 64;
  }

  const Id* const ids_;
  const int64_t capacity_;
  const Scratch<Row> buckets_;
};

template <typename Row, typename Id>
DenseIds renumber_as(const Id* ids, int64_t rows) {
  constexpr int64_t kLookAhead = 16,
                    kSharedBlocks = 32;  // A smaller table is best kept to one cache.
  const int64_t blocks = ((rows - 1) >> kBlockBits) + 1;
  const bool shared = blocks > kSharedBlocks && available_threads() > 1;
  const auto for_blocks = [&](auto body) {
    parallel_ranges(blocks, shared ? 1 : blocks, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        body(block, block << kBlockBits, std::min((block + 1) << kBlockBits, rows));
      }
    });
  };

  // A leader gets its number among its block's leaders, and any other row the complement of its
  // own.
  const Scratch<Row> links(rows);
  Row* const link = links.data();
  std::vector<Row> leaders_before(blocks);
  {
    const Leaders<Row, Id> leaders(ids, rows);
    for_blocks([&](int64_t block, int64_t begin, int64_t end) {
      Row count = 0;
      for (Row row = begin; row < end; ++row) {
        leaders.prefetch(std::min(row + kLookAhead, rows - 1));
        const Row leader =
            shared ? leaders.template of<true>(row) : leaders.template of<false>(row);
        link[row] = leader == row ? count++ : ~leader;
      }
      leaders_before[block] = count;
    });
  }
  Row groups = 0;
  for (Row& count : leaders_before) groups += std::exchange(count, groups);

  c10::DataPtr memory = allocate_bytes(rows * sizeof(Row));
  Row* const dense = static_cast<Row*>(memory.get());
  for_blocks([&](int64_t, int64_t begin, int64_t end) {
    for (Row row = begin; row < end; ++row) {
      const Row leader = link[row] < 0 ? ~link[row] : row;
      dense[row] = leaders_before[leader >> kBlockBits] + link[leader];
    }
  });
  return {std::move(memory), {dense, sizeof(Row) == 8}, groups};
}

}  // namespace

DenseIds renumber(Integers ids, int64_t rows) {
  return with_type(ids, [&](const auto* id) {
    return rows <= INT32_MAX ? renumber_as<int32_t>(id, rows) : renumber_as<int64_t>(id, rows);
  });
}

}  // namespace ascend_ragged::cpu
