// Moves tiles of rows between GM and UB through double-buffered queues.
#pragma once

#include "../common/floats.h"
#include "../common/scattered_rows.h"
#include "../common/word_reader.h"
#include "../grouping/walk.h"
#include "launch.h"

namespace ascend_ragged::group_softmax {

using grouping::Span;

struct Tile {
  Span span;
  int32_t good_rows;  // The rest have ids out of range.
  int32_t slot;       // Of the buffer that holds its edges.
};

class TileMover {
 public:
  __aicore__ inline TileMover(TPipe& pipe, const Arguments& args)
      : args_(args), size_(bytes_of(args.type)), tile_bytes_(args.tile_floats() * args.raw_size()) {
    pipe.InitBuffer(in_, 2, args.input_count * tile_bytes_);
    pipe.InitBuffer(out_, 2, tile_bytes_);
    if (args.half_blocks()) vec::clear_buffers(in_, args.input_count * tile_bytes_);
    if (args.permuted) edges_ = scratch<int32_t>(pipe, 2 * slot_words());
  }

  __aicore__ inline void set_chunk(int64_t chunk) {
    chunk_ = chunk;
    row_bytes_ = args_.columns_of(chunk) * size_;
    pitch_bytes_ = args_.pitch_of(chunk) * args_.raw_size();
  }

  // Starts reading a tile. At most two may be under way, and they are taken in order.
  __aicore__ inline Tile fetch(const Span& span, bool from_spill) {
    Tile tile = {span, span.rows, 0};
    if (args_.permuted) load_edges(tile);
    Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    if (args_.permuted && !from_spill) {
      gather(raw, tile);
    } else {
      for (int32_t i = 0; i < args_.input_count; ++i) {
        if (args_.permuted) {
          load(raw[i * tile_bytes_], spill(i, span.begin), span.rows * pitch_bytes_);
        } else if (is_one_run()) {
          load(raw[i * tile_bytes_], row(args_.input(i), span.begin), span.rows * row_bytes_);
        } else {
          load_rows(raw[i * tile_bytes_], row(args_.input(i), span.begin), span.rows, row_bytes_,
                    stride(), true);
        }
      }
    }
    in_.EnQue(raw);
    return tile;
  }

  __aicore__ inline void take() { taken_ = in_.DeQue<uint8_t>(); }
  __aicore__ inline Ub<uint8_t> input(int32_t i) const { return taken_[i * tile_bytes_]; }
  __aicore__ inline void release() { in_.FreeTensor(taken_); }

  __aicore__ inline Ub<uint8_t> new_output() { return out_.AllocTensor<uint8_t>(); }
  __aicore__ inline void output_ready(const Ub<uint8_t>& raw) { out_.EnQue(raw); }

  __aicore__ inline void write(const Tile& tile) {
    Ub<uint8_t> raw = out_.DeQue<uint8_t>();
    const Span& span = tile.span;
    if (args_.permuted) {
      RowStorer out(raw, row(args_.out, 0), row_bytes_, pitch_bytes_);
      WordReader edges(edges_[tile.slot * slot_words()]);
      for (int32_t i = 0; i < span.rows; ++i) out.copy(i, offset_of(edges.at(i)));
      out.flush();
    } else if (is_one_run()) {
      store(row(args_.out, span.begin), raw, span.rows * row_bytes_);
    } else {
      store_rows(row(args_.out, span.begin), raw, span.rows, row_bytes_, stride());
    }
    out_.FreeTensor(raw);
  }

  // Keeps the taken tile's gathered rows side by side, so that a second pass reads them at once.
  __aicore__ inline void spill_taken(const Span& span) {
    for (int32_t i = 0; i < args_.input_count; ++i) {
      Ub<uint8_t> raw = new_output();
      vec::copy(raw, input(i), span.rows * pitch_bytes_ / 4);
      output_ready(raw);
      raw = out_.DeQue<uint8_t>();
      store(spill(i, span.begin), raw, span.rows * pitch_bytes_);
      out_.FreeTensor(raw);
    }
  }

 private:
  __aicore__ inline int32_t slot_words() const { return round_up(args_.tile_rows, kBlockWords); }
  __aicore__ inline int64_t stride() const { return args_.columns * size_; }
  // In the sort's list, the sign bit marks an edge whose id is out of range. A grouping comes
  // from the caller, so its edges are kept within the tensor.
  __aicore__ inline int64_t offset_of(int32_t edge) const {
    return smaller<int64_t>(edge & 0x7FFFFFFF, args_.rows - 1) * stride();
  }
  __aicore__ inline bool is_one_run() const {
    return row_bytes_ == stride() && row_bytes_ == pitch_bytes_;
  }
  __aicore__ inline Gm<uint8_t> row(GM_ADDR matrix, int64_t row) const {
    return global<uint8_t>(matrix)[row * stride() + chunk_ * args_.chunk_columns * size_];
  }
  __aicore__ inline Gm<uint8_t> spill(int32_t input, int64_t row) const {
    const int64_t plane = args_.rows * args_.pitch_of(0) * args_.raw_size();
    return global<uint8_t>(
        args_.spill)[(chunk_ * args_.input_count + input) * plane + row * pitch_bytes_];
  }

  __aicore__ inline void load_edges(Tile& tile) {
    tile.slot = slot_ ^= 1;
    const Ub<int32_t> edges = edges_[tile.slot * slot_words()];
    load_for_scalar(
        edges,
        global<int32_t>(args_.grouping)[grouping::Layout{args_.rows}.list() + tile.span.begin],
        tile.span.rows);
    while (tile.good_rows > 0 && edges.GetValue(tile.good_rows - 1) < 0) --tile.good_rows;
  }

  __aicore__ inline void gather(const Ub<uint8_t>& raw, const Tile& tile) {
    WordReader edges(edges_[tile.slot * slot_words()]);
    const int32_t last = args_.input_count - 1;
    RowLoader first(raw, row(args_.input(0), 0), row_bytes_, pitch_bytes_);
    RowLoader second(raw[last * tile_bytes_], row(args_.input(last), 0), row_bytes_, pitch_bytes_);
    for (int32_t i = 0; i < tile.span.rows; ++i) {
      const int64_t offset = offset_of(edges.at(i));
      first.copy(i, offset);
      if (last > 0) second.copy(i, offset);
    }
    first.flush();
    second.flush();
  }

  const Arguments& args_;
  int32_t size_, tile_bytes_;
  int32_t row_bytes_ = 0, pitch_bytes_ = 0, slot_ = 0;
  int64_t chunk_ = 0;
  InQueue in_;
  OutQueue out_;
  Ub<uint8_t> taken_;
  Ub<int32_t> edges_;
};

}  // namespace ascend_ragged::group_softmax
