// Tensor.repeat on bytes. A core reads a run of the input, expands it in UB through one table of
// offsets that serves every tile, and writes the result to each place where the output has it.
#include "../common/vector.h"
#include "launch.h"

namespace ascend_ragged::repeat {

class Repeater {
 public:
  __aicore__ inline Repeater(TPipe& pipe, const CopyLaunch& args, const CopyBuffers& buffers)
      : x_(global<uint8_t>(args.x)),
        out_(global<uint8_t>(args.out)),
        cut_(args.cut),
        step_(args.step),
        unit_(args.unit),
        in_tile_(buffers.in_tile),
        out_tile_(buffers.out_tile) {
    int64_t in_bytes = 1, out_bytes = 1;
    for (int32_t axis = kAxes - 1; axis >= 0; --axis) {
      const bool over_input = axis % 2 == 0;
      const int64_t extent = buffers.extents[axis];
      const int64_t tiles = axis == cut_ ? ceil_div(extent, step_) : extent;
      axes_[axis] = {extent, tiles, over_input ? in_bytes : 0, out_bytes};
      if (axis <= cut_) (over_input ? sources_ : copies_) *= tiles;
      if (over_input) in_bytes *= extent;
      out_bytes *= extent;
    }
    pipe.InitBuffer(inputs_, 2, buffers.in_bytes());
    pipe.InitBuffer(outputs_, 2, buffers.out_bytes());
    if (unit_ > 0) build_offsets(pipe, buffers.offsets());
  }

  // Tiles are numbered so that those of one source are neighbours, and it is expanded just once.
  __aicore__ inline void run() {
    const Share own = own_share(sources_ * copies_);
    for (int64_t tile = own.begin; tile < own.end;) {
      const int64_t first_copy = tile % copies_;
      const int64_t count = smaller(copies_ - first_copy, own.end - tile);
      const Place source = locate(tile / copies_, 0);
      Ub<uint8_t> expanded = expand(source);
      for (int64_t i = first_copy; i < first_copy + count; ++i) {
        const Place copy = locate(i, 1);
        store(out_[source.out + copy.out], expanded, out_bytes(smaller(source.steps, copy.steps)));
      }
      outputs_.FreeTensor(expanded);
      tile += count;
    }
  }

 private:
  struct Axis {
    int64_t extent, tiles, in_stride, out_stride;
  };
  struct Place {
    int64_t in, out;
    int32_t steps;  // Of the cut axis.
  };

  __aicore__ inline int32_t out_bytes(int32_t steps) const { return out_tile_ / step_ * steps; }

  // Where a tile lies along the even axes, or along the odd ones.
  __aicore__ inline Place locate(int64_t number, int32_t parity) const {
    Place place = {0, 0, step_};
    for (int32_t i = cut_ % 2 == parity ? cut_ : cut_ - 1; i >= 0; i -= 2) {
      const Axis& axis = axes_[i];
      if (axis.tiles == 1) continue;
      int64_t index = number % axis.tiles;
      number /= axis.tiles;
      if (i == cut_) {
        index *= step_;
        place.steps = fitting(axis.extent - index, step_);
      }
      place.in += index * axis.in_stride;
      place.out += index * axis.out_stride;
    }
    return place;
  }

  // A unit's offset is the sum of its indices times the input's strides. Written in the quotients
  // of its position by each axis's period, that needs no remainders.
  __aicore__ inline void build_offsets(TPipe& pipe, int32_t units) {
    const int32_t batch = smaller(units, kOffsetBatch);
    const int32_t widening = unit_ == 1 ? 2 : 1;
    const Ub<int32_t> positions = vec::new_iota(pipe, batch);
    const Ub<int32_t> term = scratch<int32_t>(pipe, batch);
    offsets_ = scratch<int32_t>(pipe, units);
    for (int32_t first = 0; first < units; first += batch) {
      const int32_t count = smaller(batch, units - first);
      const Ub<int32_t> offsets = offsets_[first];
      vec::mul(offsets, positions, unit_ * widening, count);
      int64_t counted = axes_[kAxes - 1].extent;
      for (int32_t i = kAxes - 2; i >= cut_; --i) {
        const Axis& axis = axes_[i];
        if (axis.extent == 1) continue;
        vec::quotients(term, positions, static_cast<int32_t>(axis.out_stride) / unit_, count);
        vec::mul(term, term, static_cast<int32_t>(axis.in_stride - counted) * widening, count);
        vec::add(offsets, offsets, term, count);
        counted = axis.extent * axis.in_stride;
      }
      vec::add(positions, positions, batch, batch);
    }
    // Gathers of blocks run on past the tile.
    if (unit_ == kBlockBytes) vec::min(offsets_, offsets_, in_tile_ - kBlockBytes, units);
    if (unit_ == 1) {
      wide_in_ = scratch<half>(pipe, in_tile_);
      wide_out_ = scratch<half>(pipe, out_tile_);
    }
  }

  __aicore__ inline Ub<uint8_t> expand(const Place& source) {
    const int32_t in_bytes = cut_ % 2 == 0 ? in_tile_ / step_ * source.steps : in_tile_;
    const int32_t bytes = out_bytes(source.steps);
    Ub<uint8_t> in = inputs_.AllocTensor<uint8_t>();
    load(in, x_[source.in], in_bytes);
    inputs_.EnQue(in);
    in = inputs_.DeQue<uint8_t>();
    const Ub<uint8_t> out = outputs_.AllocTensor<uint8_t>();
    if (unit_ == 0) {
      AscendC::DataCopy(out, in, round_up(bytes, kBlockBytes));
    } else if (unit_ == kBlockBytes) {
      vec::gather_blocks(out, in, offsets_, bytes / kBlockBytes);
    } else if (unit_ == 4) {
      vec::gather(as<uint32_t>(out), as<uint32_t>(in), offsets_, 0, bytes / 4);
    } else if (unit_ == 2) {
      vec::gather(as<uint16_t>(out), as<uint16_t>(in), offsets_, 0, bytes / 2);
    } else {
      // Gather has no 8-bit form, but float16 holds every byte exactly.
      vec::cast(wide_in_, in, AscendC::RoundMode::CAST_NONE, in_bytes);
      vec::gather(wide_out_, wide_in_, offsets_, 0, bytes);
      vec::cast(out, wide_out_, AscendC::RoundMode::CAST_NONE, bytes);
    }
    inputs_.FreeTensor(in);
    outputs_.EnQue(out);
    return outputs_.DeQue<uint8_t>();
  }

  Gm<uint8_t> x_, out_;
  int32_t cut_, step_, unit_;
  int32_t in_tile_, out_tile_;        // Bytes.
  int64_t sources_ = 1, copies_ = 1;  // Tiles that differ, and how often each is written.
  Axis axes_[kAxes];
  InQueue inputs_;
  OutQueue outputs_;
  Ub<int32_t> offsets_;
  Ub<half> wide_in_, wide_out_;
};

static __aicore__ inline void run(const CopyLaunch& args) {
  TPipe pipe;
  Repeater(pipe, args, CopyBuffers(args)).run();
}

}  // namespace ascend_ragged::repeat

extern "C" __global__ __aicore__ void ragged_repeat(RAGGED_PARAMETERS(RAGGED_REPEAT)) {
  RAGGED_RUN(repeat::CopyLaunch, RAGGED_REPEAT);
}
