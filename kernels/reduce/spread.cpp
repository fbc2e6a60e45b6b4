// Combines each row with its group's row of a table. The reductions' gradients are made of this.
// An id out of range gives a row of NaN, except where a comparison decides the result.
#include "../common/row_gatherer.h"
#include "launch.h"

namespace ascend_ragged::reduce {

class Spread {
 public:
  __aicore__ inline Spread(TPipe& pipe, const SpreadLaunch& args)
      : args_(args),
        shape_(args),
        ids_(args.ids, args.id_bytes),
        busy_(pipe),
        table_(pipe, busy_, {args.table, args.groups, shape_.row_bytes()},
               args.chunk_columns * shape_.size, args.cache_bytes),
        equal_(vec::new_mask(pipe, shape_.tile_floats)) {
    pipe.InitBuffer(in_, 2, 2 * shape_.tile_bytes());
    pipe.InitBuffer(out_, 2, shape_.tile_bytes());
    pipe.InitBuffer(batches_, 2, 8 * row_gather::kBatch);
  }

  // Cores take batches in turn, since ids that come in order are far quicker than the rest. A tile
  // is combined a turn after its fetch.
  __aicore__ inline void run() {
    const int64_t start = AscendC::GetBlockIdx() * args_.batch_rows;
    const int64_t step = AscendC::GetBlockNum() * args_.batch_rows;
    Tile waiting = {};
    request_ids(start);
    for (int64_t first = start; first < args_.rows; first += step) {
      const int32_t rows = fitting(args_.rows - first, args_.batch_rows);
      request_ids(first + step);
      take_ids(rows);
      for (int64_t chunk = 0; chunk < shape_.chunks(); ++chunk) {
        const grouping::Columns columns = shape_.columns(chunk);
        if (args_.ids != nullptr)
          table_.take_columns(columns.first * shape_.size, columns.count * shape_.size);
        for (int32_t done = 0; done < rows; done += args_.tile_rows) {
          const Tile tile = {(first + done) * shape_.row_bytes() + columns.first * shape_.size,
                             smaller(rows - done, args_.tile_rows), columns.count * shape_.size};
          if (waiting.rows > 0) combine(waiting);
          fetch(tile, done);
          waiting = tile;
        }
      }
    }
    if (waiting.rows > 0) combine(waiting);
  }

 private:
  struct Tile {
    int64_t first_byte;
    int32_t rows, row_bytes;
  };

  __aicore__ inline void request_ids(int64_t first) {
    if (args_.ids == nullptr || first >= args_.rows) return;
    Ub<int32_t> raw = batches_.AllocTensor<int32_t>();
    ids_.load_to(raw, first, fitting(args_.rows - first, args_.batch_rows));
    batches_.EnQue(raw);
  }

  __aicore__ inline void take_ids(int32_t rows) {
    if (args_.ids == nullptr) return;
    Ub<int32_t> raw = batches_.DeQue<int32_t>();
    table_.take_ids(raw, ids_, rows);
    batches_.FreeTensor(raw);
  }

  __aicore__ inline void fetch(const Tile& tile, int32_t first_in_batch) {
    Ub<uint8_t> raw = in_.AllocTensor<uint8_t>();
    if (args_.src != nullptr) load_tile(raw[shape_.tile_bytes()], args_.src, tile);
    if (args_.ids == nullptr) {
      load_tile(raw, args_.table, tile);
    } else {
      table_.load(raw, first_in_batch, tile.rows);
      table_.fill_in(raw, first_in_batch, tile.rows);
    }
    in_.EnQue(raw);
  }

  __aicore__ inline void load_tile(const Ub<uint8_t>& to, GM_ADDR matrix, const Tile& tile) const {
    load_padded_rows(to, global<uint8_t>(matrix)[tile.first_byte], tile.rows, tile.row_bytes,
                     shape_.row_bytes());
  }

  __aicore__ inline void combine(const Tile& tile) {
    const int32_t count = tile.rows * round_up(tile.row_bytes, kBlockBytes) / 4;
    Ub<uint8_t> raw = in_.DeQue<uint8_t>(), result = out_.AllocTensor<uint8_t>();
    const Ub<float> t = as<float>(raw), x = as<float>(raw[shape_.tile_bytes()]),
                    to = as<float>(result);
    vec::barrier();
    if (args_.combine == Combine::kTake) vec::copy(to, t, count);
    if (args_.combine == Combine::kTimes) vec::mul(to, x, t, count);
    if (args_.combine == Combine::kOver) vec::div(to, x, t, count);
    if (args_.combine == Combine::kExpOfDifference) {
      vec::sub(to, x, t, count);
      vec::exp(to, to, count);
      clear_where_equal(to, x, vec::from_bits(vec::kMinusInfinityBits), count);
    }
    if (args_.combine == Combine::kTimesUnlessZero) {
      vec::mul(to, x, t, count);
      clear_where_equal(to, x, 0, count);
    }
    if (args_.combine == Combine::kEquals) {
      vec::pad(x, 0, count);
      vec::pad(t, 0, count);
      vec::compare(equal_, x, AscendC::CMPMODE::EQ, t, count);
      vec::fill(to, 1, count);
      vec::select(to, equal_, to, 0, count);
    }
    in_.FreeTensor(raw);
    out_.EnQue(result);
    result = out_.DeQue<uint8_t>();
    store_padded_rows(global<uint8_t>(args_.out)[tile.first_byte], result, tile.rows,
                      tile.row_bytes, shape_.row_bytes());
    out_.FreeTensor(result);
  }

  __aicore__ inline void clear_where_equal(const Ub<float>& to, const Ub<float>& x, float value,
                                           int32_t count) {
    vec::pad(x, 0, count);
    vec::compare(equal_, x, AscendC::CMPMODE::EQ, value, count);
    vec::bit_not(equal_, equal_, vec::mask_words(count));
    vec::select(to, equal_, to, 0, count);
  }

  const SpreadLaunch& args_;
  Shape shape_;
  Integers ids_;
  BusyLines busy_;
  RowGatherer table_;
  vec::Mask equal_;
  InQueue in_, batches_;
  OutQueue out_;
};

static __aicore__ inline void run(const SpreadLaunch& args) {
  TPipe pipe;
  Spread(pipe, args).run();
}

}  // namespace ascend_ragged::reduce

extern "C" __global__ __aicore__ void ragged_spread(RAGGED_PARAMETERS(RAGGED_SPREAD)) {
  RAGGED_RUN(reduce::SpreadLaunch, RAGGED_SPREAD);
}
