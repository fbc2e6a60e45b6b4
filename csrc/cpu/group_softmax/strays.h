// A few elements whose totals were out of range, as those of a masked node are. Computing them
// again by themselves is far cheaper than taking every group's maximum.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "csrc/cpu/group_softmax/job.h"

namespace ascend_ragged::cpu::group_softmax {

class Strays {
 public:
  Strays(const SoftmaxJob& job, const TablePass& pass);

  // Looks for them in some of the pass's rows. Any thread may call this.
  void find(int64_t begin, int64_t end, const void* totals);
  bool are_too_many() const { return too_many_; }
  void write_results();

 private:
  struct Stray {
    int64_t cell, row;
  };

  const SoftmaxJob& job_;
  const TablePass pass_;
  const size_t most_;
  std::atomic<bool> too_many_{false};
  std::mutex mutex_;
  std::vector<Stray> strays_;
};

}  // namespace ascend_ragged::cpu::group_softmax
