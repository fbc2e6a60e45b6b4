// Row-wise arithmetic on a float32 matrix in UB. Short rows take a repeat each, so that one
// instruction covers a strip of 64 columns in all of them; wide rows take an instruction each.
#pragma once

#include "../common/floats.h"
#include "launch.h"

namespace ascend_ragged::packed_softmax {

// A pitch above one repeat is a whole number of repeats, and has fewer than one to spare.
struct Matrix {
  int32_t rows, width, pitch;

  __aicore__ inline int32_t size() const { return rows * pitch; }
  __aicore__ inline bool is_narrow() const { return pitch <= kRepeatWords; }
  __aicore__ inline bool is_wide() const { return pitch > kRepeatWords * kBlockWords; }
  __aicore__ inline uint8_t repeats() const { return static_cast<uint8_t>(rows); }
  __aicore__ inline uint8_t stride() const { return static_cast<uint8_t>(pitch / kBlockWords); }
  __aicore__ inline uint64_t lanes() const { return smaller(pitch, kRepeatWords); }
};

enum class Fold { kMax, kSum };
enum class RowOp { kSubtract, kMultiply };

// One result for each block of `count` floats, which are whole repeats.
template <Fold kFold>
__aicore__ inline void fold_blocks(const Ub<float>& to, const Ub<float>& x, int32_t count) {
  if constexpr (kFold == Fold::kMax) {
    AscendC::BlockReduceMax(to, x, count / kRepeatWords, kRepeatWords, 1, 1, 8);
  } else {
    AscendC::BlockReduceSum(to, x, count / kRepeatWords, kRepeatWords, 1, 1, 8);
  }
  vec::barrier();
}

class RowMath {
 public:
  __aicore__ inline RowMath(TPipe& pipe, const Buffers& buffers)
      : per_row_(vec::zeros<float>(pipe, kRows)),
        ones_(scratch<float>(pipe, kRows)),
        row_blocks_(scratch<float>(pipe, kRows * kBlockWords)),
        block_results_(scratch<float>(pipe, buffers.block_floats)),
        iota_(scratch<float>(pipe, kRows)),
        visible_(scratch<uint8_t>(pipe, kDiagonalStrips * kStripMaskBytes)) {
    vec::fill(ones_, 1.0f, kRows);
    vec::cast(iota_, vec::new_iota(pipe, kRows), AscendC::RoundMode::CAST_RINT, kRows);
  }

  // One number a row, which `fold` writes and `apply` reads.
  __aicore__ inline const Ub<float>& per_row() const { return per_row_; }

  __aicore__ inline void invert(int32_t rows) { vec::div(per_row_, ones_, per_row_, rows); }

  // Unless the matrix is narrow, the columns past its width must hold the fold's identity.
  template <Fold kFold>
  __aicore__ inline void fold(const Ub<float>& x, const Matrix& m) {
    if (m.is_narrow()) {
      fold_repeats<kFold>(per_row_, 1, x, m.width, m.rows, m.pitch);
      vec::barrier();
      return;
    }
    fold_blocks<kFold>(block_results_, x, m.size());
    const int32_t blocks = m.pitch / kBlockWords;
    if (m.is_wide()) {
      const int32_t parts = ceil_div(blocks, kRepeatWords);
      for (int32_t part = 0; part < parts; ++part) {
        const int32_t first = part * kRepeatWords;
        fold_repeats<kFold>(row_blocks_[part], kRepeatWords, block_results_[first],
                            smaller(blocks - first, kRepeatWords), m.rows, blocks);
      }
      vec::barrier();
      fold_repeats<kFold>(per_row_, 1, row_blocks_, parts, m.rows, kRepeatWords);
    } else {
      fold_repeats<kFold>(per_row_, 1, block_results_, blocks, m.rows, blocks);
    }
    vec::barrier();
  }

  template <RowOp kOp>
  __aicore__ inline void apply(const Ub<float>& x, const Matrix& m) {
    spread(m.rows);
    if (m.is_wide()) {
      for (int32_t row = 0; row < m.rows; ++row) {
        apply_repeats<kOp>(x[row * m.pitch], row_blocks_[row * kBlockWords], kRepeatWords,
                           static_cast<uint8_t>(m.pitch / kRepeatWords),
                           AscendC::BinaryRepeatParams(1, 1, 0, 8, 8, 0));
      }
    } else {
      for (int32_t column = 0; column < m.pitch; column += kRepeatWords) {
        apply_repeats<kOp>(x[column], row_blocks_, m.lanes(), m.repeats(),
                           AscendC::BinaryRepeatParams(1, 1, 0, m.stride(), m.stride(), 1));
      }
    }
    vec::barrier();
  }

  // Fills the columns past the width, where `fold` would read them.
  __aicore__ inline void pad(const Ub<float>& x, const Matrix& m, int32_t bits) {
    if (m.is_narrow() || m.width == m.pitch) return;
    if (m.is_wide()) {
      for (int32_t row = 0; row < m.rows; ++row) fill_row_from(x, m, row, m.width, bits);
    } else {
      uint64_t lanes[2] = {~uint64_t{0} << m.width % kRepeatWords, 0};
      AscendC::Duplicate(as<int32_t>(x)[m.pitch - kRepeatWords], bits, lanes, m.repeats(), 1,
                         m.stride());
    }
    vec::barrier();
  }

  // Row i's last visible column is `diagonal + i`, modulo `period` unless that is 0.
  __aicore__ inline void set_diagonal(const Matrix& m, int32_t diagonal, int32_t period) {
    diagonal_ = diagonal;
    if (m.is_wide()) return;
    first_strip_ = period != 0 ? 0 : diagonal / kRepeatWords * kRepeatWords;
    // The half keeps the quotient below clear of whole numbers.
    vec::add(per_row_, iota_, static_cast<float>(diagonal - first_strip_) + 0.5f, m.rows);
    if (period != 0) {
      const Ub<float> quotients = row_blocks_, wraps = row_blocks_[kRows];
      vec::mul(quotients, per_row_, 1.0f / static_cast<float>(period), m.rows);
      vec::cast(wraps, quotients, AscendC::RoundMode::CAST_FLOOR, m.rows);
      vec::mul(wraps, wraps, static_cast<float>(period), m.rows);
      vec::sub(per_row_, per_row_, wraps, m.rows);
    }
    spread(m.rows);
    for (int32_t column = 0; first_strip_ + column < m.pitch; column += kRepeatWords) {
      AscendC::Compare(strip_mask(column), iota_[column], row_blocks_, AscendC::CMPMODE::LT,
                       uint64_t{kRepeatWords}, m.repeats(),
                       AscendC::BinaryRepeatParams(1, 1, 0, 8, 0, 1));
    }
    vec::barrier();
  }

  // Overwrites all that lies right of the diagonal, padding included.
  __aicore__ inline void hide(const Ub<float>& x, const Matrix& m, int32_t bits) {
    if (m.is_wide()) {
      for (int32_t row = 0; row < m.rows; ++row) {
        fill_row_from(x, m, row, diagonal_ + row + 1, bits);
      }
    } else {
      for (int32_t column = first_strip_; column < m.pitch; column += kRepeatWords) {
        AscendC::Select(x[column], strip_mask(column - first_strip_), x[column],
                        vec::from_bits(bits), AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, m.lanes(),
                        m.repeats(),
                        AscendC::BinaryRepeatParams(1, 1, 1, m.stride(), m.stride(), 8));
      }
    }
    vec::barrier();
  }

 private:
  static constexpr int32_t kRows = 256;
  static constexpr int32_t kStripMaskBytes = kRows * kRepeatWords / 8;
  // A tile has under 128 rows if it lies within one head, and at most 128 columns if not.
  static constexpr int32_t kDiagonalStrips = 3;
  static_assert(kMaxTile < 128 * 128 && kMaxTileRows < kRows);

  __aicore__ inline Ub<uint8_t> strip_mask(int32_t column) const {
    return visible_[column / kRepeatWords * kStripMaskBytes];
  }

  __aicore__ inline void spread(int32_t rows) {
    AscendC::Brcb(row_blocks_, per_row_, static_cast<uint8_t>(ceil_div(rows, kBlockWords)),
                  AscendC::BrcbRepeatParams(1, 8));
    vec::barrier();
  }

  template <Fold kFold>
  __aicore__ inline void fold_repeats(const Ub<float>& to, int32_t to_pitch, const Ub<float>& from,
                                      int32_t width, int32_t rows, int32_t pitch) {
    if constexpr (kFold == Fold::kMax) {
      AscendC::WholeReduceMax(to, from, width, rows, to_pitch, 1, pitch / kBlockWords,
                              AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    } else {
      AscendC::WholeReduceSum(to, from, width, rows, to_pitch, 1, pitch / kBlockWords);
    }
  }

  template <RowOp kOp>
  __aicore__ inline void apply_repeats(const Ub<float>& x, const Ub<float>& blocks, uint64_t lanes,
                                       uint8_t repeats, const AscendC::BinaryRepeatParams& params) {
    if constexpr (kOp == RowOp::kSubtract) {
      AscendC::Sub(x, x, blocks, lanes, repeats, params);
    } else {
      AscendC::Mul(x, x, blocks, lanes, repeats, params);
    }
  }

  __aicore__ inline void fill_row_from(const Ub<float>& x, const Matrix& m, int32_t row,
                                       int32_t column, int32_t bits) {
    const Ub<int32_t> words = as<int32_t>(x)[row * m.pitch];
    const int32_t whole = round_up(column, kRepeatWords);
    if (column < whole) {
      uint64_t lanes[2] = {~uint64_t{0} << column % kRepeatWords, 0};
      AscendC::Duplicate(words[whole - kRepeatWords], bits, lanes, 1, 1, 8);
    }
    if (whole < m.pitch) AscendC::Duplicate(words[whole], bits, m.pitch - whole);
  }

  Ub<float> per_row_, ones_, row_blocks_, block_results_, iota_;
  Ub<uint8_t> visible_;
  int32_t diagonal_ = 0, first_strip_ = 0;
};

}  // namespace ascend_ragged::packed_softmax
