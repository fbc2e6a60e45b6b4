// Reads what the survey found.
#pragma once

#include "../common/memory.h"
#include "tiling.h"

namespace ascend_ragged::device {

__aicore__ inline int32_t read_findings(TPipe& pipe, GM_ADDR findings, int32_t survey_cores) {
  const int32_t words = survey_cores * kBlockWords;
  // Whole repeats keep the buffers that follow aligned for Sort32.
  const Ub<int32_t> reports = scratch<int32_t>(pipe, round_up(words, kRepeatWords));
  load_for_scalar(reports, global<int32_t>(findings), words);
  int32_t found = 0;
  for (int32_t word = 0; word < words; word += kBlockWords) found |= reports.GetValue(word);
  return found;
}

}  // namespace ascend_ragged::device
