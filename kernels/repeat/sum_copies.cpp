// Sums the copies that fit in one tile, pairwise and in float32. The host launches it again on the
// partial sums until one is left, so there is no long running total to lose accuracy and no atomic.
#include "../common/floats.h"
#include "launch.h"

namespace ascend_ragged::repeat {

class CopySummer {
 public:
  __aicore__ inline CopySummer(TPipe& pipe, const SumLaunch& args, const SumBuffers& buffers)
      : args_(args),
        in_(global<uint8_t>(args.in)),
        out_(global<uint8_t>(args.out)),
        width_(buffers.width),
        gathered_rows_(buffers.gathered_rows) {
    pipe.InitBuffer(inputs_, 2, buffers.in_bytes);
    pipe.InitBuffer(outputs_, 2, round_up(width_ * bytes_of(args.out_type), kBlockBytes));
    values_ = scratch<float>(pipe, buffers.floats);
    if (buffers.widened > 0) widened_ = scratch<float>(pipe, buffers.widened);
    if (gathered_rows_ > 0) build_offsets(pipe, buffers.elements);
    vec::fill(values_, 0.0f, buffers.floats);  // A short tile's idle lanes are summed too.
  }

  __aicore__ inline void run() {
    const int64_t chunks = ceil_div<int64_t>(args_.columns, args_.tile_columns);
    const int64_t groups = ceil_div<int64_t>(args_.copies, args_.tile_copies);
    const int64_t pieces = ceil_div<int64_t>(args_.slabs, args_.tile_slabs);
    const Share own = own_share(args_.stacks * pieces * groups * chunks);
    for (int64_t tile = own.begin; tile < own.end; ++tile) {
      const int64_t column = tile % chunks * args_.tile_columns;
      const int64_t group = tile / chunks % groups, copy = group * args_.tile_copies;
      const int64_t slab = tile / chunks / groups % pieces * args_.tile_slabs;
      const int64_t stack = tile / chunks / groups / pieces;
      const int32_t slabs = fitting(args_.slabs - slab, args_.tile_slabs);
      const int32_t copies = fitting(args_.copies - copy, args_.tile_copies);
      const int32_t columns = fitting(args_.columns - column, args_.tile_columns);
      int32_t pitch = 0;
      for (int64_t plane = 0; plane < args_.planes; ++plane) {
        const int64_t source = (stack * args_.planes + plane) * args_.slabs + slab;
        pitch = read((source * args_.copies + copy) * args_.columns + column, slabs * copies,
                     columns, plane > 0);
      }
      write(((stack * args_.slabs + slab) * groups + group) * args_.columns + column,
            sum(copies, pitch), slabs * columns);
    }
  }

 private:
  // From [slab, copy, column] to [copy, slab, column], with each copy starting on a block.
  __aicore__ inline void build_offsets(TPipe& pipe, int32_t elements) {
    const int32_t count = gathered_rows_ * width_, columns = args_.pitch;
    const Ub<int32_t> lane = vec::new_iota(pipe, count), term = as<int32_t>(values_);
    offsets_ = scratch<int32_t>(pipe, count);
    vec::quotients(term, lane, width_, count);
    vec::mul(offsets_, term, columns, count);
    vec::mul(term, term, width_, count);
    vec::sub(lane, lane, term, count);
    vec::add(offsets_, offsets_, lane, count);
    vec::quotients(term, lane, columns, count);
    vec::mul(term, term, (args_.tile_copies - 1) * columns, count);
    vec::add(offsets_, offsets_, term, count);
    vec::min(offsets_, offsets_, elements - 1, count);
    vec::mul(offsets_, offsets_, 4, count);
    gathered_ = as<float>(lane);
  }

  // Brings a tile into `values_`, or adds it, and returns its pitch there.
  __aicore__ inline int32_t read(int64_t first, int32_t rows, int32_t columns, bool adds) {
    constexpr int64_t kLongestStride = 0xFFFFFFFF;
    const int32_t size = bytes_of(args_.in_type);
    const int64_t stride = args_.columns * size;
    const bool one_run = args_.pitch == args_.columns;
    const int32_t pitch = one_run ? columns : round_up(columns, kBlockBytes / size);
    Ub<uint8_t> raw = inputs_.AllocTensor<uint8_t>();
    if (one_run) {
      load(raw, in_[first * size], rows * columns * size);
    } else if (stride <= kLongestStride) {
      load_rows(raw, in_[first * size], rows, columns * size, stride);
    } else {
      for (int32_t row = 0; row < rows; ++row) {
        load(raw[row * pitch * size], in_[first * size + row * stride], columns * size);
      }
    }
    inputs_.EnQue(raw);
    raw = inputs_.DeQue<uint8_t>();
    if (adds) {
      vec::add(values_, values_, widen(raw, args_.in_type, widened_, rows * pitch), rows * pitch);
    } else if (args_.in_type == FloatType::kFloat32) {
      vec::copy(values_, as<float>(raw), rows * pitch);
    } else {
      widen(raw, args_.in_type, values_, rows * pitch);
    }
    inputs_.FreeTensor(raw);
    return pitch;
  }

  // Adds the later half of the rows to the earlier until no more than `least` are left. Each half
  // starts at a multiple of `least` rows.
  __aicore__ inline int32_t fold(const Ub<float>& values, int32_t rows, int32_t pitch,
                                 int32_t least) {
    while (rows > least) {
      const int32_t kept = round_up(ceil_div(rows, 2), least);
      vec::add(values, values, values[kept * pitch], (rows - kept) * pitch);
      rows = kept;
    }
    return rows;
  }

  __aicore__ inline Ub<float> sum(int32_t rows, int32_t pitch) {
    if (gathered_rows_ == 0) {
      fold(values_, rows, pitch, 1);
      return values_;
    }
    // Eight rows of any length end on a block, so most of one slab needs no gather.
    if (args_.tile_slabs == 1) rows = fold(values_, rows, pitch, kBlockWords);
    vec::gather(gathered_, values_, offsets_, 0, rows * width_);
    fold(gathered_, rows, width_, 1);
    return gathered_;
  }

  __aicore__ inline void write(int64_t first, const Ub<float>& sums, int32_t count) {
    const int32_t size = bytes_of(args_.out_type);
    Ub<uint8_t> raw = outputs_.AllocTensor<uint8_t>();
    narrow_or_copy(raw, args_.out_type, sums, count);
    outputs_.EnQue(raw);
    raw = outputs_.DeQue<uint8_t>();
    store(out_[first * size], raw, count * size);
    outputs_.FreeTensor(raw);
  }

  const SumLaunch& args_;
  Gm<uint8_t> in_, out_;
  int32_t width_, gathered_rows_;
  InQueue inputs_;
  OutQueue outputs_;
  Ub<float> values_, widened_, gathered_;
  Ub<int32_t> offsets_;
};

static __aicore__ inline void run(const SumLaunch& args) {
  TPipe pipe;
  CopySummer(pipe, args, SumBuffers(args)).run();
}

}  // namespace ascend_ragged::repeat

extern "C" __global__ __aicore__ void ragged_sum_copies(RAGGED_PARAMETERS(RAGGED_SUM_COPIES)) {
  RAGGED_RUN(repeat::SumLaunch, RAGGED_SUM_COPIES);
}
