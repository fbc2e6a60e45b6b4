#include "gm.h"

#include "estimate.h"

namespace npu_model {
namespace {

constexpr int64_t kLine = 64;

// MTE3 never reads GM, so its place among a cell's reads holds the last atomic copy.
constexpr int kAtomicSlot = PIPE_MTE3;

struct AtomicCopy {
  uint8_t* to;
  std::vector<uint8_t> values;
  Reduction mode;
  DType type;
};

std::vector<Allocation*> touched;
std::vector<AtomicCopy> atomics_in_flight;

bool is_foreign(Stamp stamp) { return stamp != 0 && stamp < core.first_stamp; }

int64_t locate(const Gm& gm, int64_t offset, int64_t bytes) {
  if (!gm.allocation) fail("GM access out of bounds: the tensor does not start in device memory");
  Allocation& allocation = *gm.allocation;
  const uintptr_t address = gm.address + offset;
  const int64_t begin = address - reinterpret_cast<uintptr_t>(allocation.data);
  if (begin < 0 || begin > allocation.bytes - bytes) {
    fail("GM access out of bounds: %ld bytes at byte %ld of an allocation of %ld", bytes, begin,
         allocation.bytes);
  }
  if (address + bytes > gm.declared_end) {
    fail("GM access out of bounds: %lu bytes past the size given to SetGlobalBuffer",
         address + bytes - gm.declared_end);
  }
  if (address & (size_of(gm.type) - 1))
    fail("misaligned: GM byte %ld does not start a %s element", begin, name_of(gm.type));
  if (allocation.history.empty()) {
    allocation.history.reset(allocation.bytes);
    touched.push_back(&allocation);
  }
  return begin;
}

// A scattered burst misses the host's cache in its data, marks and history: let those overlap.
[[gnu::always_inline]] inline void prefetch(const Allocation& allocation, int64_t begin) {
  __builtin_prefetch(allocation.data + begin);
  if (!allocation.unwritten.empty()) __builtin_prefetch(allocation.unwritten.data() + begin);
}

inline void check_after(Stamp earlier, bool earlier_wrote, int64_t byte, bool writes) {
  if (earlier == 0) return;
  if (is_foreign(earlier)) {
    fail("race between cores: %s GM byte %ld, which another core %s%s", writes ? "writes" : "reads",
         byte, earlier_wrote ? "writes" : "reads", describe_earlier(earlier).c_str());
  }
  if (!has_finished(earlier)) fail_unordered("GM", byte, writes, earlier, earlier_wrote);
}

// Another core's access is kept, as it conflicts with all that ours would and more.
void note(Stamp& slot) {
  if (!is_foreign(slot)) slot = core.stamp;
}

void track_read(Allocation& allocation, int64_t begin, int64_t bytes) {
  allocation.history.visit<false>(begin, begin + bytes, [](Cell& cell, int64_t byte) {
    check_after(cell.write, true, byte, false);
    check_after(cell.reads[kAtomicSlot], true, byte, false);
    note(cell.reads[core.stamp & 3]);
  });
}

void check_write(const Cell& cell, int64_t byte) {
  check_after(cell.write, true, byte, true);
  check_after(cell.reads[PIPE_S], false, byte, true);
  check_after(cell.reads[PIPE_MTE2], false, byte, true);
}

void track_write(Allocation& allocation, int64_t begin, int64_t bytes) {
  allocation.history.visit<true>(begin, begin + bytes, [](Cell& cell, int64_t byte) {
    check_write(cell, byte);
    check_after(cell.reads[kAtomicSlot], true, byte, true);
    cell = {core.stamp, {}};
  });
}

void check_gm_written(const Allocation& allocation, int64_t begin, int64_t bytes) {
  if (!allocation.unwritten.empty() && std::memchr(&allocation.unwritten[begin], 1, bytes)) {
    fail("uses never-written data in the %ld bytes at GM byte %ld", bytes, begin);
  }
}

[[noreturn]] void fail_shared_line(int64_t line, Stamp earlier) {
  fail("race between cores on the scalar cache line at GM byte %ld%s", line * kLine,
       describe_earlier(earlier).c_str());
}

[[noreturn]] void fail_dirty_line(int64_t line, Stamp dirtied) {
  fail("missing DataCacheCleanAndInvalid: the line at GM byte %ld is dirty in the scalar cache%s",
       line * kLine, describe_earlier(dirtied).c_str());
}

// Copies bypass the scalar cache, which writes whole lines back whenever it likes.
void check_copy_against_cache(Allocation& allocation, int64_t begin, int64_t bytes, bool writes) {
  if (allocation.lines.empty()) return;
  for (int64_t index = begin / kLine; index * kLine < begin + bytes; ++index) {
    const auto found = allocation.lines.find(index);
    if (found == allocation.lines.end()) continue;
    CachedLine& line = found->second;
    if (writes && is_foreign(line.written)) fail_shared_line(index, line.written);
    if (line.holder != core.index) continue;
    if (line.dirtied) fail_dirty_line(index, line.dirtied);
    if (writes) line.outdated = core.stamp;
  }
}

CachedLine& cache_line(Allocation& allocation, int64_t byte) {
  CachedLine& line = allocation.lines[byte / kLine];
  if (line.holder != core.index) {
    line = {core.index, 0, 0, line.written};
    if (estimating) price_scalar_miss(allocation, byte);
  }
  if (line.outdated) {
    fail("missing DataCacheCleanAndInvalid: the scalar cache holds a stale line for GM byte %ld%s",
         byte, describe_earlier(line.outdated).c_str());
  }
  return line;
}

void apply(uint8_t* to, const uint8_t* from, int64_t bytes, Reduction mode, DType type) {
  dispatch(Types<float, int32_t, half, bfloat16_t, int16_t, int8_t>{}, type, [&](auto zero) {
    using T = decltype(zero);
    for (int64_t i = 0; i < bytes / int64_t{sizeof(T)}; ++i) {
      store(to, i, narrow<T>(combine(mode, widen(load<T>(to, i)), widen(load<T>(from, i)))));
    }
  });
}

}  // namespace

void load_gm(uint8_t* to, uint8_t* marks, const Gm& from, int64_t offset, int64_t bytes) {
  const int64_t begin = locate(from, offset, bytes);
  Allocation& allocation = *from.allocation;
  prefetch(allocation, begin);
  track_read(allocation, begin, bytes);
  check_copy_against_cache(allocation, begin, bytes, false);
  if (estimating) price_burst(allocation, begin, bytes);
  std::memcpy(to, allocation.data + begin, bytes);
  if (!allocation.unwritten.empty()) std::memcpy(marks, &allocation.unwritten[begin], bytes);
}

void store_gm(const Gm& to, int64_t offset, const uint8_t* from, const uint8_t* marks,
              int64_t bytes) {
  const int64_t begin = locate(to, offset, bytes);
  Allocation& allocation = *to.allocation;
  prefetch(allocation, begin);
  track_write(allocation, begin, bytes);
  check_copy_against_cache(allocation, begin, bytes, true);
  if (estimating) price_burst(allocation, begin, bytes);
  std::memcpy(allocation.data + begin, from, bytes);
  if (allocation.unwritten.empty()) {
    if (!std::memchr(marks, 1, bytes)) return;
    allocation.unwritten.resize(allocation.bytes);
  }
  std::memcpy(&allocation.unwritten[begin], marks, bytes);
}

void store_gm_atomically(const Gm& to, int64_t offset, const uint8_t* from, int64_t bytes) {
  const int64_t begin = locate(to, offset, bytes);
  Allocation& allocation = *to.allocation;
  allocation.history.visit<false>(begin, begin + bytes, [](Cell& cell, int64_t byte) {
    check_write(cell, byte);
    note(cell.reads[kAtomicSlot]);
  });
  check_copy_against_cache(allocation, begin, bytes, true);
  if (estimating) price_burst(allocation, begin, bytes);
  check_gm_written(allocation, begin, bytes);
  if (launch.shuffled) {
    atomics_in_flight.push_back(
        {allocation.data + begin, {from, from + bytes}, core.atomic, to.type});
  } else {
    apply(allocation.data + begin, from, bytes, core.atomic, to.type);
  }
}

void finish_atomics() {
  std::shuffle(atomics_in_flight.begin(), atomics_in_flight.end(), launch.random);
  for (const AtomicCopy& copy : atomics_in_flight)
    apply(copy.to, copy.values.data(), copy.values.size(), copy.mode, copy.type);
  atomics_in_flight.clear();
}

void check_cache_at_exit() {
  for (const Allocation* allocation : touched) {
    for (const auto& [index, line] : allocation->lines) {
      if (line.holder == core.index && line.dirtied) fail_dirty_line(index, line.dirtied);
    }
  }
}

void forget_gm_history() {
  for (Allocation* allocation : touched) {
    allocation->history = {};
    allocation->lines.clear();
  }
  touched.clear();
  atomics_in_flight.clear();
}

void get_value(const Gm& at, void* value) {
  enter("GetValue");
  const int64_t bytes = size_of(at.type), begin = locate(at, 0, bytes);
  Allocation& allocation = *at.allocation;
  issue_scalar_access(bytes);
  track_read(allocation, begin, bytes);
  cache_line(allocation, begin);
  check_gm_written(allocation, begin, bytes);
  std::memcpy(value, allocation.data + begin, bytes);
}

void set_value(const Gm& at, const void* value) {
  enter("SetValue");
  const int64_t bytes = size_of(at.type), begin = locate(at, 0, bytes);
  Allocation& allocation = *at.allocation;
  issue_scalar_access(bytes);
  track_write(allocation, begin, bytes);
  CachedLine& line = cache_line(allocation, begin);
  if (!line.dirtied) {
    const int64_t start = begin & -kLine;
    allocation.history.visit<false>(start, std::min(start + kLine, allocation.bytes),
                                    [](Cell& cell, int64_t byte) {
                                      for (Stamp earlier : {cell.write, cell.reads[kAtomicSlot]}) {
                                        if (is_foreign(earlier))
                                          fail_shared_line(byte / kLine, earlier);
                                        if (earlier != core.stamp)
                                          check_after(earlier, true, byte, true);
                                      }
                                    });
  }
  line.dirtied = line.written = core.stamp;
  std::memcpy(allocation.data + begin, value, bytes);
  if (!allocation.unwritten.empty()) std::memset(&allocation.unwritten[begin], 0, bytes);
}

void clean_cache(const Gm& at, AscendC::CacheLine extent) {
  enter("DataCacheCleanAndInvalid");
  issue({PIPE_S, core.call});
  if (extent == AscendC::CacheLine::SINGLE_CACHE_LINE) {
    const int64_t begin = locate(at, 0, 1);
    at.allocation->lines[begin / kLine].holder = -1;
    return;
  }
  for (Allocation* allocation : touched) {
    for (auto& [index, line] : allocation->lines) line.holder = -1;
  }
}

}  // namespace npu_model
