#include "csrc/cpu/graph/table_run.h"

#include <atomic>
#include <cstring>

#include "csrc/cpu/memory.h"
#include "csrc/cpu/threads.h"

namespace ascend_ragged::cpu {
namespace {

constexpr int64_t kLine = 64;
constexpr int64_t kCachedElements = 1 << 20;

int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

// Where the pieces of one part's memory start, in bytes.
struct PartLayout {
  PartLayout(const SoftmaxJob& job, const TablePass& pass, int64_t parts, bool with_copy)
      : cell_size(std::max<int64_t>(job.element_size, sizeof(float))) {
    const int64_t groups = pass.slots.groups, pitch = pass.slots.pitch;
    const int64_t most_spills =
        std::min(groups, (pass.end - pass.begin) / parts / kTermsPerSpill + 1);
    table_bytes = round_up(groups * pitch * cell_size, kLine);
    counts = table_bytes * (with_copy ? 2 : 1);
    spill_of = counts + round_up(groups, kLine);
    spilled_groups = spill_of + round_up(groups * sizeof(uint32_t), kLine);
    spills = spilled_groups + most_spills * sizeof(int64_t);
    bytes = round_up(spills + most_spills * pitch * sizeof(double), kLine);
  }

  int64_t cell_size, table_bytes, counts, spill_of, spilled_groups, spills, bytes;
};

// Taking a line back from another core's cache can cost more than all the arithmetic on it. So a
// few threads with small tables hand each other copies through memory, and each merges them all.
bool should_publish(const SoftmaxJob& job, const TablePass& pass, int64_t parts) {
  constexpr int64_t kMostParts = 4, kMostBytes = 2 << 20;
  if (parts == 1 || parts > kMostParts || parts != available_threads()) return false;
  const int64_t copy_bytes = PartLayout(job, pass, parts, false).table_bytes;
  return copy_bytes <= kMostBytes &&
         table_bytes(job, pass, parts) + parts * copy_bytes <= job.scratch_budget;
}

class TableRun {
 public:
  TableRun(const SoftmaxJob& job, const TablePass& pass, int64_t parts)
      : kernels_(job.kernels),
        pass_(pass),
        parts_(parts),
        publishes_(should_publish(job, pass, parts)),
        layout_(job, pass, parts, publishes_),
        memory_(parts * layout_.bytes) {}

  void run() {
    if (total_and_write()) return;
    // Subtracts the maximum wherever a total was out of range. The rest come out as before.
    const Scratch<char> shifts(layout_.table_bytes);
    std::memcpy(shifts.data(), table(0), layout_.table_bytes);
    parallel_tasks(parts_,
                   [&](int64_t part) { kernels_.find_maxima(rows_of(part), memory_of(part)); });
    merge_into_first(kernels_.merge_maxima);
    for_ranges_of_cells([&](int64_t begin, int64_t end) {
      kernels_.choose_shifts(shifts.data(), table(0), begin, end);
    });
    pass_.shifts = shifts.data();
    total_and_write();
  }

 private:
  // Returns whether every total was in range. Leaves the totals in the first table.
  bool total_and_write() {
    parallel_tasks(parts_, [&](int64_t part) {
      kernels_.add_terms(rows_of(part), memory_of(part));
      if (publishes_) graph_kernels().publish(table(part), copy(part), layout_.table_bytes);
    });
    std::atomic<bool> in_range{true};
    const auto write = [&](const TablePass& rows, const void* totals) {
      if (!kernels_.write_results(rows, totals)) in_range = false;
    };
    if (publishes_) {
      parallel_tasks(parts_, [&](int64_t part) {
        merge_copies_into(part);
        write(rows_of(part), table(part));
      });
    } else {
      merge_into_first(kernels_.merge_totals);
      // What one thread has just read is cheaper for it to finish than for others to fetch.
      const int64_t grain =
          (parts_ == 1 ? kCachedElements : 2 * kGrainElements) / pass_.panel.width;
      parallel_ranges(rows(), grain,
                      [&](int64_t begin, int64_t end) { write(slice(begin, end), table(0)); });
    }
    return in_range;
  }

  void merge_copies_into(int64_t own) const {
    const void* tables[kMaxParts];
    for (int64_t part = 0; part < parts_; ++part)
      tables[part] = part == own ? table(part) : copy(part);
    kernels_.merge_totals(tables, parts_, 0, layout_.table_bytes / layout_.cell_size, table(own));
  }

  void merge_into_first(MergeTables merge) const {
    if (parts_ == 1) return;
    const void* tables[kMaxParts];
    for (int64_t part = 0; part < parts_; ++part) tables[part] = table(part);
    for_ranges_of_cells(
        [&](int64_t begin, int64_t end) { merge(tables, parts_, begin, end, table(0)); });
  }

  template <typename Body>
  void for_ranges_of_cells(Body body) const {
    const int64_t per_line = kLine / layout_.cell_size;
    parallel_ranges(layout_.table_bytes / kLine, kGrainElements / per_line,
                    [&](int64_t begin, int64_t end) { body(begin * per_line, end * per_line); });
  }

  char* table(int64_t part) const { return memory_.data() + part * layout_.bytes; }
  char* copy(int64_t part) const { return table(part) + layout_.table_bytes; }

  PartMemory memory_of(int64_t part) const {
    char* start = table(part);
    return {start, reinterpret_cast<uint8_t*>(start + layout_.counts),
            reinterpret_cast<uint32_t*>(start + layout_.spill_of),
            reinterpret_cast<int64_t*>(start + layout_.spilled_groups),
            reinterpret_cast<double*>(start + layout_.spills)};
  }

  int64_t rows() const { return pass_.end - pass_.begin; }

  TablePass rows_of(int64_t part) const {
    return slice(share_start(rows(), parts_, part), share_start(rows(), parts_, part + 1));
  }

  TablePass slice(int64_t begin, int64_t end) const {
    return {pass_.panel, pass_.slots, pass_.begin + begin, pass_.begin + end, pass_.shifts};
  }

  const SoftmaxKernels& kernels_;
  TablePass pass_;
  const int64_t parts_;
  const bool publishes_;
  const PartLayout layout_;
  const Scratch<char> memory_;
};

}  // namespace

int64_t pitch_of(int64_t width) { return width <= 2 ? width : width <= 4 ? 4 : round_up(width, 8); }

int64_t table_bytes(const SoftmaxJob& job, const TablePass& pass, int64_t parts) {
  const PartLayout layout(job, pass, parts, false);
  const bool may_shift = job.kernels.find_maxima != nullptr;
  return parts * layout.bytes + (may_shift ? layout.table_bytes : 0);
}

void run_through_table(const SoftmaxJob& job, const TablePass& pass, int64_t parts) {
  TableRun(job, pass, parts).run();
}

}  // namespace ascend_ragged::cpu
