// The state of the running launch and of its running core. Cores run one after another.
#pragma once

#include <array>
#include <deque>
#include <random>

#include "dtypes.h"
#include "model/host.h"
#include "shadow.h"

namespace npu_model {

// What an instruction may do with bytes that it touches itself.
enum class Overlap { kForbidden, kInPlace, kAccumulate };

// Everything that occupies a pipe, as passed to `issue`.
struct Instruction {
  enum class Kind : uint8_t { kWork, kSetFlag, kWaitFlag, kBarrier };
  pipe_t pipe;
  const char* opcode;
  Kind kind = Kind::kWork;
  int64_t repeats = 0;   // Of a vector instruction.
  int64_t gm_bytes = 0;  // Moved between GM and the core, in
  int64_t bursts = 0;    // this many pieces.
  int flag = -1;         // 8 * HardEvent + id.
  bool scalar_access = false;
  Overlap overlap = Overlap::kForbidden;
  bool is_16_bit = false;
  int bank_cycles = 1;  // The least that UB's banks need for a repeat.
};

// For each pipe, the stamp up to which its instructions are known to have finished.
using Clock = std::array<Stamp, 4>;

struct Flag {
  bool set = false;
  bool reserved = false;
  Clock clock{};
  void* site = nullptr;
};

struct Buffer {
  enum class State { kPlain, kFree, kHeld, kQueued, kRetired };
  int64_t begin, end;
  State state = State::kPlain;
  int32_t queue = -1;
  int event_id = -1;  // Of the flag that its queue has set for it and not yet waited for.
  void* site = nullptr;
};

struct Queue {
  AscendC::HardEvent filled, emptied;
  int depth, first_buffer, buffers;
  int cursor = 0;
  std::deque<int> waiting{};
};

struct Origin {
  const char* opcode;
  void* site;
  int64_t core;
};

struct Launch {
  const char* kernel = "";
  int64_t blocks = 0;
  bool shuffled = false, is_950 = false;
  std::mt19937_64 random;
  std::vector<Origin> origins;  // By stamp / 4.
};

struct Core {
  int64_t index = 0;
  const char* call = "";  // The Ascend C function being run,
  void* site = nullptr;   // and where the kernel called it.

  Stamp first_stamp = 0;  // Earlier ones belong to other cores.
  Stamp stamp = 0;        // Of the current instruction.
  Overlap overlap = Overlap::kForbidden;
  Clock issued{};
  Clock finished{};              // As the current instruction sees it.
  std::array<Clock, 4> known{};  // As each pipe sees it.
  Flag flags[16 * 8];

  void* pipe = nullptr;
  std::vector<Buffer> buffers;
  std::vector<Queue> queues;
  int64_t ub_used = 0, ub_poisoned = 0;

  Reduction atomic = Reduction::kNone;
  DType atomic_type = DType::kFloat;
  void* atomic_site = nullptr;
  bool has_merged = false;
  uint16_t merged[4] = {};
};

extern Launch launch;
extern Core core;
extern NpuModelCounters counters;

// Opens every call from a kernel.
[[gnu::always_inline]] inline void enter(const char* call,
                                         void* site = __builtin_return_address(0)) {
  core.call = call;
  core.site = site;
}

// The one way onto a pipe. Memory accesses that follow belong to this instruction.
void issue(const Instruction& instruction);

inline void issue_vector(int64_t repeats, Overlap overlap) {
  Instruction instruction{PIPE_V, core.call};
  instruction.repeats = repeats;
  instruction.overlap = overlap;
  issue(instruction);
}

inline void issue_scalar_access(int64_t gm_bytes) {
  Instruction instruction{PIPE_S, core.call};
  instruction.gm_bytes = gm_bytes;
  instruction.bursts = gm_bytes > 0;
  instruction.scalar_access = true;
  issue(instruction);
}

inline bool has_finished(Stamp stamp) { return stamp <= core.finished[stamp & 3]; }

// A message's second part: the instruction with this stamp, and its source lines.
std::string describe_earlier(Stamp stamp);
[[noreturn]] void fail_unordered(const char* memory, int64_t byte, bool writes, Stamp earlier,
                                 bool earlier_wrote);

// Synchronisation as the vendor's library does it internally.
int reserve_event(AscendC::HardEvent event);
void signal(AscendC::HardEvent event, int id);
void await(AscendC::HardEvent event, int id);
void signal_and_await(AscendC::HardEvent event);
void barrier(pipe_t pipe);
void check_flags_at_exit();

inline Flag& flag_of(AscendC::HardEvent event, int id) {
  return core.flags[8 * static_cast<int>(event) + id];
}

}  // namespace npu_model
