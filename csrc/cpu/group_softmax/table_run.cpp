#include "csrc/cpu/group_softmax/table_run.h"

#include <ATen/ceil_div.h>

#include <cstring>

#include "csrc/cpu/group_softmax/strays.h"
#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/threads.h"

namespace ascend_ragged::cpu::group_softmax {
namespace {

constexpr int64_t kLine = 64;
constexpr int64_t kCachedElements = 1 << 20;
constexpr int64_t kTilesInSlice = 8;  // A slice with one stray in it is searched whole.

using at::round_up;

// Where the pieces of one part's memory start, in bytes.
struct PartLayout {
  PartLayout(const SoftmaxJob& job, const TablePass& pass, int64_t parts)
      : cell_size(std::max<int64_t>(job.element_size, sizeof(float))) {
    const int64_t groups = pass.slots.groups, pitch = pass.slots.pitch;
    const int64_t most_spills =
        std::min(groups, (pass.end - pass.begin) / parts / kTermsPerSpill + 1);
    table_bytes = round_up(groups * pitch * cell_size, kLine);
    counts = table_bytes;
    spill_of = counts + round_up(groups, kLine);
    spilled_groups = spill_of + round_up<int64_t>(groups * sizeof(uint32_t), kLine);
    spills = spilled_groups + most_spills * sizeof(int64_t);
    bytes = round_up<int64_t>(spills + most_spills * pitch * sizeof(double), kLine);
  }

  int64_t cell_size, table_bytes, counts, spill_of, spilled_groups, spills, bytes;
};

class TableRun {
 public:
  TableRun(const SoftmaxJob& job, const TablePass& pass, int64_t parts)
      : kernels_(job.kernels),
        pass_(pass),
        strays_(job, pass),
        parts_(parts),
        layout_(job, pass, parts),
        memory_(parts * layout_.bytes) {}

  void run() {
    total_and_write();
    if (!strays_.are_too_many()) return strays_.write_results();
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
  // Leaves the totals in the first table. Without shifts, gives up on meeting too many strays.
  void total_and_write() {
    parallel_tasks(parts_,
                   [&](int64_t part) { kernels_.add_terms(rows_of(part), memory_of(part)); });
    merge_into_first(kernels_.merge_totals);
    // What one thread has just read is cheaper for it to finish than for others to fetch.
    const int64_t grain = (parts_ == 1 ? kCachedElements : 2 * kGrainElements) / pass_.panel.width;
    parallel_ranges(rows(), grain, [&](int64_t begin, int64_t end) {
      const int64_t step = kTileElements / pass_.panel.width * kTilesInSlice;
      for (; begin < end && (pass_.shifts || !strays_.are_too_many()); begin += step) {
        const TablePass some = slice(begin, std::min(begin + step, end));
        if (!kernels_.write_results(some, table(0)) && !pass_.shifts) {
          strays_.find(some.begin, some.end, table(0));
        }
      }
    });
  }

  void merge_into_first(MergeTables merge) const {
    if (parts_ == 1) return;
    const void* tables[kMostParts];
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
  Strays strays_;
  const int64_t parts_;
  const PartLayout layout_;
  const Scratch<char> memory_;
};

}  // namespace

int64_t table_bytes(const SoftmaxJob& job, const TablePass& pass, int64_t parts) {
  const PartLayout layout(job, pass, parts);
  const bool may_shift = job.kernels.find_maxima != nullptr;
  return parts * layout.bytes + (may_shift ? layout.table_bytes : 0);
}

void run_through_table(const SoftmaxJob& job, const TablePass& pass, int64_t parts) {
  TableRun(job, pass, parts).run();
}

}  // namespace ascend_ragged::cpu::group_softmax
