#include "estimate.h"

#include <sstream>

#include "costs.h"
#include "timeline.h"

namespace npu_model {

bool estimating = false;

namespace {

struct Block {
  int64_t index;
  std::vector<Step> steps{};
  int64_t filled = 0;  // Bytes that it has brought into L2.
};

struct Traffic {
  int64_t filled = 0, dirtied = 0;  // Bytes of L2.
  int64_t busiest_line = 0;         // Requests.
};

int open_recordings = 0;
double launch_us;
int64_t l2_bytes;
std::string reports;

// Bytes brought into L2 by earlier launches. A line stays until `l2_bytes` more have followed it.
int64_t l2_clock = 0;
std::vector<Block> blocks;
Traffic traffic;

const cost::Vector& vector_cost(const char* opcode) {
  static std::unordered_map<const char*, const cost::Vector*> known;
  const cost::Vector*& row = known[opcode];
  if (row) return *row;
  row = cost::kVector;
  while (std::strncmp(opcode, row->prefix, std::strlen(row->prefix))) ++row;
  return *row;
}

struct Pieces {
  int hits, misses;
};

// A request for bytes within one line. A miss makes room for the line, but fetches only its pieces.
Pieces request(Allocation& allocation, int64_t begin, int64_t end, bool writes) {
  if (allocation.l2.empty()) allocation.l2.resize(allocation.bytes / cost::kL2Line + 1);
  L2Line& line = allocation.l2[begin / cost::kL2Line];
  if (line.launch != counters.launches) line.requests = 0;
  line.launch = counters.launches;
  traffic.busiest_line = std::max(traffic.busiest_line, ++line.requests);
  // The blocks run side by side, so the others have brought in about as much as this one.
  const int64_t now = l2_clock + blocks.back().filled * launch.blocks;
  if (now - line.filled_at >= l2_bytes) {
    line.filled_at = now;
    line.pieces = 0;
    blocks.back().filled += cost::kL2Line;
    traffic.filled += cost::kL2Line;
  }
  const int first = begin % cost::kL2Line / cost::kL2Piece;
  const int last = (end - 1) % cost::kL2Line / cost::kL2Piece;
  const int wanted = (2 << last) - (1 << first), absent = __builtin_popcount(wanted & ~line.pieces);
  line.pieces |= wanted;
  if (writes) traffic.dirtied += absent * cost::kL2Piece;
  const int misses = writes ? 0 : absent;
  return {last - first + 1 - misses, misses};
}

// Stores stop at L2, and reach HBM in this launch only if later lines push them out.
double write_back_ns() {
  if (traffic.filled <= l2_bytes) return 0;
  return traffic.dirtied * (1 - double(l2_bytes) / traffic.filled) / cost::kHbmBytesPerNs;
}

template <typename Values>
void print_us(std::ostream& out, const char* name, const Values& nanoseconds) {
  out << ",\"" << name << "\":[";
  for (size_t i = 0; i < nanoseconds.size(); ++i) out << (i ? "," : "") << nanoseconds[i] / 1000;
  out << "]";
}

}  // namespace

void begin_block_estimate() { blocks.push_back({core.index}); }

void price(const Instruction& instruction) {
  const pipe_t pipe = instruction.pipe;
  double occupancy = 0, latency = 0;
  if (instruction.kind != Instruction::Kind::kWork) {
    // Flags and barriers only wait.
  } else if (pipe == PIPE_S) {
    occupancy =
        (instruction.scalar_access ? cost::kScalarAccess : cost::kDispatch) * cost::kCycleNs;
  } else if (pipe == PIPE_V) {
    const cost::Vector& row = vector_cost(instruction.opcode);
    const double cycles = std::max<double>(instruction.is_16_bit ? row.repeat_16_bit : row.repeat,
                                           instruction.bank_cycles);
    occupancy = std::max<int64_t>(instruction.repeats, 1) * cycles * cost::kCycleNs;
    latency = row.latency * cost::kCycleNs;
  } else {
    const bool loads = pipe == PIPE_MTE2;
    occupancy =
        std::max({cost::kCopyNs, instruction.bursts * cost::kBurstNs,
                  instruction.gm_bytes / (loads ? cost::kLoadBytesPerNs : cost::kStoreBytesPerNs)});
    if (!loads && core.atomic != Reduction::kNone) occupancy *= cost::kAtomicFactor;
    latency = loads ? cost::kLoadHitLatencyNs : cost::kStoreLatencyNs;
  }
  blocks.back().steps.push_back({static_cast<uint8_t>(pipe), instruction.kind,
                                 static_cast<uint8_t>(instruction.flag),
                                 static_cast<float>(occupancy), static_cast<float>(latency), 0});
}

void price_burst(Allocation& allocation, int64_t begin, int64_t bytes) {
  Step& step = blocks.back().steps.back();
  const bool writes = step.pipe == PIPE_MTE3;
  const int64_t end = begin + bytes, offset = begin % cost::kL2Line;
  double shared = offset && offset + bytes > cost::kL2Line ? cost::kStraddleNs : 0;
  for (int64_t at = begin, stop; at < end; at = stop) {
    stop = std::min(end, (at / cost::kL2Line + 1) * cost::kL2Line);
    const Pieces pieces = request(allocation, at, stop, writes);
    shared += pieces.hits * (cost::kL2Piece / cost::kL2BytesPerNs) +
              pieces.misses * (cost::kL2Piece / cost::kHbmBytesPerNs);
    if (pieces.misses) step.latency = cost::kLoadMissLatencyNs;
  }
  step.shared += shared * (writes && core.atomic != Reduction::kNone ? cost::kAtomicFactor : 1);
}

void price_scalar_miss(Allocation& allocation, int64_t byte) {
  const bool hit = request(allocation, byte, byte + 1, false).hits;
  blocks.back().steps.back().occupancy += hit ? cost::kLoadHitLatencyNs : cost::kLoadMissLatencyNs;
}

void finish_launch_estimate(int64_t cores) {
  double shared = 0, most_shared = 0;
  for (const Block& block : blocks) {
    double sum = 0;
    for (const Step& step : block.steps) sum += step.shared;
    shared += sum;
    most_shared = std::max(most_shared, sum);
  }
  const double sharers = shared > 0 ? std::min<double>(shared / most_shared, cores) : 1;
  std::vector<double> core_ns(cores);
  std::vector<std::array<double, 4>> pipe_ns(cores);
  double loading = 0, overlapped = 0;
  for (const Block& block : blocks) {
    const BlockTime time = play(block.steps, sharers);
    core_ns[block.index % cores] += time.total;
    for (int pipe = 0; pipe < 4; ++pipe) pipe_ns[block.index % cores][pipe] += time.busy[pipe];
    loading += time.busy[PIPE_MTE2];
    overlapped += time.overlapped;
  }
  const size_t busiest = std::max_element(core_ns.begin(), core_ns.end()) - core_ns.begin();
  const double memory =
      std::max(shared + write_back_ns(), traffic.busiest_line * cost::kSameLineNs);
  const double one_core = cost::kLaunchOneCoreUs / cost::kLaunchUs;
  const double overhead =
      launch_us * (one_core + (1 - one_core) * (std::min(launch.blocks, cores) - 1) / 47);

  std::ostringstream out;
  out.imbue(std::locale::classic());
  out.precision(9);
  out << "{\"name\":\"" << launch.kernel << "\",\"blocks\":" << launch.blocks
      << ",\"estimated_us\":" << overhead + std::max(core_ns[busiest], memory) / 1000
      << ",\"launch_us\":" << overhead << ",\"memory_us\":" << memory / 1000
      << ",\"load_us\":" << loading / 1000 << ",\"overlapped_us\":" << overlapped / 1000;
  print_us(out, "core_us", core_ns);
  print_us(out, "pipe_us", pipe_ns[busiest]);
  reports += out.str() + "},";
  l2_clock += traffic.filled;
  traffic = {};
  blocks.clear();
}

}  // namespace npu_model

using namespace npu_model;

int64_t npu_model_begin_estimate(double overhead_us, int64_t cache_bytes) {
  std::lock_guard lock(device_mutex());
  if (open_recordings++ == 0) {
    launch_us = overhead_us < 0 ? cost::kLaunchUs : overhead_us;
    l2_bytes = cache_bytes < 0 ? cost::kL2Bytes : cache_bytes;
    l2_clock += int64_t{1} << 40;
    reports.clear();
  }
  estimating = true;
  return reports.size();
}

const char* npu_model_end_estimate(int64_t position) {
  std::lock_guard lock(device_mutex());
  estimating = --open_recordings > 0;
  thread_local std::string list;
  list = "[" + reports.substr(position);
  if (list.back() == ',') list.pop_back();
  return (list += "]").c_str();
}
