// topp_sample: ATB's two counts in each row of running sums. Rounding can make a row dip by 2 %, so
// evenly spaced probes only find the entries that lie that near a limit, and those are counted.
#include "../common/floats.h"
#include "launch.h"

namespace ascend_ragged::sampling {

class RunningSums {
 public:
  __aicore__ inline RunningSums(TPipe& pipe, const ToppLaunch& args)
      : args_(args),
        capacity_(round_up(fitting(args.vocabulary, kMaxSlice), kRepeatWords)),
        spacing_(larger<int64_t>(ceil_div(args.vocabulary, kMostProbes), kLeastSpacing)),
        probes_(static_cast<int32_t>(ceil_div(args.vocabulary, spacing_))),
        probed_(scratch<uint8_t>(pipe, (probes_ + 2) * kBlockBytes)),
        widened_(scratch<float>(pipe, capacity_)),
        spare_(scratch<float>(pipe, capacity_)),
        mask_(vec::new_mask(pipe, capacity_)) {
    pipe.InitBuffer(in_, 2, capacity_ * bytes_of(args.type));
  }

  // Reads the row's probes, its last entry and its p, each into a block of its own.
  __aicore__ inline void open(int64_t row) {
    const int32_t size = bytes_of(args_.type);
    row_ = global<uint8_t>(args_.cum_probs)[row * args_.vocabulary * size];
    order<HardEvent::S_MTE2>();
    load_rows(probed_, row_, probes_, size, spacing_ * size);
    load(probed_[probes_ * kBlockBytes], row_[(args_.vocabulary - 1) * size], size);
    load(probed_[(probes_ + 1) * kBlockBytes],
         global<uint8_t>(args_.top_p)[row * args_.top_p_stride * size], size);
    order<HardEvent::MTE2_S>();
  }

  __aicore__ inline float top_p() const { return probe(probes_ + 1); }
  __aicore__ inline bool ends_below_start() const { return probe(probes_) < after_dip(probe(0)); }

  // Takes the place of p.
  __aicore__ inline float entry(int64_t i) {
    const int32_t size = bytes_of(args_.type);
    load_for_scalar(probed_[(probes_ + 1) * kBlockBytes], row_[i * size], size);
    return probe(probes_ + 1);
  }

  // How many of the row's sums compare so with `limit`.
  __aicore__ inline int32_t count(AscendC::CMPMODE mode, float limit) {
    const int32_t below = end_of_probes(0, limit, true);
    const int64_t begin = larger(below - 1, 0) * spacing_;
    const int64_t end = smaller(end_of_probes(below, limit, false) * spacing_, args_.vocabulary);
    auto total = static_cast<int32_t>(begin);
    if (begin < end) fetch(begin, end);
    for (int64_t first = begin; first < end; first += capacity_) {
      if (first + capacity_ < end) fetch(first + capacity_, end);
      const int32_t count = fitting(end - first, capacity_);
      Ub<uint8_t> raw = in_.DeQue<uint8_t>();
      const Ub<float> x = widen(raw, args_.type, widened_, count);
      vec::pad(x, 0, count);
      vec::compare(mask_, x, mode, limit, count);
      total += vec::compress(spare_, x, mask_, count);
      in_.FreeTensor(raw);
    }
    return total;
  }

 private:
  static constexpr int64_t kMostProbes = 128, kLeastSpacing = 256;

  // No entry after this one is lower.
  __aicore__ inline static float after_dip(float sum) { return smaller(0.98f * sum, 1.02f * sum); }

  __aicore__ inline float probe(int32_t i) const {
    const Ub<uint8_t> block = probed_[i * kBlockBytes];
    if (args_.type == FloatType::kFloat32) return as<float>(block).GetValue(0);
    if (args_.type == FloatType::kFloat16) return static_cast<float>(as<half>(block).GetValue(0));
    return vec::from_bits(as<int16_t>(block).GetValue(0) * 65536);
  }

  // Bisects from probe `low` on, to the end of those that have only sums under the limit before
  // them; or without `surely_below`, to the first that has only sums over it after it.
  __aicore__ inline int32_t end_of_probes(int32_t low, float limit, bool surely_below) const {
    for (int32_t high = probes_; low < high;) {
      const int32_t middle = (low + high) / 2;
      const float sum = probe(middle);
      if (surely_below ? sum < after_dip(limit) : !(after_dip(sum) > limit)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  __aicore__ inline void fetch(int64_t first, int64_t end) {
    const int32_t size = bytes_of(args_.type);
    const Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    load(raw, row_[first * size], fitting(end - first, capacity_) * size);
    in_.EnQue(raw);
  }

  const ToppLaunch& args_;
  int32_t capacity_;
  int64_t spacing_;
  int32_t probes_;
  Ub<uint8_t> probed_;
  Ub<float> widened_, spare_;
  vec::Mask mask_;
  InQueue in_;
  Gm<uint8_t> row_;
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
      sums.open(first + i);
      int32_t below = -1, index = -1;
      if (!sums.ends_below_start()) {
        below = sums.count(AscendC::CMPMODE::LT, sums.top_p());
        const int32_t last = larger(below, 1) - 1;
        const float limit = draws.GetValue(i) * sums.entry(last);
        index = smaller(sums.count(AscendC::CMPMODE::LE, limit), last);
      }
      ranges.SetValue(i, below);
      indices.SetValue(i, index);
    }
    store_from_scalar(global<int32_t>(args.select_range)[first], ranges, rows);
    store_from_scalar(global<int32_t>(args.select_index)[first], indices, rows);
  }
}

}  // namespace ascend_ragged::sampling

extern "C" __global__ __aicore__ void ragged_topp_sample(RAGGED_PARAMETERS(RAGGED_TOPP_SAMPLE)) {
  RAGGED_RUN(sampling::ToppLaunch, RAGGED_TOPP_SAMPLE);
}
