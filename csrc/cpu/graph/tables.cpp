// Groups totalled in a table of doubles, with a slot for each. The rows are read twice, in order:
// to add their terms to the table, and to write their results. For the first pass they are split
// into parts, each with a table of its own, so no atomic is needed and sums have a fixed order.
#include <ATen/Context.h>

#include <atomic>
#include <cmath>

#include "csrc/cpu/graph/group_order.h"
#include "csrc/cpu/graph/job.h"
#include "csrc/cpu/graph/renumber.h"
#include "csrc/cpu/memory.h"
#include "csrc/cpu/simd/softmax_range.h"
#include "csrc/cpu/threads.h"

namespace ascend_ragged::cpu {
namespace {

constexpr int64_t kCellsPerLine = 8;
constexpr int64_t kMaxShares = 4;
constexpr int64_t kCachedTableBytes = 4 << 20;
constexpr int64_t kGatheredRowBytes = 128;
constexpr int64_t kDeterministicParts = 8;
constexpr int64_t kMaxLongGroupParts = 128;

int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

int64_t pitch_of(int64_t width) { return width <= 2 ? width : width <= 4 ? 4 : round_up(width, 8); }

int64_t real_size(const SoftmaxJob& job) {
  return std::max<int64_t>(job.element_size, sizeof(float));
}

// Rows [begin, end) of one panel.
class TableRun {
 public:
  TableRun(const SoftmaxJob& job, const TablePass& pass, int64_t groups, int64_t parts)
      : job_(job),
        pass_(pass),
        parts_(parts),

        cells_(round_up(groups * pass.slots.pitch, kCellsPerLine)),
        tables_(parts * cells_) {}

  void run() {
    accumulate(job_.kernels.add_terms, 0);
    merge(graph_kernels().merge_totals);
    if (write_results()) return;
    job_.element_size == sizeof(double) ? run_with_shifts<double>() : run_with_shifts<float>();
  }

 private:
  // Subtracts the maximum wherever a total was out of range. The rest come out as before.
  template <typename Real>
  void run_with_shifts() {
    using Range = SoftmaxRange<Real>;
    const Scratch<Real> scratch(cells_);
    Real* shifts = scratch.data();
    const double* table = tables_.data();
    parallel_ranges(cells_, kGrainElements, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) shifts[i] = static_cast<Real>(table[i]);
    });
    accumulate(job_.kernels.raise_maxima, -INFINITY);
    merge(graph_kernels().merge_maxima);
    parallel_ranges(cells_, kGrainElements, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Real total = shifts[i], maximum = static_cast<Real>(table[i]);
        shifts[i] = (total >= Range::kLeastTotal) & (total <= Range::kGreatestTotal) ? 0 : maximum;
      }
    });
    pass_.shifts = shifts;
    accumulate(job_.kernels.add_terms, 0);
    merge(graph_kernels().merge_totals);
    write_results();
  }

  void accumulate(void (*kernel)(const TablePass&, double*), double identity) {
    double* tables = tables_.data();
    parallel_tasks(parts_, [&](int64_t part) {
      double* table = tables + part * cells_;
      // A literal 0 lets this be a memset.
      identity == 0 ? std::fill_n(table, cells_, 0.0) : std::fill_n(table, cells_, identity);
      kernel(slice(share_start(rows(), parts_, part), share_start(rows(), parts_, part + 1)),
             table);
    });
  }

  // Leaves the result in the first table.
  void merge(void (*kernel)(double*, const double*, int64_t)) {
    double* tables = tables_.data();
    if (parts_ == 1) return;
    parallel_ranges(cells_, kGrainElements, [&](int64_t begin, int64_t end) {
      for (int64_t part = 1; part < parts_; ++part) {
        kernel(tables + begin, tables + part * cells_ + begin, end - begin);
      }
    });
  }

  bool write_results() {
    std::atomic<bool> in_range{true};
    parallel_ranges(rows(), 2 * kGrainElements / pass_.panel.width,
                    [&](int64_t begin, int64_t end) {
                      if (!job_.kernels.write_results(slice(begin, end), tables_.data()))
                        in_range = false;
                    });
    return in_range;
  }

  int64_t rows() const { return pass_.end - pass_.begin; }

  TablePass slice(int64_t begin, int64_t end) const {
    return {pass_.panel, pass_.slots, pass_.begin + begin, pass_.begin + end, pass_.shifts};
  }

  const SoftmaxJob& job_;
  TablePass pass_;
  int64_t parts_;
  int64_t cells_;
  Scratch<double> tables_;
};

// The quick way for tables that fit in a core's cache. Returns false if a total was out of range.
bool run_shares(const SoftmaxJob& job, const TablePass& pass, int64_t groups, int64_t shares) {
  const int64_t cells = round_up(groups * pass.slots.pitch, 2 * kCellsPerLine);
  const int64_t counts_at = cells * (8 + real_size(job));
  const int64_t share_bytes = counts_at + round_up(groups, 64);
  const Scratch<uint8_t> memory(shares * share_bytes);
  SharePass passes[kMaxShares];
  const void* tables[kMaxShares];
  for (int64_t share = 0; share < shares; ++share) {
    uint8_t* own = memory.data() + share * share_bytes;
    const TablePass rows{pass.panel, pass.slots, share_start(job.rows, shares, share),
                         share_start(job.rows, shares, share + 1), nullptr};
    passes[share] = {rows, groups, own + cells * 8, reinterpret_cast<double*>(own),
                     own + counts_at};
    tables[share] = passes[share].totals;
  }
  parallel_tasks(shares, [&](int64_t share) { job.kernels.add_share(passes[share]); });
  std::atomic<bool> in_range{true};
  parallel_tasks(shares, [&](int64_t share) {
    if (!job.kernels.write_share(passes[share], tables, shares)) in_range = false;
  });
  return in_range;
}

// What a column of one group costs: a total for each part, and perhaps a shift.
int64_t cell_bytes(const SoftmaxJob& job, int64_t parts) {
  const bool may_shift = job.kernels.raise_maxima != nullptr;
  return parts * sizeof(double) + (may_shift ? real_size(job) : 0);
}

void run_in_group_order(SoftmaxJob job, Integers ids, int64_t first_id, int64_t groups) {
  const GroupOrder sorted(ids, job.rows, first_id, groups);
  job.whole.order = sorted.order();
  job.whole.order_count = job.rows;
  run_segments(job, {sorted.boundaries(), true}, groups);
}

// Ids lie in [first_id, first_id + groups). Panels narrow until their tables fit in `budget`.
void run_dense_ids(const SoftmaxJob& job, Integers ids, int64_t first_id, int64_t groups,
                   int64_t budget) {
  const bool fixed_parts = at::globalContext().deterministicAlgorithms();
  const int64_t threads = available_threads();
  // Rows of several cache lines are read as fast in any order, and then need no table.
  if (job.whole.width * job.element_size >= kGatheredRowBytes && job.rows < 64 * groups) {
    return run_in_group_order(job, ids, first_id, groups);
  }

  const auto fits = [&](int64_t width, int64_t parts) {
    return groups * pitch_of(width) * cell_bytes(job, parts) <= budget;
  };
  int64_t width = std::min(job.whole.width, kMaxPanelWidth);
  while (width > 1 && !fits(width, 1)) width = pitch_of(width) / 2;

  // A part must add more rows than it has slots to clear and merge.
  int64_t parts = std::min({fixed_parts ? kDeterministicParts : threads,
                            job.rows * width / kGrainElements, job.rows / groups});
  while (parts > 1 && !fits(width, parts)) --parts;
  parts = std::max<int64_t>(parts, 1);

  const int64_t cells = groups * pitch_of(width);
  const bool by_shares = !fixed_parts && parts <= kMaxShares &&
                         cells * real_size(job) <= kCachedTableBytes &&
                         parts * (cells * (8 + real_size(job)) + groups + 256) <= budget;

  for (int64_t column = 0; column < job.whole.width; column += width) {
    const Panel panel = job.panel(column, width);
    const TablePass pass{panel, {ids, first_id, pitch_of(panel.width)}, 0, job.rows, nullptr};
    if (by_shares && run_shares(job, pass, groups, parts)) continue;
    TableRun(job, pass, groups, parts).run();
  }
}

}  // namespace

void run_unsorted_ids(const SoftmaxJob& job, Integers ids, const IntegerSummary& summary) {
  const int64_t spread = summary.greatest - summary.least;
  const int64_t slot_bytes =
      pitch_of(std::min(job.whole.width, kMaxPanelWidth)) * cell_bytes(job, 1);
  // Clearing a few unused slots for each row is cheaper than hashing it.
  if (spread < job.rows || spread < std::min(4 * job.rows, job.scratch_budget / slot_bytes)) {
    return run_dense_ids(job, ids, summary.least, spread + 1, job.scratch_budget);
  }
  const DenseIds dense = renumber(ids, job.rows);
  const int64_t id_bytes = job.rows * (dense.ids.is_64_bit ? 8 : 4);
  run_dense_ids(job, dense.ids, 0, dense.groups, job.scratch_budget - id_bytes);
}

void run_long_group(const SoftmaxJob& job, const Panel& panel, int64_t begin, int64_t end) {
  const int64_t parts = std::clamp<int64_t>((end - begin) * panel.width / (2 * kGrainElements), 1,
                                            kMaxLongGroupParts);
  const TablePass pass{panel, {{nullptr, false}, 0, pitch_of(panel.width)}, begin, end, nullptr};
  TableRun(job, pass, 1, parts).run();
}

}  // namespace ascend_ragged::cpu
