// topp_sample: two binary searches in each row. A batch of rows takes each step together, so that
// the latencies of their reads overlap.
#include "../common/floats.h"
#include "launch.h"

namespace ascend_ragged::sampling {

class RowSearch {
 public:
  __aicore__ inline RowSearch(TPipe& pipe, FloatType type)
      : type_(type),
        raw_(scratch<uint8_t>(pipe, kMaxBatch * kBlockBytes)),
        widened_(scratch<float>(pipe, kMaxBatch * kBlockBytes / 2)) {}

  // to[i] = matrix[first + i * stride + columns[i] + shift]
  __aicore__ inline void read(float* to, GM_ADDR matrix, int64_t first, int64_t stride,
                              const int32_t* columns, int32_t shift, int32_t rows) {
    const int32_t size = bytes_of(type_), lanes = kBlockBytes / size;
    order<HardEvent::S_MTE2>();
    for (int32_t i = 0; i < rows; ++i) {
      load(raw_[i * kBlockBytes],
           global<uint8_t>(matrix)[(first + i * stride + columns[i] + shift) * size], size);
    }
    order<HardEvent::MTE2_V>();
    const Ub<float> values = widen(raw_, type_, widened_, rows * lanes);
    order<HardEvent::V_S>();
    for (int32_t i = 0; i < rows; ++i) to[i] = values.GetValue(i * lanes);
  }

  // counts[i] = how many of row i's sums lie below limits[i], or also at it if `or_equal`.
  __aicore__ inline void count_below(int32_t* counts, const float* limits, bool or_equal,
                                     GM_ADDR sums, int64_t first_row, int64_t vocabulary,
                                     int32_t rows) {
    float probes[kMaxBatch];
    for (int32_t i = 0; i < rows; ++i) counts[i] = 0;
    for (int64_t answers = vocabulary + 1; answers > 1; answers -= answers / 2) {
      const int32_t jump = static_cast<int32_t>(answers / 2);
      read(probes, sums, first_row * vocabulary, vocabulary, counts, jump - 1, rows);
      for (int32_t i = 0; i < rows; ++i) {
        if (probes[i] < limits[i] || (or_equal && probes[i] == limits[i])) counts[i] += jump;
      }
    }
  }

 private:
  FloatType type_;
  Ub<uint8_t> raw_;
  Ub<float> widened_;
};

static __aicore__ inline void run(const ToppLaunch& args) {
  TPipe pipe;
  RowSearch search(pipe, args.type);
  const Ub<float> draws = scratch<float>(pipe, kMaxBatch);
  const Ub<int32_t> results = scratch<int32_t>(pipe, kMaxBatch);
  float limits[kMaxBatch];
  int32_t last[kMaxBatch], reached[kMaxBatch];
  for (int64_t first = AscendC::GetBlockIdx() * args.batch; first < args.rows;
       first += AscendC::GetBlockNum() * args.batch) {
    const int32_t rows = fitting(args.rows - first, args.batch);
    for (int32_t i = 0; i < rows; ++i) last[i] = 0;
    search.read(limits, args.top_p, first * args.top_p_stride, args.top_p_stride, last, 0, rows);
    search.count_below(last, limits, false, args.cum_probs, first, args.vocabulary, rows);
    for (int32_t i = 0; i < rows; ++i) {
      results.SetValue(i, last[i]);
      last[i] = larger(last[i], 1) - 1;
    }
    store_from_scalar(global<int32_t>(args.select_range)[first], results, rows);

    search.read(limits, args.cum_probs, first * args.vocabulary, args.vocabulary, last, 0, rows);
    load_for_scalar(draws, global<float>(args.uniform)[first], rows);
    for (int32_t i = 0; i < rows; ++i) limits[i] *= draws.GetValue(i);
    search.count_below(reached, limits, true, args.cum_probs, first, args.vocabulary, rows);
    for (int32_t i = 0; i < rows; ++i) results.SetValue(i, smaller(reached[i], last[i]));
    store_from_scalar(global<int32_t>(args.select_index)[first], results, rows);
  }
}

}  // namespace ascend_ragged::sampling

extern "C" __global__ __aicore__ void ragged_topp_sample(RAGGED_PARAMETERS(RAGGED_TOPP_SAMPLE)) {
  RAGGED_RUN(sampling::ToppLaunch, RAGGED_TOPP_SAMPLE);
}
