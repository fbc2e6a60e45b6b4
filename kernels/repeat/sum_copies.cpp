// Sums the copies that fit in one tile, pairwise and in float32. The host launches it again on the
// partial sums until one is left, so there is no long running total to lose accuracy and no atomic.
#include "../common/floats.h"
#include "indexing.h"
#include "tiling.h"

namespace ascend_ragged::device {

class CopySummer {
 public:
  __aicore__ inline CopySummer(TPipe& pipe, GM_ADDR in, GM_ADDR out,
                               const repeating::SumShape& shape, const repeating::SumTiling& tiling,
                               FloatType in_type, FloatType out_type)
      : in_(global<uint8_t>(in)),
        out_(global<uint8_t>(out)),
        shape_(shape),
        tiling_(tiling),
        in_type_(in_type),
        out_type_(out_type),
        width_(round_up(tiling.tile_slabs * tiling.pitch, kBlockWords)) {
    const int32_t elements = tiling.tile_slabs * tiling.tile_copies * tiling.pitch;
    pipe.InitBuffer(inputs_, 2, round_up(elements * bytes_of(in_type), kBlockBytes));
    pipe.InitBuffer(outputs_, 2, round_up(width_ * bytes_of(out_type), kBlockBytes));
    if (tiling.tile_slabs > 1) {
      gathered_rows_ = tiling.tile_copies;
    } else if (tiling.pitch % kBlockWords != 0) {
      gathered_rows_ = smaller(tiling.tile_copies, kBlockWords);
    }
    const int32_t floats = larger(elements, gathered_rows_ * width_);
    values_ = scratch<float>(pipe, floats);
    if (shape.planes > 1 && in_type != FloatType::kFloat32)
      widened_ = scratch<float>(pipe, elements);
    if (gathered_rows_ > 0) build_offsets(pipe, elements);
    vec::fill(values_, 0.0f, floats);  // A short tile's idle lanes are summed too.
  }

  __aicore__ inline void run() {
    const int64_t chunks = ceil_div<int64_t>(shape_.columns, tiling_.tile_columns);
    const int64_t groups = ceil_div<int64_t>(shape_.copies, tiling_.tile_copies);
    const int64_t pieces = ceil_div<int64_t>(shape_.slabs, tiling_.tile_slabs);
    const TileRange own = own_tiles(shape_.stacks * pieces * groups * chunks);
    for (int64_t tile = own.begin; tile < own.end; ++tile) {
      const int64_t column = tile % chunks * tiling_.tile_columns;
      const int64_t group = tile / chunks % groups, copy = group * tiling_.tile_copies;
      const int64_t slab = tile / chunks / groups % pieces * tiling_.tile_slabs;
      const int64_t stack = tile / chunks / groups / pieces;
      const int32_t slabs = fitting(shape_.slabs - slab, tiling_.tile_slabs);
      const int32_t copies = fitting(shape_.copies - copy, tiling_.tile_copies);
      const int32_t columns = fitting(shape_.columns - column, tiling_.tile_columns);
      int32_t pitch = 0;
      for (int64_t plane = 0; plane < shape_.planes; ++plane) {
        const int64_t source = (stack * shape_.planes + plane) * shape_.slabs + slab;
        pitch = read((source * shape_.copies + copy) * shape_.columns + column, slabs * copies,
                     columns, plane > 0);
      }
      write(((stack * shape_.slabs + slab) * groups + group) * shape_.columns + column,
            sum(copies, pitch), slabs * columns);
    }
  }

 private:
  // From [slab, copy, column] to [copy, slab, column], with each copy starting on a block.
  __aicore__ inline void build_offsets(TPipe& pipe, int32_t elements) {
    const int32_t count = gathered_rows_ * width_, columns = tiling_.pitch;
    const Ub<int32_t> lane = vec::new_iota(pipe, count), term = as<int32_t>(values_);
    offsets_ = scratch<int32_t>(pipe, count);
    vec::quotients(term, lane, width_, count);
    vec::mul(offsets_, term, columns, count);
    vec::mul(term, term, width_, count);
    vec::sub(lane, lane, term, count);
    vec::add(offsets_, offsets_, lane, count);
    vec::quotients(term, lane, columns, count);
    vec::mul(term, term, (tiling_.tile_copies - 1) * columns, count);
    vec::add(offsets_, offsets_, term, count);
    vec::min(offsets_, offsets_, elements - 1, count);
    vec::mul(offsets_, offsets_, 4, count);
    gathered_ = as<float>(lane);
  }

  // Brings a tile into `values_`, or adds it, and returns its pitch there.
  __aicore__ inline int32_t read(int64_t first, int32_t rows, int32_t columns, bool adds) {
    constexpr int64_t kLongestStride = 0xFFFFFFFF;
    const int32_t size = bytes_of(in_type_);
    const int64_t stride = shape_.columns * size;
    const bool one_run = tiling_.pitch == shape_.columns;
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
      vec::add(values_, values_, widen(raw, in_type_, widened_, rows * pitch), rows * pitch);
    } else if (in_type_ == FloatType::kFloat32) {
      vec::copy(values_, as<float>(raw), rows * pitch);
    } else {
      widen(raw, in_type_, values_, rows * pitch);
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
    if (tiling_.tile_slabs == 1) rows = fold(values_, rows, pitch, kBlockWords);
    vec::gather(gathered_, values_, offsets_, 0, rows * width_);
    fold(gathered_, rows, width_, 1);
    return gathered_;
  }

  __aicore__ inline void write(int64_t first, const Ub<float>& sums, int32_t count) {
    const int32_t size = bytes_of(out_type_);
    Ub<uint8_t> raw = outputs_.AllocTensor<uint8_t>();
    narrow_or_copy(raw, out_type_, sums, count);
    outputs_.EnQue(raw);
    raw = outputs_.DeQue<uint8_t>();
    store(out_[first * size], raw, count * size);
    outputs_.FreeTensor(raw);
  }

  Gm<uint8_t> in_, out_;
  repeating::SumShape shape_;
  repeating::SumTiling tiling_;
  FloatType in_type_, out_type_;
  int32_t width_;              // Of one gathered row.
  int32_t gathered_rows_ = 0;  // 0 where the rows start on blocks as they are read.
  InQueue inputs_;
  OutQueue outputs_;
  Ub<float> values_, widened_, gathered_;
  Ub<int32_t> offsets_;
};

}  // namespace ascend_ragged::device

// The parameters are the fields of repeating::SumShape and repeating::SumTiling.
extern "C" __global__ __aicore__ void ragged_sum_copies(GM_ADDR in, GM_ADDR out, int64_t stacks,
                                                        int64_t planes, int64_t slabs,
                                                        int64_t copies, int64_t columns,
                                                        int32_t tile_slabs, int32_t tile_copies,
                                                        int32_t tile_columns, int32_t pitch,
                                                        int32_t in_type, int32_t out_type) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  using namespace ascend_ragged;
  using namespace ascend_ragged::device;
  TPipe pipe;
  const repeating::SumShape shape = {stacks, planes, slabs, copies, columns};
  const repeating::SumTiling tiling = {AscendC::GetBlockNum(), tile_slabs, tile_copies,
                                       tile_columns, pitch};
  CopySummer summer(pipe, in, out, shape, tiling, static_cast<FloatType>(in_type),
                    static_cast<FloatType>(out_type));
  summer.run();
}
