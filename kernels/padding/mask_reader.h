// Reads tiles of a mask of any type as bits.
#pragma once

#include "integers.h"

namespace ascend_ragged::padding {

class MaskReader {
 public:
  using Type = MaskType;

  __aicore__ inline MaskReader(TPipe& pipe, GM_ADDR mask, Type type)
      : mask_(global<uint8_t>(mask)), type_(type) {
    if (!present()) return;
    pipe.InitBuffer(tiles_, 2, kTile * bytes_each());
    words_ = vec::zeros<int32_t>(pipe, kTile);
    halves_ = scratch<uint16_t>(pipe, kTile);
  }

  __aicore__ inline bool present() const { return type_ != Type::kAbsent; }

  __aicore__ inline void fetch(int64_t first, int32_t count) {
    if (!present()) return;
    Ub<uint8_t> raw = tiles_.AllocTensor<uint8_t>();
    load(raw, mask_[first * bytes_each()], count * bytes_each());
    tiles_.EnQue(raw);
  }

  // Floats are read as integers without their sign, so -0.0 is zero and NaN is not.
  __aicore__ inline void take(const vec::Mask& nonzero, int32_t count) {
    using AscendC::RoundMode;
    Ub<uint8_t> raw = tiles_.DeQue<uint8_t>();
    if (type_ == Type::kInt8) {
      vec::cast(as<half>(halves_), raw, RoundMode::CAST_NONE, count);
      vec::cast(as<float>(words_), as<half>(halves_), RoundMode::CAST_NONE, count);
    } else if (type_ == Type::kInt16) {
      vec::cast(as<float>(words_), as<int16_t>(raw), RoundMode::CAST_NONE, count);
    } else if (type_ == Type::kFloat16) {
      vec::shift_left(halves_, as<uint16_t>(raw), 1, count);
      vec::cast(as<float>(words_), as<int16_t>(halves_), RoundMode::CAST_NONE, count);
    } else if (type_ == Type::kInt32) {
      vec::copy(words_, as<int32_t>(raw), count);
    } else if (type_ == Type::kFloat32) {
      vec::shift_left(as<uint32_t>(words_), as<uint32_t>(raw), 1, count);
    } else {
      vec::cast(words_, as<int64_t>(raw), RoundMode::CAST_NONE, count);
    }
    tiles_.FreeTensor(raw);
    vec::equal(nonzero, words_, 0, count);
    vec::bit_not(nonzero, nonzero, vec::mask_words(count));
  }

 private:
  __aicore__ inline int32_t bytes_each() const {
    if (type_ == Type::kInt8) return 1;
    if (type_ == Type::kInt16 || type_ == Type::kFloat16) return 2;
    return type_ == Type::kInt64 ? 8 : 4;
  }

  Gm<uint8_t> mask_;
  Type type_;
  InQueue tiles_;
  Ub<int32_t> words_;
  Ub<uint16_t> halves_;
};

}  // namespace ascend_ragged::padding
