// Reads an index or a list of boundaries once and reports whether it is in order. For an index it
// also marks where the id changes, and draws the samples that a sort would need.
#include "findings.h"
#include "samples.h"

namespace ascend_ragged::grouping {

// It first narrows int64 values to int32, which saturates. That is far quicker than comparing both
// words, and gives the same verdict unless wide values are allowed and present.
class Survey {
 public:
  __aicore__ inline Survey(TPipe& pipe, const Integers& values, int64_t count)
      : values_(values), count_(count) {
    pipe.InitBuffer(tiles_, 2, kRawWords * sizeof(int32_t));
    pipe.InitBuffer(changes_, 2, kSurveyTile / 8);
    offsets_ = vec::new_iota(pipe, kSurveyTile);
    vec::mul(offsets_, offsets_, 4, kSurveyTile);
    narrowed_ = scratch<int32_t>(pipe, kSurveyTile + kRepeatWords);
    left_ = vec::zeros<int32_t>(pipe, kSurveyTile + kRepeatWords);
    right_ = vec::zeros<int32_t>(pipe, kSurveyTile + kRepeatWords);
    all_bits_ = vec::zeros<int32_t>(pipe, kSurveyTile);
    same_ = vec::new_mask(pipe, kSurveyTile);
    rising_ = vec::new_mask(pipe, kSurveyTile);
    high_same_ = vec::new_mask(pipe, kSurveyTile);
    high_rising_ = vec::new_mask(pipe, kSurveyTile);
    falls_ = vec::new_mask(pipe, kSurveyTile);
  }

  // Surveys [begin, end).
  __aicore__ inline void run(int64_t begin, int64_t end, const Gm<uint8_t>& change_bits,
                             bool marks_changes, Samples& samples) {
    fetch(begin, end);
    for (int64_t first = begin; first < end; first += kSurveyTile) {
      const int32_t tile_count = fitting(end - first, kSurveyTile);
      const int32_t pairs = fitting(count_ - 1 - first, tile_count);
      Ub<int32_t> raw = tiles_.DeQue<int32_t>();
      order<HardEvent::MTE2_S>();
      if (first + kSurveyTile < end) fetch(first + kSurveyTile, end);
      if (!by_words_) {
        vec::narrow_integers(narrowed_, raw, values_, pairs + 1);
        vec::bit_or(as<uint16_t>(all_bits_), as<uint16_t>(all_bits_), as<uint16_t>(narrowed_),
                    2 * tile_count);
      }
      if (pairs > 0) {
        compare_neighbours(by_words_ ? raw : narrowed_, pairs);
        if (marks_changes) store_changes(change_bits[first / 8], pairs);
      }
      samples.draw(raw, first, tile_count);
      tiles_.FreeTensor(raw);
    }
  }

  // Has the next run compare whole int64 values.
  __aicore__ inline void start_again_by_words() {
    by_words_ = true;
    vec::mul(offsets_, offsets_, 2, kSurveyTile);
    vec::fill(falls_, 0, vec::mask_words(kSurveyTile));
    AscendC::PipeBarrier<PIPE_MTE3>();  // The change bits are written again.
  }

  __aicore__ inline bool saw_a_fall() { return !is_all(falls_, 0); }

  __aicore__ inline bool saw_wide_ids() {
    vec::shift_right(as<uint32_t>(left_), as<uint32_t>(all_bits_), kKeyBits, kSurveyTile);
    vec::equal(same_, left_, 0, kSurveyTile);
    return !is_all(same_, -1);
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

  // Whether every 32 bits of a tile's mask equal `bits`.
  __aicore__ inline bool is_all(const vec::Mask& mask, int32_t bits) {
    constexpr int32_t kWords = kSurveyTile / 32;
    vec::equal(rising_, as<int32_t>(mask), bits, kWords);
    return vec::compress(narrowed_, offsets_, rising_, kWords) == kWords;
  }

  // Compares one word of each value with the same word of the next. A2 compares integers for
  // equality only, so a <= b is tested as max(a, b) == b. Unused lanes come out rising.
  __aicore__ inline void compare_words(const vec::Mask& same, const vec::Mask& rising,
                                       const Ub<int32_t>& raw, int32_t word, int32_t pairs) {
    if (by_words_) {
      vec::gather(left_, raw, offsets_, 4 * word, pairs);
    } else {
      vec::copy(left_, raw, pairs);
    }
    vec::gather(right_, raw, offsets_, by_words_ ? 8 + 4 * word : 4, pairs);
    if (by_words_ && word == 0) {  // A low word is unsigned.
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
    if (by_words_) {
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
  bool by_words_ = false;
  InQueue tiles_;
  OutQueue changes_;
  Ub<int32_t> offsets_, narrowed_, left_, right_, all_bits_;
  vec::Mask same_, rising_, high_same_, high_rising_, falls_;
};

static __aicore__ inline void run(const SurveyLaunch& args) {
  TPipe pipe;
  const Integers integers(args.values, args.value_bytes);
  const int64_t core = AscendC::GetBlockIdx();
  const int64_t begin = core * args.share;
  const int64_t end = smaller(begin + args.share, args.count);
  Survey survey(pipe, integers, args.count);
  Samples drawn(pipe, integers.words_each(), args.count, args.sample_stride, begin);
  bool wide = false;
  while (true) {
    survey.run(begin, end, global<uint8_t>(args.grouping)[4 * Layout{args.count}.changes()],
               args.sample_stride > 0, drawn);
    if (wide) break;
    wide = (args.last_at_most >> kKeyBits) > 0 && survey.saw_wide_ids();
    if (!wide || !integers.is_64_bit()) break;
    survey.start_again_by_words();
  }
  drawn.store_to(global<int32_t>(args.samples));

  bool disordered = survey.saw_a_fall();
  if (begin == 0) {
    const int64_t first = integers.at(0);
    disordered = disordered || first < 0 || first > args.first_at_most;
  }
  if (end == args.count) {
    const int64_t last = integers.at(args.count - 1);
    disordered = disordered || last < args.last_at_least || last > args.last_at_most;
  }
  write_findings(pipe, args.grouping, (disordered ? kDisordered : 0) | (wide ? kWideIds : 0));
}

}  // namespace ascend_ragged::grouping

extern "C" __global__ __aicore__ void ragged_survey(RAGGED_PARAMETERS(RAGGED_SURVEY)) {
  RAGGED_RUN(grouping::SurveyLaunch, RAGGED_SURVEY);
}
