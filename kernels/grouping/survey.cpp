// Reads an index or a list of boundaries once and reports whether it is in order. For an index it
// also marks where the id changes, and draws the samples that a sort would need.
#include "../common/vector.h"
#include "tiling.h"

namespace ascend_ragged::device {

using grouping::kSurveyTile;

class Survey {
 public:
  __aicore__ inline Survey(TPipe& pipe, const Integers& values, int64_t count)
      : values_(values), count_(count) {
    pipe.InitBuffer(tiles_, 2, kRawWords * sizeof(int32_t));
    pipe.InitBuffer(changes_, 2, kSurveyTile / 8);
    offsets_ = vec::new_iota(pipe, kSurveyTile);
    vec::mul(offsets_, offsets_, values.words_each() * 4, kSurveyTile);
    left_ = vec::zeros<int32_t>(pipe, kSurveyTile + kRepeatWords);
    right_ = vec::zeros<int32_t>(pipe, kSurveyTile + kRepeatWords);
    all_bits_ = vec::zeros<int32_t>(pipe, kRawWords);
    same_ = vec::new_mask(pipe, kSurveyTile);
    rising_ = vec::new_mask(pipe, kSurveyTile);
    high_same_ = vec::new_mask(pipe, kSurveyTile);
    high_rising_ = vec::new_mask(pipe, kSurveyTile);
    falls_ = vec::new_mask(pipe, kSurveyTile);
    samples_ = scratch<int32_t>(pipe, grouping::kSortTile * values.words_each());
  }

  // Surveys [begin, end). A `sample_stride` of 0 asks for neither samples nor change bits.
  __aicore__ inline void run(int64_t begin, int64_t end, const Gm<uint8_t>& change_bits,
                             const Gm<int32_t>& samples, int64_t sample_stride) {
    const int64_t first_sample = sample_stride > 0 ? ceil_div(begin, sample_stride) : 0;
    int64_t sample = first_sample;
    fetch(begin, end);
    for (int64_t first = begin; first < end; first += kSurveyTile) {
      const int32_t tile_count = fitting(end - first, kSurveyTile);
      const int32_t pairs = fitting(count_ - 1 - first, tile_count);
      Ub<int32_t> raw = tiles_.DeQue<int32_t>();
      order<HardEvent::MTE2_S>();
      if (first + kSurveyTile < end) fetch(first + kSurveyTile, end);
      for (; sample_stride > 0 && sample * sample_stride < first + tile_count; ++sample) {
        keep_sample(raw, sample * sample_stride - first, sample - first_sample);
      }
      vec::bit_or(as<uint16_t>(all_bits_), as<uint16_t>(all_bits_), as<uint16_t>(raw),
                  2 * tile_count * values_.words_each());
      if (pairs > 0) {
        compare_neighbours(raw, pairs);
        if (sample_stride > 0) store_changes(change_bits[first / 8], pairs);
      }
      tiles_.FreeTensor(raw);
    }
    if (sample > first_sample) {
      store_from_scalar(samples[first_sample * values_.words_each()], samples_,
                        static_cast<int32_t>(sample - first_sample) * values_.words_each());
    }
  }

  __aicore__ inline bool saw_a_fall() {
    return vec::compress(left_, offsets_, falls_, kSurveyTile) > 0;
  }

  __aicore__ inline bool saw_wide_ids() {
    if (values_.is_64_bit()) {
      vec::take_word(left_, all_bits_, vec::Word::kLow, kSurveyTile);
      vec::take_word(right_, all_bits_, vec::Word::kHigh, kSurveyTile);
    } else {
      vec::copy(left_, all_bits_, kSurveyTile);
      vec::fill(right_, 0, kSurveyTile);
    }
    vec::shift_right(as<uint32_t>(left_), as<uint32_t>(left_), grouping::kKeyBits, kSurveyTile);
    vec::equal(same_, left_, 0, kSurveyTile);
    vec::equal(high_same_, right_, 0, kSurveyTile);
    vec::bit_and(same_, same_, high_same_, vec::mask_words(kSurveyTile));
    return vec::compress(left_, offsets_, same_, kSurveyTile) < kSurveyTile;
  }

 private:
  static constexpr int32_t kRawWords = 2 * kSurveyTile + kBlockWords;

  // A tile comes with the value that follows it.
  __aicore__ inline void fetch(int64_t first, int64_t end) {
    Ub<int32_t> raw = tiles_.AllocTensor<int32_t>();
    order<HardEvent::S_MTE2>();
    values_.load_to(raw, first, fitting(smaller(end + 1, count_) - first, kSurveyTile + 1));
    tiles_.EnQue(raw);
  }

  __aicore__ inline void keep_sample(const Ub<int32_t>& raw, int32_t position, int32_t slot) {
    if (values_.is_64_bit()) {
      as<int64_t>(samples_).SetValue(slot, as<int64_t>(raw).GetValue(position));
    } else {
      samples_.SetValue(slot, raw.GetValue(position));
    }
  }

  // Compares one word of each value with the same word of the next. A2 compares integers for
  // equality only, so a <= b is tested as max(a, b) == b. Unused lanes come out rising.
  __aicore__ inline void compare_words(const vec::Mask& same, const vec::Mask& rising,
                                       const Ub<int32_t>& raw, int32_t word, int32_t pairs) {
    if (values_.is_64_bit()) {
      vec::take_word(left_, raw, word == 0 ? vec::Word::kLow : vec::Word::kHigh, pairs);
      vec::pad(left_, 0, pairs);
    } else {
      vec::copy(left_, raw, pairs);
    }
    vec::gather(right_, raw, offsets_, 4 * (word + values_.words_each()), pairs);
    if (values_.is_64_bit() && word == 0) {  // A low word is unsigned.
      vec::add(left_, left_, vec::kInt32Min, pairs);
      vec::add(right_, right_, vec::kInt32Min, pairs);
    }
    vec::equal(same, left_, right_, pairs);
    vec::max(left_, left_, right_, pairs);
    vec::equal(rising, left_, right_, pairs);
  }

  __aicore__ inline void compare_neighbours(const Ub<int32_t>& raw, int32_t pairs) {
    const int32_t words = vec::mask_words(pairs);
    const int32_t last_repeat = round_up(pairs, kRepeatWords) - kRepeatWords;
    vec::fill(left_[last_repeat], 0, kRepeatWords);
    vec::fill(right_[last_repeat], 0, kRepeatWords);
    compare_words(same_, rising_, raw, 0, pairs);
    if (values_.is_64_bit()) {
      compare_words(high_same_, high_rising_, raw, 1, pairs);
      vec::bit_and(same_, same_, high_same_, words);
      vec::bit_not(high_same_, high_same_, words);
      vec::bit_or(rising_, rising_, high_same_, words);
      vec::bit_and(rising_, rising_, high_rising_, words);
    }
    vec::bit_not(rising_, rising_, words);
    vec::bit_or(falls_, falls_, rising_, words);
  }

  __aicore__ inline void store_changes(const Gm<uint8_t>& to, int32_t pairs) {
    vec::Mask changes = changes_.AllocTensor<uint16_t>();
    vec::bit_not(changes, same_, vec::mask_words(pairs));
    changes_.EnQue(changes);
    changes = changes_.DeQue<uint16_t>();
    store(to, as<uint8_t>(changes), ceil_div(pairs, 8));
    changes_.FreeTensor(changes);
  }

  Integers values_;
  int64_t count_;
  InQueue tiles_;
  OutQueue changes_;
  Ub<int32_t> offsets_, left_, right_, all_bits_, samples_;
  vec::Mask same_, rising_, high_same_, high_rising_, falls_;
};

}  // namespace ascend_ragged::device

// In order means: never falling, first in [0, first_at_most], last in [last_at_least,
// last_at_most]. Bit i of `change_bits` says that values i and i + 1 differ.
extern "C" __global__ __aicore__ void ragged_survey(GM_ADDR values, GM_ADDR findings,
                                                    GM_ADDR change_bits, GM_ADDR samples,
                                                    int64_t count, int64_t share,
                                                    int64_t first_at_most, int64_t last_at_least,
                                                    int64_t last_at_most, int64_t sample_stride,
                                                    int32_t value_bytes) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  TPipe pipe;
  const Integers integers(values, value_bytes);
  const int64_t core = AscendC::GetBlockIdx();
  const int64_t begin = core * share;
  const int64_t end = smaller(begin + share, count);
  Survey survey(pipe, integers, count);
  survey.run(begin, end, global<uint8_t>(change_bits), global<int32_t>(samples), sample_stride);

  bool disordered = survey.saw_a_fall();
  if (begin == 0) {
    const int64_t first = integers.at(0);
    disordered = disordered || first < 0 || first > first_at_most;
  }
  if (end == count) {
    const int64_t last = integers.at(count - 1);
    disordered = disordered || last < last_at_least || last > last_at_most;
  }
  const bool wide = (last_at_most >> grouping::kKeyBits) > 0 && survey.saw_wide_ids();
  const Ub<int32_t> report = scratch<int32_t>(pipe, kBlockWords);
  vec::fill(report, (disordered ? grouping::kDisordered : 0) | (wide ? grouping::kWideIds : 0),
            kBlockWords);
  order<HardEvent::V_MTE3>();
  store(global<int32_t>(findings)[core * kBlockWords], report, kBlockWords);
}
