// What the logits kernel is given, and one row's share of it.
#pragma once

#include "../common/floats.h"
#include "launch.h"

namespace ascend_ragged::sampling {

using vec::FloatBits;
using vec::from_bits;

__aicore__ inline float minus_infinity() { return from_bits(vec::kMinusInfinityBits); }

// Waits for the vector unit's results, and reads them.
__aicore__ inline void read_floats(float* to, const Ub<float>& from, int32_t count) {
  order<HardEvent::V_S>();
  for (int32_t i = 0; i < count; ++i) to[i] = from.GetValue(i);
  order<HardEvent::S_V>();
}

struct Settings {
  float temperature, top_p, min_p;
  int32_t top_k;  // 0 if off.
  bool bad, greedy;
  float divisor = 1;  // Of the filtered logits.
};

struct Arguments : LogitsLaunch {
  bool draws;  // Samples, rather than filters.

  // Of the buffers for a slice, which hold a long row's shortlist too.
  __aicore__ inline int32_t capacity() const { return slices > 1 ? kMaxSlice : slice_length; }

  __aicore__ inline int32_t length_of(int32_t slice) const {
    return fitting(vocabulary - static_cast<int64_t>(slice) * slice_length, slice_length);
  }

  __aicore__ inline Gm<uint8_t> slice_in(GM_ADDR matrix, int64_t row, int32_t slice) const {
    return global<uint8_t>(matrix)[(row * vocabulary + slice * slice_length) * bytes_of(type)];
  }

  __aicore__ inline Settings settings_of(int64_t row) const {
    Settings s = {setting(row_temperature, row, temperature),
                  setting(row_top_p, row, top_p),
                  setting(row_min_p, row, min_p),
                  0,
                  false,
                  false};
    const int64_t k = row_top_k != nullptr ? Integers(row_top_k, top_k_bytes).at(row) : top_k;
    s.bad = k < -1 || !(s.temperature >= 0 && s.temperature <= -vec::kLowestFloat) ||
            !(s.top_p >= 0 && s.top_p <= 1) || !(s.min_p >= 0 && s.min_p <= 1);
    const int64_t kept = larger<int64_t>(k, min_tokens);
    s.top_k = k > 0 && kept < vocabulary ? static_cast<int32_t>(kept) : 0;
    const float divisor = divides && s.temperature > 0 ? s.temperature : 1;
    if (s.temperature == 0 || (s.top_k == 1 && !keep_ties)) s = {1, 1, 0, 0, s.bad, true};
    s.divisor = divisor;
    return s;
  }

  __aicore__ inline static float setting(GM_ADDR per_row, int64_t row, float otherwise) {
    return per_row != nullptr ? global<float>(per_row).GetValue(row) : otherwise;
  }
};

// The words of a slice's record of its candidates. Those of a single value are not listed.
enum Candidates { kHighest, kMinusLowest, kCount, kMassBeyond };

// Where the slices leave the candidates of one bracket, and where a search may narrow them down.
struct CandidateList {
  Gm<float> counts, histograms, logits, narrowed;
};

// A row's workspace. Each slice has a block of each record but the histograms, which take four,
// and the leaders, which take eight.
struct RowMemory {
  Gm<float> cut, extents, tallies, histograms, leaders;
  CandidateList lists[2];

  __aicore__ inline void locate(const Arguments& args, int64_t row) {
    cut = global<float>(args.workspace)[row * args.row_words];
    extents = cut[kBlockWords];
    tallies = extents[args.slices * kBlockWords];
    histograms = tallies[args.slices * kBlockWords];
    leaders = histograms[args.slices * 2 * kPivots];
    Gm<float> next = leaders[args.slices * kRepeatWords];
    for (int32_t i = 0; i < 2; ++i) {
      lists[i].counts = next;
      lists[i].histograms = next[args.slices * kBlockWords];
      lists[i].logits = lists[i].narrowed = lists[i].histograms[args.slices * 2 * kPivots];
      if (i == 0) next = lists[i].logits[args.slices * args.slice_length];
    }
  }
};

// The logits above `value` are kept, and the first `ties` that equal it.
struct Cut {
  static constexpr int32_t kAllTies = kMaxVocabulary;

  float value;
  int32_t ties;

  __aicore__ inline bool keeps_less_than(const Cut& other) const {
    return value > other.value || (value == other.value && ties < other.ties);
  }
};

// Logits in (low, high].
struct Bracket {
  float low, high;
};

}  // namespace ascend_ragged::sampling
