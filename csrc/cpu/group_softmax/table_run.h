// Groups totalled in a table with a slot for each. The rows are read twice, in order: to add their
// terms to the table, and to write their results. For the first pass they are split into parts,
// each with a table of its own, so no atomic is needed and sums have a fixed order.
#pragma once

#include "csrc/cpu/group_softmax/job.h"
#include "csrc/cpu/grouping/routes.h"

namespace ascend_ragged::cpu::group_softmax {

// The scratch memory that run_through_table needs. It takes more only within the job's budget.
int64_t table_bytes(const SoftmaxJob& job, const TablePass& pass, int64_t parts);

void run_through_table(const SoftmaxJob& job, const TablePass& pass, int64_t parts);

}  // namespace ascend_ragged::cpu::group_softmax
