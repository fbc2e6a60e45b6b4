// Takes tiles from GM through the arithmetic and back. Each tile's load is issued before the
// arithmetic of the one before, whichever sequences they belong to.
#pragma once

#include "tile_cutter.h"
#include "tile_math.h"

namespace ascend_ragged::packed_softmax {

class Pipeline {
 public:
  __aicore__ inline Pipeline(TPipe& pipe, const Settings& settings, const Buffers& buffers)
      : settings_(settings),
        bytes_(bytes_of(settings.type)),
        tile_bytes_(buffers.tile_bytes),
        first_(global<uint8_t>(settings.first)),
        second_(global<uint8_t>(settings.second)),
        out_(global<uint8_t>(settings.out)),
        math_(pipe, settings, buffers),
        short_math_(pipe, settings, buffers),
        first_wide_(scratch<float>(pipe, larger(buffers.widened_floats, 1))),
        second_wide_(
            scratch<float>(pipe, larger((buffers.inputs - 1) * buffers.widened_floats, 1))) {
    const int32_t input_bytes = buffers.inputs * tile_bytes_;
    pipe.InitBuffer(inputs_, 2, input_bytes);
    pipe.InitBuffer(outputs_, 2, tile_bytes_);
    vec::clear_buffers(inputs_, input_bytes);
    if (bytes_ == 2 && settings.batches_short_rows) {
      vec::fill(first_wide_, 0, settings.tile);
      if (settings.gradient) vec::fill(second_wide_, 0, settings.tile);
    }
  }

  // The device compiler inlines every call, so the arithmetic is called from this one place.
  __aicore__ inline void run(TileCutter& cutter) {
    Tile tile = {}, next = {};
    for (bool started = false, more = true; more; started = true, tile = next) {
      more = cutter.next(next);
      if (more && next.reads()) fetch(next);
      if (!started) continue;
      if (tile.reads()) {
        compute(tile);
      } else {
        write_constant(tile);
      }
    }
  }

  __aicore__ inline void write_nans(int64_t begin, int64_t end) {
    for (int64_t offset = begin; offset < end; offset += settings_.tile) {
      write_constant(flat_tile(settings_, Step::kNans, offset, end - offset));
    }
  }

 private:
  __aicore__ inline void fetch(const Tile& tile) {
    const Ub<uint8_t> raw = inputs_.AllocTensor<uint8_t>();
    read(raw, first_, tile);
    if (settings_.gradient) read(raw[tile_bytes_], second_, tile);
    inputs_.EnQue(raw);
  }

  __aicore__ inline void write_constant(const Tile& tile) {
    constexpr int32_t kNanInEveryType = 0x7FFF7FFF;
    const Ub<uint8_t> raw = outputs_.AllocTensor<uint8_t>();
    vec::fill(as<int32_t>(raw), tile.step == Step::kNans ? kNanInEveryType : 0,
              tile.matrix.size() * bytes_ / 4);
    write(raw, tile);
  }

  __aicore__ inline void compute(const Tile& tile) {
    Ub<uint8_t> raw = inputs_.DeQue<uint8_t>();
    const int32_t size = tile.matrix.size();
    const Ub<float> first = widen(raw, settings_.type, first_wide_, size);
    Ub<float> results =
        settings_.gradient ? widen(raw[tile_bytes_], settings_.type, second_wide_, size) : first;
    if (tile.step == Step::kShortRows && settings_.gradient) {
      results = short_math_.gradient(first, results, tile.batch);
    } else if (tile.step == Step::kShortRows) {
      results = short_math_.softmax(first, tile.batch);
    } else if (settings_.gradient) {
      math_.gradient(first, results, tile);
    } else {
      math_.softmax(first, tile);
    }
    if (tile.writes()) {
      const Ub<uint8_t> out = outputs_.AllocTensor<uint8_t>();
      lay_out(out, results, tile);
      write(out, tile);
    }
    inputs_.FreeTensor(raw);
  }

  // Rounds the results into rows of full length, so that the causal zeros share their transfer.
  __aicore__ inline void lay_out(const Ub<uint8_t>& out, const Ub<float>& results,
                                 const Tile& tile) {
    const Matrix& m = tile.matrix;
    const int32_t pitch = settings_.pitch_for(tile.length);
    if (pitch == m.pitch) {
      const int32_t count = tile.step == Step::kShortRows ? m.width : m.size();
      narrow_or_copy(out, settings_.type, results, count);
      return;
    }
    vec::fill(as<int32_t>(out), 0, m.rows * pitch * bytes_ / 4);
    if (pitch > kRepeatWords * kBlockWords) {
      for (int32_t row = 0; row < m.rows; ++row) {
        convert(out[row * pitch * bytes_], results[row * m.pitch], m.pitch / kRepeatWords,
                kRepeatWords, kRepeatWords);
      }
    } else {
      for (int32_t column = 0; column < m.pitch; column += kRepeatWords) {
        convert(out[column * bytes_], results[column], m.rows, pitch, m.pitch);
      }
    }
    vec::barrier();
  }

  // Converts whole repeats that lie the given numbers of elements apart.
  __aicore__ inline void convert(const Ub<uint8_t>& to, const Ub<float>& from, int32_t count,
                                 int32_t to_pitch, int32_t from_pitch) {
    const AscendC::UnaryRepeatParams params(1, 1,
                                            static_cast<uint8_t>(to_pitch * bytes_ / kBlockBytes),
                                            static_cast<uint8_t>(from_pitch / kBlockWords));
    const auto repeats = static_cast<uint8_t>(count);
    constexpr uint64_t kLanes = kRepeatWords;
    constexpr auto kMode = AscendC::RoundMode::CAST_RINT;
    if (settings_.type == FloatType::kFloat32) {
      AscendC::Adds(as<int32_t>(to), as<int32_t>(from), 0, kLanes, repeats, params);
    } else if (settings_.type == FloatType::kFloat16) {
      AscendC::Cast(as<half>(to), from, kMode, kLanes, repeats, params);
    } else {
      AscendC::Cast(as<bfloat16_t>(to), from, kMode, kLanes, repeats, params);
    }
  }

  // Rows with no gaps between them move as one burst.
  __aicore__ inline AscendC::DataCopyExtParams bursts(const Matrix& m, int32_t length,
                                                      bool loading) const {
    if (m.width == length && m.pitch == length) {
      return AscendC::DataCopyExtParams(1, m.size() * bytes_, 0, 0, 0);
    }
    const uint32_t gm_gap = (length - m.width) * bytes_;
    const uint32_t ub_gap = (m.pitch - m.width) * bytes_ / kBlockBytes;
    return AscendC::DataCopyExtParams(static_cast<uint16_t>(m.rows), m.width * bytes_,
                                      loading ? gm_gap : ub_gap, loading ? ub_gap : gm_gap, 0);
  }

  __aicore__ inline void read(const Ub<uint8_t>& to, const Gm<uint8_t>& from, const Tile& tile) {
    AscendC::DataCopyPad(to, from[tile.offset * bytes_], bursts(tile.matrix, tile.length, true),
                         AscendC::DataCopyPadExtParams<uint8_t>(false, 0, 0, 0));
  }

  __aicore__ inline void write(const Ub<uint8_t>& filled, const Tile& tile) {
    outputs_.EnQue(filled);
    Ub<uint8_t> raw = outputs_.DeQue<uint8_t>();
    const Matrix whole = {tile.matrix.rows, tile.length, settings_.pitch_for(tile.length)};
    AscendC::DataCopyPad(out_[tile.offset * bytes_], raw, bursts(whole, tile.length, false));
    outputs_.FreeTensor(raw);
  }

  const Settings& settings_;
  int32_t bytes_, tile_bytes_;
  Gm<uint8_t> first_, second_, out_;
  TileMath math_;
  ShortRowMath short_math_;
  Ub<float> first_wide_, second_wide_;
  InQueue inputs_;
  OutQueue outputs_;
};

}  // namespace ascend_ragged::packed_softmax
