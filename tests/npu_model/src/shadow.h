// Remembers which instructions last touched each byte of a memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "pages.h"

namespace npu_model {

constexpr int64_t kBlock = 32;

// Names an instruction within a launch: 4 * (its number in issue order) + (its pipe). 0 is none.
using Stamp = uint32_t;

struct Cell {
  Stamp write;
  Stamp reads[4];  // The latest on each pipe since that write.
};

// One cell a block, split into words or bytes only where an access covers part of the block.
class Shadow {
 public:
  bool empty() const { return blocks_.empty(); }
  void reset(int64_t bytes) {
    *this = {};
    blocks_ = large_vector<Block>((bytes + kBlock - 1) / kBlock);
  }

  // Calls `visitor(cell, byte)` over the range. kOverwrites promises to leave all cells equal.
  template <bool kOverwrites, typename Visitor>
  [[gnu::always_inline]] void visit(int64_t begin, int64_t end, Visitor visitor) {
    // Nearly all accesses are to whole blocks that were never split.
    if (begin % kBlock == 0) {
      Block* block = blocks_.data() + begin / kBlock;
      for (; begin + kBlock <= end && block->split == kWhole; begin += kBlock, ++block)
        visitor(block->cell, begin);
    }
    if (begin < end) visit_any<kOverwrites>(begin, end, visitor);
  }

 private:
  enum Split : uint32_t { kWhole, kWords, kBytes };
  static constexpr int kShift[] = {5, 2, 0};
  struct alignas(32) Block {
    Cell cell;
    uint32_t first;  // In the pool, when split.
    Split split;
  };

  template <bool kOverwrites, typename Visitor>
  [[gnu::noinline]] void visit_any(int64_t begin, int64_t end, Visitor visitor) {
    while (begin < end) {
      Block& block = blocks_[begin / kBlock];
      const int64_t base = begin & -kBlock, stop = std::min(end, base + kBlock);
      const bool whole = stop - begin == kBlock;
      if (whole && block.split == kWhole) {
        visitor(block.cell, begin);
      } else {
        if (!whole) refine(block, (begin | stop) & 3 ? kBytes : kWords);
        const int shift = kShift[block.split];
        Cell* cells = &pool_[block.first];
        for (int64_t at = begin; at < stop; at += 1 << shift)
          visitor(cells[(at - base) >> shift], at);
        if (kOverwrites && whole) {
          block.cell = cells[0];
          release(block);
        }
      }
      begin = stop;
    }
  }

  void release(Block& block) {
    if (block.split != kWhole) spare_[block.split].push_back(block.first);
    block.split = kWhole;
  }

  void refine(Block& block, Split split) {
    if (block.split >= split) return;
    const int count = kBlock >> kShift[split];
    uint32_t first = pool_.size();
    if (spare_[split].empty()) {
      pool_.resize(first + count);
    } else {
      first = spare_[split].back();
      spare_[split].pop_back();
    }
    for (int i = 0; i < count; ++i)
      pool_[first + i] = block.split == kWhole ? block.cell : pool_[block.first + i / 4];
    release(block);
    block.first = first;
    block.split = split;
  }

  std::vector<Block> blocks_;
  std::vector<Cell> pool_;
  std::vector<uint32_t> spare_[3];
};

}  // namespace npu_model
