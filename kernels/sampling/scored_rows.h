// The rows whose tokens are scored: where they lie, and their slices, read one ahead of their use.
#pragma once

#include "../common/floats.h"
#include "launch.h"

namespace ascend_ragged::sampling {

// A distance below the best logit at which the exponential is 0. Stopping there makes a product of
// the two 0 for a logit of -inf too.
constexpr float kFarthest = -200;

// to = (x - best) / temperature
__aicore__ inline void find_distances(const Ub<float>& to, const Ub<float>& x, float best,
                                      float temperature, int32_t count) {
  // At a huge temperature, logits whose difference overflows still have mass.
  const float shrink = temperature > 1e30f ? 0.25f : 1;
  if (shrink != 1) vec::mul(to, x, shrink, count);
  vec::add(to, shrink != 1 ? to : x, -best * shrink, count);
  if (temperature != 1) vec::mul(to, to, 1 / (temperature * shrink), count);
}

template <typename Launch>
class ScoredRows {
 public:
  __aicore__ inline ScoredRows(TPipe& pipe, const Launch& args)
      : args_(args), tokens_(args.tokens, args.token_bytes) {
    pipe.InitBuffer(queue_, 2, args.slice_length * bytes_of(args.type));
  }

  __aicore__ inline int64_t token(int64_t row, int64_t k = 0) const {
    return tokens_.at(row * args_.listed + k);
  }
  __aicore__ inline bool has(int64_t token) const { return token >= 0 && token < args_.vocabulary; }
  // The other rows are never read.
  __aicore__ inline bool takes_part(int64_t row) const { return has(token(row)); }

  __aicore__ inline float temperature(int64_t row) const {
    if (args_.row_temperature == nullptr) return args_.temperature;
    return global<float>(args_.row_temperature).GetValue(row);
  }

  __aicore__ inline Gm<uint8_t> logit(int64_t row, int64_t token) const {
    const int64_t plane = row / args_.inner_size;
    const int64_t offset = plane / args_.middle_size * args_.outer_stride +
                           plane % args_.middle_size * args_.middle_stride +
                           row % args_.inner_size * args_.inner_stride;
    return global<uint8_t>(args_.logits)[(offset + token) * bytes_of(args_.type)];
  }

  // Slices are numbered through all the rows.
  __aicore__ inline int64_t first_of(int64_t item) const {
    return item % args_.slices * args_.slice_length;
  }
  __aicore__ inline int32_t length_of(int64_t item) const {
    return fitting(args_.vocabulary - first_of(item), args_.slice_length);
  }

  __aicore__ inline void fetch(int64_t item) {
    const int64_t row = item / args_.slices;
    if (!takes_part(row)) return;
    const Ub<uint8_t> raw = queue_.template AllocTensor<uint8_t>();
    load(raw, logit(row, first_of(item)), length_of(item) * bytes_of(args_.type));
    queue_.EnQue(raw);
  }

  // The oldest slice that was fetched, as float32.
  __aicore__ inline void take(const Ub<float>& to, int32_t length) {
    Ub<uint8_t> raw = queue_.template DeQue<uint8_t>();
    if (args_.type == FloatType::kFloat32) vec::copy(to, as<float>(raw), length);
    widen(raw, args_.type, to, length);
    queue_.FreeTensor(raw);
  }

 private:
  const Launch& args_;
  Integers tokens_;
  InQueue queue_;
};

}  // namespace ascend_ragged::sampling
