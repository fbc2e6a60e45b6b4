// topp_sample: ATB's two counts in each row of running sums. Rounding can make a row dip, so every
// entry is read.
#include "../common/floats.h"
#include "launch.h"

namespace ascend_ragged::sampling {

class RunningSums {
 public:
  __aicore__ inline RunningSums(TPipe& pipe, const ToppLaunch& args)
      : args_(args),
        capacity_(round_up(fitting(args.vocabulary, kMaxSlice), kRepeatWords)),
        widened_(scratch<float>(pipe, capacity_)),
        highest_(vec::zeros<float>(pipe, capacity_)),
        spare_(vec::zeros<float>(pipe, capacity_)),
        offsets_(vec::zeros<int32_t>(pipe, capacity_)),
        iota_(vec::new_iota(pipe, capacity_)),
        mask_(vec::new_mask(pipe, capacity_)) {
    pipe.InitBuffer(in_, 2, capacity_ * bytes_of(args.type));
  }

  __aicore__ inline float element(GM_ADDR matrix, int64_t i) {
    fetch(matrix, i, 1);
    const Ub<float> x = take(1);
    order<HardEvent::V_S>();
    const float value = x.GetValue(0);
    order<HardEvent::S_V>();
    in_.FreeTensor(raw_);
    return value;
  }

  // How many of a row's sums compare so with `limit`. With `watches`, -1 if the row falls.
  __aicore__ inline int32_t count(int64_t row, AscendC::CMPMODE mode, float limit, bool watches) {
    const int64_t length = args_.vocabulary;
    int32_t total = 0;
    bool fell = false;
    before_ = vec::from_bits(vec::kMinusInfinityBits);
    fetch(args_.cum_probs, row * length, fitting(length, capacity_));
    for (int64_t first = 0; first < length; first += capacity_) {
      const int64_t next = first + capacity_;
      if (next < length)
        fetch(args_.cum_probs, row * length + next, fitting(length - next, capacity_));
      const int32_t count = fitting(length - first, capacity_);
      const Ub<float> x = take(count);
      vec::compare(mask_, x, mode, limit, count);
      total += marked(count);
      if (watches && !fell) fell = falls(x, count);
      in_.FreeTensor(raw_);
    }
    return fell ? -1 : total;
  }

 private:
  __aicore__ inline void fetch(GM_ADDR matrix, int64_t first, int32_t count) {
    const int32_t size = bytes_of(args_.type);
    const Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    load(raw, global<uint8_t>(matrix)[first * size], count * size);
    in_.EnQue(raw);
  }

  __aicore__ inline Ub<float> take(int32_t count) {
    raw_ = in_.DeQue<uint8_t>();
    const Ub<float> x = widen(raw_, args_.type, widened_, count);
    vec::pad(x, 0, count);
    return x;
  }

  __aicore__ inline int32_t marked(int32_t count) {
    return vec::compress(offsets_, iota_, mask_, count);
  }

  // Whether an entry lies over 2 % below an earlier one. Each entry's highest so far is found by
  // doubling, which stops at once if the entries never dip.
  __aicore__ inline bool falls(const Ub<float>& x, int32_t count) {
    vec::compare(mask_, x, AscendC::CMPMODE::GE, before_, count);
    vec::select(highest_, mask_, x, before_, count);  // This drops NaN too.
    for (int32_t distance = 1; distance < count; distance *= 2) {
      vec::add(offsets_, iota_, -distance, count);
      vec::max(offsets_, offsets_, 0, count);
      vec::mul(offsets_, offsets_, 4, count);
      vec::gather(spare_, highest_, offsets_, 0, count);
      vec::compare(mask_, highest_, AscendC::CMPMODE::LT, spare_, count);
      if (marked(count) == 0) break;
      vec::max(highest_, highest_, spare_, count);
    }
    order<HardEvent::V_S>();
    before_ = highest_.GetValue(count - 1);
    order<HardEvent::S_V>();
    vec::mul(spare_, highest_, 0.98f, count);
    vec::mul(highest_, highest_, 1.02f, count);
    vec::min(spare_, spare_, highest_, count);
    vec::compare(mask_, x, AscendC::CMPMODE::LT, spare_, count);
    return marked(count) > 0;
  }

  const ToppLaunch& args_;
  int32_t capacity_;
  Ub<float> widened_, highest_, spare_;
  Ub<int32_t> offsets_, iota_;
  vec::Mask mask_;
  InQueue in_;
  Ub<uint8_t> raw_;
  float before_ = 0;  // The highest entry of the row's earlier tiles.
};

static __aicore__ inline void run(const ToppLaunch& args) {
  TPipe pipe;
  RunningSums sums(pipe, args);
  const Ub<float> draws = scratch<float>(pipe, kMaxBatch);
  const Ub<int32_t> indices = scratch<int32_t>(pipe, kMaxBatch);
  const Ub<int32_t> ranges = scratch<int32_t>(pipe, kMaxBatch);
  for (int64_t first = AscendC::GetBlockIdx() * args.batch; first < args.rows;
       first += AscendC::GetBlockNum() * args.batch) {
    const int32_t rows = fitting(args.rows - first, args.batch);
    load_for_scalar(draws, global<float>(args.uniform)[first], rows);
    for (int32_t i = 0; i < rows; ++i) {
      const int64_t row = first + i;
      const float top_p = sums.element(args.top_p, row * args.top_p_stride);
      const int32_t below = sums.count(row, AscendC::CMPMODE::LT, top_p, true);
      const int32_t last = larger(below, 1) - 1;
      const float limit =
          draws.GetValue(i) * sums.element(args.cum_probs, row * args.vocabulary + last);
      const int32_t reached = sums.count(row, AscendC::CMPMODE::LE, limit, false);
      ranges.SetValue(i, below);
      indices.SetValue(i, below < 0 ? -1 : smaller(reached, last));
    }
    store_from_scalar(global<int32_t>(args.select_range)[first], ranges, rows);
    store_from_scalar(global<int32_t>(args.select_index)[first], indices, rows);
  }
}

}  // namespace ascend_ragged::sampling

extern "C" __global__ __aicore__ void ragged_topp_sample(RAGGED_PARAMETERS(RAGGED_TOPP_SAMPLE)) {
  RAGGED_RUN(sampling::ToppLaunch, RAGGED_TOPP_SAMPLE);
}
