// Global memory. Every access is checked for bounds, for ordering and for races between cores.
#pragma once

#include <mutex>
#include <unordered_map>

#include "core.h"

namespace npu_model {

// A 64-byte line that a scalar access has brought into some core's cache during this launch.
struct CachedLine {
  int64_t holder = -1;  // The core that has it now.
  Stamp dirtied = 0;    // The holder's SetValue that is not yet written back.
  Stamp outdated = 0;   // The holder's copy that has changed GM behind the cache.
  Stamp written = 0;    // Any core's last SetValue.
};

// For the time estimate only.
struct L2Line {
  int64_t filled_at = 0;
  int pieces = 0;                    // A bit for each that is present.
  int64_t launch = 0, requests = 0;  // The latest launch to use it, and how often it did.
};

struct Allocation {
  uint8_t* data;
  int64_t bytes;
  std::vector<uint8_t> unwritten;  // A mark for each byte, or empty if the host wrote them all.
  Shadow history;                  // These two last for one launch.
  std::unordered_map<int64_t, CachedLine> lines;
  std::vector<L2Line> l2{};
};

// Held throughout a launch, and by all that changes the set of allocations.
std::mutex& device_mutex();

// Copies one burst, never-written marks included. `offset` counts bytes from the tensor's start.
void load_gm(uint8_t* to, uint8_t* marks, const Gm& from, int64_t offset, int64_t bytes);
void store_gm(const Gm& to, int64_t offset, const uint8_t* from, const uint8_t* marks,
              int64_t bytes);
void store_gm_atomically(const Gm& to, int64_t offset, const uint8_t* from, int64_t bytes);

// Applies the atomic copies in flight, which may land in any order.
void finish_atomics();
// Nothing writes the scalar cache back when a kernel ends, so a dirty line may never reach GM.
void check_cache_at_exit();
void forget_gm_history();

}  // namespace npu_model
