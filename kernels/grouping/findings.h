// How the survey's cores report what they found, and how later launches read it.
#pragma once

#include "../common/vector.h"
#include "launch.h"

namespace ascend_ragged::grouping {

__aicore__ inline void write_findings(TPipe& pipe, GM_ADDR grouping, int32_t found) {
  constexpr int32_t kWords = kFindingsCopies * kBlockWords;
  const Ub<int32_t> report = scratch<int32_t>(pipe, kWords);
  vec::fill(report, found | static_cast<int32_t>(AscendC::GetBlockNum()) << kFindingBits, kWords);
  order<HardEvent::V_MTE3>();
  store_rows(global<int32_t>(grouping)[AscendC::GetBlockIdx() * kBlockWords], report,
             kFindingsCopies, kBlockWords, kFindingsCopyWords);
}

// Its buffer is whole repeats, which keeps those that follow aligned for Sort32.
__aicore__ inline int32_t read_findings(TPipe& pipe, GM_ADDR grouping) {
  const int64_t copy = AscendC::GetBlockIdx() % kFindingsCopies;
  const Ub<int32_t> reports = scratch<int32_t>(pipe, kFindingsCopyWords);
  load_for_scalar(reports, global<int32_t>(grouping)[copy * kFindingsCopyWords],
                  kFindingsCopyWords);
  int32_t found = reports.GetValue(0);
  const int32_t cores = smaller(found >> kFindingBits, kMaxSurveyCores);
  for (int32_t core = 1; core < cores; ++core) found |= reports.GetValue(core * kBlockWords);
  return found;
}

// For a disordered index, whose bad ids were sorted last.
__aicore__ inline bool has_bad_id(GM_ADDR grouping, int64_t edges) {
  return global<int32_t>(grouping).GetValue(Layout{edges}.list() + edges - 1) < 0;
}

}  // namespace ascend_ragged::grouping
