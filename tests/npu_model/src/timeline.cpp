#include "timeline.h"

#include "costs.h"

namespace npu_model {
namespace {

using Kind = Instruction::Kind;

struct Span {
  double begin, end;
};

// Spans must arrive in order of their beginnings.
void extend(std::vector<Span>& spans, Span span) {
  if (spans.empty() || span.begin > spans.back().end) return spans.push_back(span);
  spans.back().end = std::max(spans.back().end, span.end);
}

std::vector<Span> either(const std::vector<Span>& a, const std::vector<Span>& b) {
  std::vector<Span> spans;
  for (size_t i = 0, j = 0; i < a.size() || j < b.size();)
    extend(spans, j == b.size() || (i < a.size() && a[i].begin < b[j].begin) ? a[i++] : b[j++]);
  return spans;
}

double length(const std::vector<Span>& spans) {
  double sum = 0;
  for (Span span : spans) sum += span.end - span.begin;
  return sum;
}

struct Pipe {
  double free = 0;      // When it can start its next instruction.
  double finished = 0;  // When all that it has started is done.
  std::vector<Span> busy;
  double started[cost::kQueueDepth] = {};  // A ring of its latest instructions' starts.
  size_t count = 0;

  void work(double occupancy, double latency) {
    extend(busy, {free, free + occupancy + latency});
    free += occupancy;
    finished = std::max(finished, free + latency);
  }
};

double drained(const Pipe (&pipes)[4]) {
  double time = 0;
  for (const Pipe& pipe : pipes) time = std::max({time, pipe.free, pipe.finished});
  return time;
}

}  // namespace

BlockTime play(const std::vector<Step>& steps, double sharers) {
  Pipe pipes[4];
  Pipe& scalar = pipes[PIPE_S];
  double raised[16 * 8] = {};
  for (const Step& step : steps) {
    if (step.pipe == PIPE_ALL) {
      scalar.free = drained(pipes);
      continue;
    }
    Pipe& pipe = pipes[step.pipe];
    if (step.pipe != PIPE_S) {
      double& slot = pipe.started[pipe.count++ % cost::kQueueDepth];
      scalar.free = std::max(scalar.free, slot);
      const double cycles = step.kind == Kind::kWork ? cost::kDispatch : cost::kDispatchSync;
      scalar.work(cycles * cost::kCycleNs, 0);
      slot = pipe.free = std::max(pipe.free, scalar.free);
    }
    switch (step.kind) {
      case Kind::kWork:
        pipe.work(std::max<double>(step.occupancy, step.shared * sharers), step.latency);
        break;
      case Kind::kSetFlag:
        raised[step.flag] = std::max(pipe.free, pipe.finished) + cost::kFlagDelay * cost::kCycleNs;
        break;
      case Kind::kWaitFlag:
        pipe.free = std::max(pipe.free, raised[step.flag]);
        break;
      case Kind::kBarrier:
        pipe.free = std::max(pipe.free, pipe.finished);
        break;
    }
  }
  BlockTime time;
  time.total = drained(pipes);
  for (int pipe = 0; pipe < 4; ++pipe) time.busy[pipe] = length(pipes[pipe].busy);
  const auto others = either(scalar.busy, either(pipes[PIPE_V].busy, pipes[PIPE_MTE3].busy));
  time.overlapped =
      time.busy[PIPE_MTE2] + length(others) - length(either(others, pipes[PIPE_MTE2].busy));
  return time;
}

}  // namespace npu_model
