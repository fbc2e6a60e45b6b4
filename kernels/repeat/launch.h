// What the kernels of repeat and of its gradient are given, and the UB that their tiles take.
#pragma once

#include "../common/launch.h"

namespace ascend_ragged::repeat {

// The output is a dense array of kAxes axes. The even ones run over the input, the last of them in
// bytes, and the odd ones over copies. A tile is `step` indices of axis `cut` and all of the axes
// within, so it is one run of the output and comes from one run of the input.
constexpr int32_t kAxes = 9;
constexpr int32_t kOffsetBatch = 2048;  // Offsets that are worked out at a time.

#define RAGGED_REPEAT(FIELD, ENUM) \
  FIELD(GM_ADDR, x)                \
  FIELD(GM_ADDR, out)              \
  FIELD(int64_t, size0)            \
  FIELD(int64_t, copies1)          \
  FIELD(int64_t, size1)            \
  FIELD(int64_t, copies2)          \
  FIELD(int64_t, size2)            \
  FIELD(int64_t, copies3)          \
  FIELD(int64_t, size3)            \
  FIELD(int64_t, copies4)          \
  FIELD(int64_t, run_bytes)        \
  FIELD(int32_t, cut)              \
  FIELD(int32_t, step)             \
  FIELD(int32_t, unit) /* the bytes that a gather moves as one; 0 if a tile holds no copies */
RAGGED_LAUNCH(CopyLaunch, RAGGED_REPEAT);

struct CopyBuffers {
  __aicore__ inline explicit CopyBuffers(const CopyLaunch& a)
      : extents{a.size0,   a.copies1, a.size1,   a.copies2,  a.size2,
                a.copies3, a.size3,   a.copies4, a.run_bytes},
        in_tile(a.cut % 2 == 0 ? a.step : 1),
        out_tile(a.step),
        unit(a.unit) {
    for (int32_t axis = a.cut + 1; axis < kAxes; ++axis) {
      if (axis % 2 == 0) in_tile *= static_cast<int32_t>(extents[axis]);
      out_tile *= static_cast<int32_t>(extents[axis]);
    }
  }

  int64_t extents[kAxes];
  int32_t in_tile, out_tile, unit;  // Bytes.

  __aicore__ inline int32_t in_bytes() const { return round_up(in_tile, kBlockBytes); }
  __aicore__ inline int32_t out_bytes() const { return round_up(out_tile, 4 * kRepeatWords); }
  __aicore__ inline int32_t offsets() const {
    return unit > 0 ? round_up(out_tile / unit, kBlockWords) : 0;
  }
  __aicore__ inline int32_t ub_bytes() const {
    const int32_t queues = 2 * (in_bytes() + out_bytes()), widened = unit == 1 ? queues : 0;
    return queues + widened + 4 * (offsets() + 2 * smaller(offsets(), kOffsetBatch));
  }
};

// One launch sums [stacks, planes, slabs, copies, columns] to
// [stacks, slabs, ceil(copies / tile_copies), columns].
#define RAGGED_SUM_COPIES(FIELD, ENUM)                                                         \
  FIELD(GM_ADDR, in)                                                                           \
  FIELD(GM_ADDR, out)                                                                          \
  FIELD(int64_t, stacks)                                                                       \
  FIELD(int64_t, planes)                                                                       \
  FIELD(int64_t, slabs)                                                                        \
  FIELD(int64_t, copies)                                                                       \
  FIELD(int64_t, columns)                                                                      \
  FIELD(int32_t, tile_slabs)                                                                   \
  FIELD(int32_t, tile_copies)                                                                  \
  FIELD(int32_t, tile_columns)                                                                 \
  FIELD(int32_t, pitch) /* from row to row in UB; `columns` where a tile is read as one run */ \
  ENUM(FloatType, in_type)                                                                     \
  ENUM(FloatType, out_type)
RAGGED_LAUNCH(SumLaunch, RAGGED_SUM_COPIES);

struct SumBuffers {
  __aicore__ inline explicit SumBuffers(const SumLaunch& a)
      : elements(a.tile_slabs * a.tile_copies * a.pitch),
        width(round_up(a.tile_slabs * a.pitch, kBlockWords)),
        gathered_rows(a.tile_slabs > 1        ? a.tile_copies
                      : a.pitch % kBlockWords ? smaller(a.tile_copies, kBlockWords)
                                              : 0),
        floats(larger(elements, gathered_rows * width)),
        widened(a.planes > 1 && a.in_type != FloatType::kFloat32 ? elements : 0),
        in_bytes(round_up(elements * bytes_of(a.in_type), kBlockBytes)) {}

  int32_t elements;
  int32_t width;          // Of one gathered row.
  int32_t gathered_rows;  // 0 where the rows start on blocks as they are read.
  int32_t floats, widened, in_bytes;

  __aicore__ inline int32_t ub_bytes() const {
    return 2 * in_bytes + 4 * (2 * width + floats + widened + 2 * gathered_rows * width) +
           2 * kBlockBytes;
  }
};

}  // namespace ascend_ragged::repeat
