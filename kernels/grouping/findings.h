// How the survey's cores report what they found, and how later launches read it.
#pragma once

#include "../common/vector.h"
#include "tiling.h"

namespace ascend_ragged::device {

__aicore__ inline int32_t findings_copy_words(int32_t survey_cores) {
  return round_up(survey_cores * kBlockWords, grouping::kLineWords);
}

__aicore__ inline void write_findings(TPipe& pipe, GM_ADDR findings, int32_t found) {
  constexpr int32_t kWords = grouping::kFindingsCopies * kBlockWords;
  const Ub<int32_t> report = scratch<int32_t>(pipe, kWords);
  vec::fill(report, found, kWords);
  order<HardEvent::V_MTE3>();
  store_rows(global<int32_t>(findings)[AscendC::GetBlockIdx() * kBlockWords], report,
             grouping::kFindingsCopies, kBlockWords,
             findings_copy_words(static_cast<int32_t>(AscendC::GetBlockNum())));
}

__aicore__ inline int32_t read_findings(TPipe& pipe, GM_ADDR findings, int32_t survey_cores) {
  const int32_t words = survey_cores * kBlockWords;
  const int64_t copy = AscendC::GetBlockIdx() % grouping::kFindingsCopies;
  // Whole repeats keep the buffers that follow aligned for Sort32.
  const Ub<int32_t> reports = scratch<int32_t>(pipe, round_up(words, kRepeatWords));
  load_for_scalar(reports, global<int32_t>(findings)[copy * findings_copy_words(survey_cores)],
                  words);
  int32_t found = 0;
  for (int32_t word = 0; word < words; word += kBlockWords) found |= reports.GetValue(word);
  return found;
}

}  // namespace ascend_ragged::device
