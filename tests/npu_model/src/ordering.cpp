// Issues instructions and tracks, with vector clocks, which of them flags and barriers order.
#include "estimate.h"

namespace npu_model {
namespace {

using AscendC::HardEvent;
using Kind = Instruction::Kind;

constexpr const char* kPipeNames[] = {"S", "V", "MTE2", "MTE3"};
constexpr int kEventIds = 8, kUserEventIds = 6;

pipe_t setter(HardEvent event) { return static_cast<pipe_t>(static_cast<int>(event) / 4); }
pipe_t waiter(HardEvent event) { return static_cast<pipe_t>(static_cast<int>(event) % 4); }
std::string event_name(int from, int to) {
  return std::string(kPipeNames[from]) + "_" + kPipeNames[to];
}
std::string event_name(HardEvent event) { return event_name(setter(event), waiter(event)); }

void join(Clock& into, const Clock& from) {
  for (int pipe = 0; pipe < 4; ++pipe) into[pipe] = std::max(into[pipe], from[pipe]);
}

int first_free_id(HardEvent event) {
  for (int id = 0; id < kEventIds; ++id) {
    if (!flag_of(event, id).reserved) return id;
  }
  fail("all %d event ids of %s are taken", kEventIds, event_name(event).c_str());
}

void issue_flag(Kind kind, pipe_t pipe, HardEvent event, int id) {
  Instruction instruction{pipe, core.call, kind};
  instruction.flag = 8 * static_cast<int>(event) + id;
  issue(instruction);
}

}  // namespace

void issue(const Instruction& instruction) {
  const bool computes = instruction.pipe == PIPE_V && instruction.kind == Instruction::Kind::kWork;
  if (launch.is_950 && computes && instruction.repeats == 0) {
    fail("out of range: on the 950, a count or repeatTime of 0 may still write");
  }
  const pipe_t pipe = instruction.pipe;
  if (estimating) price(instruction);
  if (pipe == PIPE_ALL) {
    core.known.fill(core.issued);
    return;
  }
  // The scalar pipe hands out all instructions, so what it has waited for precedes them. Its own
  // loads and stores do not.
  Clock& known = core.known[pipe];
  join(known, core.known[PIPE_S]);
  switch (instruction.kind) {
    case Kind::kWork:
      core.stamp = launch.origins.size() * 4 + pipe;
      launch.origins.push_back({instruction.opcode, core.site, core.index});
      core.finished = known;
      if (pipe == PIPE_S) core.finished[PIPE_S] = core.issued[PIPE_S];
      core.issued[pipe] = core.stamp;
      core.overlap = instruction.overlap;
      counters.gm_bytes += instruction.gm_bytes;
      counters.transfers += instruction.bursts;
      counters.scalar_accesses += instruction.scalar_access;
      break;
    case Kind::kSetFlag:
      core.flags[instruction.flag].clock = known;
      core.flags[instruction.flag].clock[pipe] = core.issued[pipe];
      break;
    case Kind::kWaitFlag:
      join(known, core.flags[instruction.flag].clock);
      break;
    case Kind::kBarrier:
      known[pipe] = core.issued[pipe];
      break;
  }
}

std::string describe_earlier(Stamp stamp) {
  const Origin& origin = launch.origins[stamp / 4];
  return "\n  the earlier access is " + std::string(origin.opcode) + " on core " +
         std::to_string(origin.core) + source_lines({origin.site});
}

void fail_unordered(const char* memory, int64_t byte, bool writes, Stamp earlier,
                    bool earlier_wrote) {
  const int from = earlier & 3, to = core.stamp & 3;
  const std::string remedy = from == to ? "PipeBarrier<PIPE_" + std::string(kPipeNames[to]) + ">"
                                        : "flag " + event_name(from, to);
  fail("missing %s: %s %s byte %ld, which pipe %s may still be %s%s", remedy.c_str(),
       writes ? "writes" : "reads", memory, byte, kPipeNames[from],
       earlier_wrote ? "writing" : "reading", describe_earlier(earlier).c_str());
}

int reserve_event(HardEvent event) {
  const int id = first_free_id(event);
  flag_of(event, id).reserved = true;
  return id;
}

void signal(HardEvent event, int id) {
  Flag& flag = flag_of(event, id);
  if (flag.set) {
    fail("flag %s %d is set twice with no wait between\n  it was first set%s",
         event_name(event).c_str(), id, source_lines({flag.site}).c_str());
  }
  if (setter(event) == PIPE_MTE3) finish_atomics();
  flag.set = true;
  flag.site = core.site;
  issue_flag(Kind::kSetFlag, setter(event), event, id);
}

void await(HardEvent event, int id) {
  Flag& flag = flag_of(event, id);
  if (!flag.set) fail("waits for flag %s %d, which is not set", event_name(event).c_str(), id);
  flag.set = false;
  issue_flag(Kind::kWaitFlag, waiter(event), event, id);
}

void signal_and_await(HardEvent event) {
  const int id = first_free_id(event);
  signal(event, id);
  await(event, id);
}

void barrier(pipe_t pipe) {
  if (pipe == PIPE_MTE3 || pipe == PIPE_ALL) finish_atomics();
  issue({pipe, core.call, Kind::kBarrier});
}

void check_flags_at_exit() {
  for (int index = 0; index < 16 * kEventIds; ++index) {
    if (!core.flags[index].set) continue;
    fail("flag %s %d is left set\n  it was set%s",
         event_name(static_cast<HardEvent>(index / kEventIds)).c_str(), index % kEventIds,
         source_lines({core.flags[index].site}).c_str());
  }
}

int fetch_event(HardEvent event) {
  enter("FetchEventID");
  return first_free_id(event);
}

int alloc_event(HardEvent event) {
  enter("AllocEventID");
  return reserve_event(event);
}

void release_event(HardEvent event, int id) {
  enter("ReleaseEventID");
  check_range("the event id", id, 0, kEventIds - 1);
  if (!flag_of(event, id).reserved)
    fail("event id %d of %s is not allocated", id, event_name(event).c_str());
  flag_of(event, id).reserved = false;
}

void set_flag(HardEvent event, int id) {
  enter("SetFlag");
  check_range("the event id", id, 0, kUserEventIds - 1);
  signal(event, id);
}

void wait_flag(HardEvent event, int id) {
  enter("WaitFlag");
  check_range("the event id", id, 0, kUserEventIds - 1);
  await(event, id);
}

void pipe_barrier(pipe_t pipe) {
  enter("PipeBarrier");
  if (pipe == PIPE_S) fail("the scalar pipe takes no barrier");
  barrier(pipe);
}

}  // namespace npu_model
