#include "csrc/cpu/runtime/block_pool.h"

#include <ATen/ceil_div.h>
#include <c10/core/CPUAllocator.h>
#include <pthread.h>
#include <sys/mman.h>
#include <torch/library.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <vector>

namespace ascend_ragged::cpu {
namespace {

constexpr size_t kSmallestBlock = 256 << 10;
constexpr size_t kPage = 4 << 10;
constexpr size_t kHugePage = 2 << 20;
constexpr size_t kDefaultIdleMegabytes = 512;

// Stands in the cache line before a block's data.
struct alignas(64) Block {
  void* mapping;
  size_t mapped_bytes;
  int64_t requested_bytes;
};

size_t idle_limit() {
  static const size_t limit = [] {
    const char* setting = std::getenv("ASCEND_RAGGED_CPU_CACHE_MB");
    if (setting == nullptr || *setting == '\0') return kDefaultIdleMegabytes << 20;
    char* end = nullptr;
    const long long megabytes = std::strtoll(setting, &end, 10);
    TORCH_CHECK_VALUE(*end == '\0' && megabytes >= 0 && megabytes < (1LL << 40),
                      "ASCEND_RAGGED_CPU_CACHE_MB is '", setting, "', expected a whole number");
    return static_cast<size_t>(megabytes) << 20;
  }();
  return limit;
}

Block* map_block(size_t bytes) {
  // Mapping a huge page more leaves room to start on one.
  const size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapped =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  char* start = static_cast<char*>(mapped);
  if (slack > 0) {
    const auto address = reinterpret_cast<uintptr_t>(start);
    const size_t before = at::round_up<size_t>(address, kHugePage) - address;
    if (before > 0) munmap(start, before);
    start += before;
    munmap(start + bytes, slack - before);
    madvise(start, bytes, MADV_HUGEPAGE);  // Only a hint: where it is refused, small pages do.
  }
  // A load waits for an earlier store to the same offset in another page, so blocks are staggered.
  static size_t stagger = 0;
  stagger = (stagger + 17 * sizeof(Block)) % kPage;
  return new (start + stagger) Block{start, bytes, 0};
}

class BlockPool final : public c10::Allocator {
 public:
  // Never destroyed, since tensors may outlive static destructors.
  static BlockPool& instance() {
    static BlockPool* const pool = [] {
      const auto unlock = [] { instance().mutex_.unlock(); };
      pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
      return new BlockPool;
    }();
    return *pool;
  }

  c10::DataPtr allocate(size_t bytes) override {
    Block* block = take(bytes);
    TORCH_CHECK_WITH(OutOfMemoryError, block != nullptr, "ascend_ragged: cannot allocate ", bytes,
                     " bytes of CPU memory");
    block->requested_bytes = static_cast<int64_t>(bytes);
    c10::reportMemoryUsageToProfiler(block + 1, block->requested_bytes, 0, 0, c10::kCPU);
    return {block + 1, block + 1, &release, c10::Device(c10::kCPU)};
  }

  static void empty() {
    BlockPool& pool = instance();
    const std::lock_guard<std::mutex> lock(pool.mutex_);
    pool.trim(0);
    pool.peak_bytes_ = pool.live_bytes_;
    pool.dropped_sizes_ = {};
    pool.regretted_bytes_ = 0;
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void release(void* data) {
    Block* block = static_cast<Block*>(data) - 1;
    c10::reportMemoryUsageToProfiler(data, -block->requested_bytes, 0, 0, c10::kCPU);
    BlockPool& pool = instance();
    const std::lock_guard<std::mutex> lock(pool.mutex_);
    pool.live_bytes_ -= block->mapped_bytes;
    pool.idle_bytes_ += block->mapped_bytes;
    // One that could never be kept goes first, so that it does not push out the others.
    pool.idle_.insert(block->mapped_bytes > idle_limit() ? pool.idle_.begin() : pool.idle_.end(),
                      block);
    pool.trim(idle_limit());
  }

  Block* take(int64_t requested_bytes) {
    const size_t bytes = at::round_up<size_t>(requested_bytes + kPage, kSmallestBlock / 4);
    const std::lock_guard<std::mutex> lock(mutex_);
    // The newest fit is the likeliest to be in the caches, and one that served the same size to
    // have each line in the cache of the core that will want it.
    auto fit = std::find_if(idle_.rbegin(), idle_.rend(), [&](const Block* block) {
      return block->requested_bytes == requested_bytes;
    });
    if (fit == idle_.rend()) {
      fit = std::find_if(idle_.rbegin(), idle_.rend(), [&](const Block* block) {
        return block->mapped_bytes >= bytes && block->mapped_bytes <= bytes + bytes / 4;
      });
    }
    Block* block = nullptr;
    if (fit != idle_.rend()) {
      block = *fit;
      idle_.erase(std::next(fit).base());
      idle_bytes_ -= block->mapped_bytes;
    } else {
      // Idle blocks may add a quarter to the most that was ever in use. A loop's passes can need
      // more between them, which shows when a size comes back after its block was dropped.
      const size_t peak = std::max(peak_bytes_, live_bytes_ + bytes);
      if (std::count(dropped_sizes_.begin(), dropped_sizes_.end(), bytes) > 0)
        regretted_bytes_ += bytes;
      trim(peak + std::min(peak / 4 + regretted_bytes_, 3 * peak) - live_bytes_ - bytes);
      if ((block = map_block(bytes)) == nullptr) {
        trim(0);
        if ((block = map_block(bytes)) == nullptr) return nullptr;
      }
    }
    live_bytes_ += block->mapped_bytes;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
    return block;
  }

  void trim(size_t limit) {
    auto oldest = idle_.begin();
    for (; idle_bytes_ > limit; ++oldest) {
      idle_bytes_ -= (*oldest)->mapped_bytes;
      dropped_sizes_[drops_++ % dropped_sizes_.size()] = (*oldest)->mapped_bytes;
      munmap((*oldest)->mapping, (*oldest)->mapped_bytes);
    }
    idle_.erase(idle_.begin(), oldest);
  }

  std::mutex mutex_;
  std::vector<Block*> idle_;  // Oldest first.
  size_t idle_bytes_ = 0, live_bytes_ = 0, peak_bytes_ = 0;
  std::array<size_t, 64> dropped_sizes_ = {};  // Of the latest blocks given back to the system.
  size_t drops_ = 0, regretted_bytes_ = 0;
};

}  // namespace

c10::Allocator* allocator_for(size_t bytes) {
  if (bytes < kSmallestBlock || idle_limit() == 0) return c10::GetCPUAllocator();
  return &BlockPool::instance();
}

TORCH_LIBRARY_FRAGMENT(ascend_ragged_native, m) { m.def("empty_cache", &BlockPool::empty); }

}  // namespace ascend_ragged::cpu
