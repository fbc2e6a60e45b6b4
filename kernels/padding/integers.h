// Tiles of integers: reading and writing both widths, and arithmetic across their lanes.
#pragma once

#include "../common/vector.h"
#include "launch.h"

namespace ascend_ragged::padding {

// Reads tiles as int32, saturating. Two may be on their way at once.
class IntegerReader {
 public:
  __aicore__ inline explicit IntegerReader(TPipe& pipe) { pipe.InitBuffer(tiles_, 2, kTile * 8); }

  __aicore__ inline void fetch(const Integers& from, int64_t first, int32_t count) {
    Ub<int32_t> raw = tiles_.AllocTensor<int32_t>();
    from.load_to(raw, first, count);
    tiles_.EnQue(raw);
  }

  __aicore__ inline void take(const Ub<int32_t>& to, const Integers& from, int32_t count) {
    Ub<int32_t> raw = tiles_.DeQue<int32_t>();
    vec::narrow_integers(to, raw, from, count);
    tiles_.FreeTensor(raw);
  }

  __aicore__ inline void drop() {
    Ub<int32_t> raw = tiles_.DeQue<int32_t>();
    tiles_.FreeTensor(raw);
  }

 private:
  InQueue tiles_;
};

class IntegerWriter {
 public:
  __aicore__ inline explicit IntegerWriter(TPipe& pipe, int32_t tile = kTile) {
    pipe.InitBuffer(tiles_, 2, tile * 8);
  }

  // Writes `words` words as they are, or widened where the array's elements have 8 bytes.
  __aicore__ inline void write(GM_ADDR array, int32_t bytes_each, int64_t first,
                               const Ub<int32_t>& values, int32_t words) {
    if (words == 0) return;
    const Ub<int32_t> raw = claim();
    if (bytes_each == 8) {
      vec::cast(as<int64_t>(raw), values, AscendC::RoundMode::CAST_NONE, words);
    } else {
      vec::copy(raw, values, words);
    }
    send(array, first * (bytes_each / 4), raw, words * (bytes_each / 4));
  }

  // A buffer to compute in, which must then be sent.
  __aicore__ inline Ub<int32_t> claim() { return tiles_.AllocTensor<int32_t>(); }

  __aicore__ inline void send(GM_ADDR array, int64_t first_word, Ub<int32_t> raw, int32_t words) {
    tiles_.EnQue(raw);
    raw = tiles_.DeQue<int32_t>();
    store(global<int32_t>(array)[first_word], raw, words);
    tiles_.FreeTensor(raw);
  }

 private:
  OutQueue tiles_;
};

// Work across the lanes of a tile.
class Lanes {
 public:
  __aicore__ inline explicit Lanes(TPipe& pipe, int32_t iota_lanes = kTile)
      : iota_(vec::new_iota(pipe, iota_lanes)),
        offsets_(scratch<int32_t>(pipe, kTile)),
        shifted_(scratch<int32_t>(pipe, kTile)),
        staged_(scratch<int32_t>(pipe, kBlockWords + kTile)),
        same_(vec::new_mask(pipe, kTile)) {}

  __aicore__ inline const Ub<int32_t>& iota() const { return iota_; }

  // to[i] = from[i - lanes], or `entering` where there is no such lane.
  __aicore__ inline void shift(const Ub<int32_t>& to, const Ub<int32_t>& from, int32_t lanes,
                               int32_t entering, int32_t count) {
    vec::fill(staged_, entering, kBlockWords);
    vec::copy(staged_[kBlockWords], from, count);
    vec::add(offsets_, iota_, kBlockWords - lanes, count);
    if (lanes > kBlockWords) vec::max(offsets_, offsets_, 0, count);
    vec::mul(offsets_, offsets_, 4, count);
    vec::gather(to, staged_, offsets_, 0, count);
  }

  __aicore__ inline void running_sum(const Ub<int32_t>& values, int32_t count) {
    for (int32_t lanes = 1; lanes < count; lanes *= 2) {
      shift(shifted_, values, lanes, 0, count);
      vec::add(values, values, shifted_, count);
    }
  }

  __aicore__ inline bool differ(const Ub<int32_t>& a, const Ub<int32_t>& b, int32_t count) {
    vec::equal(same_, a, b, count);
    return vec::compress(shifted_, iota_, same_, count) < count;
  }

  __aicore__ inline int32_t sum(const Ub<int32_t>& values, int32_t count) {
    return fold<false>(values, count);
  }
  // Of values that are not negative.
  __aicore__ inline int32_t largest(const Ub<int32_t>& values, int32_t count) {
    return fold<true>(values, count);
  }

 private:
  template <bool kLargest>
  __aicore__ inline int32_t fold(const Ub<int32_t>& values, int32_t count) {
    vec::copy(shifted_, values, count);
    while (count > kBlockWords) {
      const int32_t half_count = round_up(ceil_div(count, 2), kBlockWords);
      if constexpr (kLargest) {
        vec::max(shifted_, shifted_, shifted_[half_count], count - half_count);
      } else {
        vec::add(shifted_, shifted_, shifted_[half_count], count - half_count);
      }
      count = half_count;
    }
    order<HardEvent::V_S>();
    int32_t result = 0;
    for (int32_t i = 0; i < count; ++i) {
      result = kLargest ? larger(result, shifted_.GetValue(i)) : result + shifted_.GetValue(i);
    }
    order<HardEvent::S_V>();
    return result;
  }

  Ub<int32_t> iota_, offsets_, shifted_, staged_;
  vec::Mask same_;
};

// What one core found in its share: a count, and a figure of which only the largest matters.
struct Tally {
  int32_t count = 0;
  int32_t peak = 0;

  __aicore__ inline void add(const Tally& other) {
    count += other.count;
    peak = larger(peak, other.peak);
  }
};

__aicore__ inline void write_tally(TPipe& pipe, GM_ADDR tallies, const Tally& tally) {
  write_pair(pipe, tallies, AscendC::GetBlockIdx(), tally.count, tally.peak);
}

// Adds up the tallies of all cores, and of those before this one.
__aicore__ inline void read_tallies(TPipe& pipe, GM_ADDR tallies, int32_t cores, Tally& before,
                                    Tally& all) {
  const Ub<int32_t> words = scratch<int32_t>(pipe, 4 * cores);
  load_for_scalar(words, global<int32_t>(tallies), 4 * cores);
  const int32_t own = AscendC::GetBlockIdx();
  for (int32_t core = 0; core < cores; ++core) {
    if (core == own) before = all;
    all.add({words.GetValue(4 * core), words.GetValue(4 * core + 2)});
  }
}

}  // namespace ascend_ragged::padding
