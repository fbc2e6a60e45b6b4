// Sort32 and MrgSort. A record is 8 bytes: the score, and the index in the upper four.
#include "ub.h"

namespace npu_model {
namespace {

constexpr int64_t kRecord = 8;

float score_at(const uint8_t* data, DType type) {
  const float score = type == DType::kHalf ? widen(load<half>(data)) : load<float>(data);
  if (score != score) fail("sorts a NaN, whose place in the order is not documented");
  return score;
}

struct List {
  const uint8_t* records = nullptr;
  int length = 0, taken = 0;
  float head = 0;
};

void advance(List& list, DType type) {
  if (++list.taken == list.length) return;
  const float next = score_at(list.records + list.taken * kRecord, type);
  if (next > list.head) fail("a source list is not in descending order at record %d", list.taken);
  list.head = next;
}

// Returns the merged records. Ties go to the earlier list.
std::vector<uint64_t> merge(List* lists, int count, DType type, bool stop_when_exhausted) {
  std::vector<uint64_t> merged;
  while (true) {
    List* best = nullptr;
    for (List* list = lists; list != lists + count; ++list) {
      if (list->taken == list->length) {
        if (stop_when_exhausted) return merged;
      } else if (!best || list->head > best->head) {
        best = list;
      }
    }
    if (!best) return merged;
    merged.push_back(load<uint64_t>(best->records, best->taken));
    advance(*best, type);
  }
}

void check_repeatable(const Ub (&sources)[4], const AscendC::MrgSort4Info& info) {
  bool repeatable = info.validBit == 15 && !info.ifExhaustedSuspension;
  for (int i = 1; i < 4; ++i) {
    repeatable &= info.elementLengths[i] == info.elementLengths[0] &&
                  sources[i].address == sources[i - 1].address + info.elementLengths[0] * kRecord;
  }
  if (!repeatable)
    fail("repeatTimes above 1 needs four equal adjacent lists and no ifExhaustedSuspension");
}

}  // namespace

void sort32(const Ub& dst, const Ub& scores, const Ub& indices, int64_t repeats) {
  enter("Sort32");
  check_dtype(Floats{}, dst.type);
  for (const Ub& ub : {dst, scores, indices}) check_aligned(ub);
  check_range("repeatTime", repeats, 0, 255);
  issue_vector(repeats, Overlap::kForbidden);
  const int size = size_of(dst.type);
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    const uint8_t* keys = read_ub(scores, repeat * 32 * size, 32 * size);
    const uint8_t* payloads = read_ub(indices, repeat * 32 * 4, 32 * 4);
    uint8_t* records = write_ub(dst, repeat * 32 * kRecord, 32 * kRecord);
    float values[32];
    for (int i = 0; i < 32; ++i) values[i] = score_at(keys + i * size, dst.type);
    for (int i = 0; i < 32; ++i) {
      int rank = 0;
      for (int j = 0; j < 32; ++j)
        rank += (values[j] > values[i]) | ((values[j] == values[i]) & (j < i));
      store<uint32_t>(records, 2 * rank,
                      size == 2 ? load<uint16_t>(keys, i) : load<uint32_t>(keys, i));
      store(records, 2 * rank + 1, load<uint32_t>(payloads, i));
    }
  }
}

void merge_sort(const Ub& dst, const Ub (&sources)[4], const AscendC::MrgSort4Info& info) {
  enter("MrgSort");
  check_dtype(Floats{}, dst.type);
  check_aligned(dst);
  if (info.validBit != 3 && info.validBit != 7 && info.validBit != 15)
    fail("out of range: validBit is %d, expected 3, 7 or 15", info.validBit);
  if (info.repeatTimes > 1) check_repeatable(sources, info);
  const int count = __builtin_popcount(info.validBit);
  int64_t bytes = 0;
  for (int i = 0; i < count; ++i) {
    check_range("a list's length", info.elementLengths[i], 0, 4095);
    check_aligned(sources[i], kRecord);
    bytes += info.elementLengths[i] * kRecord;
  }
  issue_vector(info.repeatTimes * ((bytes + 255) / 256), Overlap::kForbidden);
  core.has_merged = info.ifExhaustedSuspension;
  for (int64_t repeat = 0; repeat < info.repeatTimes; ++repeat) {
    List lists[4];
    for (int i = 0; i < count; ++i) {
      lists[i].length = info.elementLengths[i];
      if (lists[i].length == 0) continue;
      lists[i].records = read_ub(sources[i], repeat * bytes, lists[i].length * kRecord);
      lists[i].head = score_at(lists[i].records, dst.type);
    }
    const std::vector<uint64_t> merged = merge(lists, count, dst.type, info.ifExhaustedSuspension);
    uint8_t* records = write_ub(dst, repeat * bytes, merged.size() * kRecord);
    for (size_t i = 0; i < merged.size(); ++i) store(records, i, merged[i]);
    for (int i = 0; i < 4; ++i) core.merged[i] = lists[i].taken;
  }
}

void merged_counts(uint16_t (&counts)[4]) {
  enter("GetMrgSortResult");
  if (!core.has_merged) fail("must follow a MrgSort with ifExhaustedSuspension");
  issue({PIPE_S, core.call});
  std::copy_n(core.merged, 4, counts);
}

}  // namespace npu_model
