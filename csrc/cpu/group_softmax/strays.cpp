#include "csrc/cpu/group_softmax/strays.h"

#include <cstring>
#include <tuple>

#include "csrc/cpu/runtime/memory.h"
#include "csrc/cpu/runtime/simd/softmax_range.h"

namespace ascend_ragged::cpu::group_softmax {

Strays::Strays(const SoftmaxJob& job, const TablePass& pass)
    : job_(job), pass_(pass), most_((pass.end - pass.begin) * pass.panel.width / 256) {}

void Strays::find(int64_t begin, int64_t end, const void* totals) {
  const Slots& slots = pass_.slots;
  if (!slots.ids.data) return void(too_many_ = true);  // They are whole columns.
  std::vector<Stray> found;
  const auto search = [&, width = pass_.panel.width](const auto* table) {
    using Range = SoftmaxRange<std::decay_t<decltype(*table)>>;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t first = (integer_at(slots.ids, row) - slots.first_id) * slots.pitch;
      for (int64_t cell = first; cell < first + width; ++cell) {
        if (table[cell] >= Range::kLeastTotal && table[cell] <= Range::kGreatestTotal) continue;
        found.push_back({cell, row});
      }
    }
  };
  job_.element_size == 8 ? search(static_cast<const double*>(totals))
                         : search(static_cast<const float*>(totals));
  const std::lock_guard<std::mutex> lock(mutex_);
  if (strays_.size() + found.size() > most_) return void(too_many_ = true);
  strays_.insert(strays_.end(), found.begin(), found.end());
}

// Each cell of the table becomes a group of one column.
void Strays::write_results() {
  if (strays_.empty()) return;
  std::sort(strays_.begin(), strays_.end(), [](const Stray& a, const Stray& b) {
    return std::tie(a.cell, a.row) < std::tie(b.cell, b.row);
  });
  const int64_t count = strays_.size(), size = job_.element_size;
  const Panel& panel = pass_.panel;
  const Scratch<char> values(count * size), results(count * size);
  const Scratch<int64_t> cells(count);
  const auto column_of = [&](const Stray& stray) { return stray.cell % pass_.slots.pitch; };
  for (int64_t i = 0; i < count; ++i) {
    const int64_t at = strays_[i].row * panel.values.row_stride +
                       column_of(strays_[i]) * panel.values.column_stride;
    std::memcpy(values.data() + i * size, static_cast<const char*>(panel.values.data) + at * size,
                size);
    cells.data()[i] = strays_[i].cell;
  }
  const Matrix column{values.data(), 1, 1};
  const SoftmaxJob job{job_.kernels, {column, column, results.data(), 1, 1, count}, size, 0};
  walk_sorted_ids({cells.data(), true}, count, job.work());
  for (int64_t i = 0; i < count; ++i) {
    const int64_t at = strays_[i].row * panel.out_row_stride + column_of(strays_[i]);
    std::memcpy(static_cast<char*>(panel.out) + at * size, results.data() + i * size, size);
  }
}

}  // namespace ascend_ragged::cpu::group_softmax
