// Reductions over a block, a repeat or a whole tensor.
#include "walk.h"

namespace npu_model {
namespace {

using AscendC::HardEvent;
using AscendC::ReduceOrder;

const char* pick(Reduction kind, const char* sum, const char* max, const char* min) {
  return kind == Reduction::kSum ? sum : kind == Reduction::kMax ? max : min;
}

bool same(float a, float b) { return a == b || (a != a && b != b); }

// One repeat of the source, with the reduction's identity in the lanes that are masked off.
template <typename T>
class Repeat {
 public:
  static constexpr int kLanes = 256 / sizeof(T);

  Repeat(Reduction kind, const Walk& walk, const Operand& src, int64_t repeat) : kind_(kind) {
    std::fill_n(values_, kLanes,
                kind == Reduction::kSum   ? 0
                : kind == Reduction::kMax ? -INFINITY
                                          : INFINITY);
    for (Run run : walk.runs(repeat)) {
      const uint8_t* data = read_run(src, repeat, run);
      for (int i = 0; i < run.length; ++i) values_[run.lane + i] = widen(load<T>(data, i));
      std::fill_n(active_ + run.lane, run.length, true);
    }
  }

  bool any_active(int first, int count) const { return std::memchr(active_ + first, true, count); }

  // Combines neighbours pairwise, rounding to T at each level.
  float fold(int first = 0, int count = kLanes) const {
    float level[kLanes];
    std::copy_n(values_ + first, count, level);
    for (; count > 1; count /= 2) {
      for (int i = 0; i < count / 2; ++i)
        level[i] = widen(narrow<T>(combine(kind_, level[2 * i], level[2 * i + 1])));
    }
    return level[0];
  }

  uint32_t first_lane_of(float value) const {
    uint32_t lane = 0;
    while (!active_[lane] || !same(values_[lane], value)) ++lane;
    return lane;
  }

 private:
  Reduction kind_;
  float values_[kLanes];
  bool active_[kLanes] = {};
};

// An index is stored as integer bits, as wide as an element.
template <typename T>
T as_index(uint32_t index) {
  return load<T>(&index);
}

template <typename T>
void whole_reduce_as(Reduction kind, const Walk& walk, const Ub& dst, int64_t dst_stride,
                     const Operand& src, ReduceOrder order) {
  const int64_t bytes = order == ReduceOrder::ORDER_ONLY_VALUE   ? sizeof(T)
                        : order == ReduceOrder::ORDER_ONLY_INDEX ? 4
                                                                 : 2 * sizeof(T);
  check_aligned(dst, bytes);
  for (int64_t repeat = 0; repeat < walk.repeats(); ++repeat) {
    const Repeat<T> lanes(kind, walk, src, repeat);
    const float value = lanes.fold();
    uint8_t* result = write_ub(dst, repeat * dst_stride * bytes, bytes);
    if (order == ReduceOrder::ORDER_ONLY_VALUE) {
      store(result, 0, narrow<T>(value));
    } else if (order == ReduceOrder::ORDER_ONLY_INDEX) {
      store(result, 0, lanes.first_lane_of(value));
    } else {
      const int value_slot = order == ReduceOrder::ORDER_INDEX_VALUE;
      store(result, value_slot, narrow<T>(value));
      store(result, 1 - value_slot, as_index<T>(lanes.first_lane_of(value)));
    }
  }
}

int64_t scratch_bytes(Reduction kind, const Lanes& lanes, const Walk& walk, int size,
                      bool with_index) {
  const auto in_blocks = [size](int64_t elements) {
    return (elements * size + kBlock - 1) / kBlock * kBlock;
  };
  if (kind == Reduction::kSum)
    return lanes.form == Lanes::Form::kCount ? 0 : in_blocks(walk.repeats());
  int64_t elements = 2 * walk.repeats(), bytes = in_blocks(elements);
  while (with_index && elements > 2) {
    elements = 2 * ((elements + walk.lanes() - 1) / walk.lanes());
    bytes += in_blocks(elements);
  }
  return bytes;
}

// A library routine: the vector pipe reduces, and the scalar pipe waits and stores the result.
template <typename T>
void reduce_as(Reduction kind, const Lanes& lanes, const Ub& dst, const Operand& src,
               const Ub& scratch, bool with_index) {
  const Walk walk(lanes, {&src}, kind == Reduction::kSum ? 255 : INT32_MAX);
  if (kind == Reduction::kSum && walk.repeats() == 0) return;
  check_range("the number of repeats", walk.repeats(), 1, INT32_MAX);
  const bool uses_second_slot = kind != Reduction::kSum && lanes.form == Lanes::Form::kCount &&
                                lanes.count > walk.lanes() && lanes.count % walk.lanes();
  const int64_t bytes = (with_index || uses_second_slot ? 2 : 1) * sizeof(T);
  check_aligned(dst, kind == Reduction::kSum ? sizeof(T) : 2 * sizeof(T));
  check_aligned(scratch);
  walk.issue(Overlap::kInPlace, nullptr, &src);
  float total = 0;
  uint32_t index = 0;
  for (int64_t repeat = 0; repeat < walk.repeats(); ++repeat) {
    const Repeat<T> values(kind, walk, src, repeat);
    const float value = values.fold();
    const float next = repeat ? widen(narrow<T>(combine(kind, total, value))) : value;
    if (with_index && (repeat == 0 || !same(next, total)))
      index = repeat * walk.lanes() + values.first_lane_of(value);
    total = next;
  }
  const int64_t spoiled = scratch_bytes(kind, lanes, walk, sizeof(T), with_index);
  if (spoiled) forget(write_ub(scratch, 0, spoiled), spoiled);
  if (kind == Reduction::kSum && lanes.form != Lanes::Form::kCount) {
    // This form may end on the vector pipe, and then orders nothing.
    return store(write_ub(dst, 0, bytes), 0, narrow<T>(total));
  }
  signal_and_await(HardEvent::V_S);
  issue_scalar_access(0);
  uint8_t* result = write_ub(dst, 0, bytes);
  store(result, 0, narrow<T>(total));
  if (with_index) {
    store(result, 1, as_index<T>(index));
  } else if (uses_second_slot) {
    forget(result + sizeof(T), sizeof(T));
  }
  signal_and_await(HardEvent::S_V);
  signal_and_await(HardEvent::S_MTE3);
}

}  // namespace

void whole_reduce(Reduction kind, const Lanes& lanes, const Ub& dst, int64_t dst_stride,
                  const Operand& src, ReduceOrder order) {
  enter(pick(kind, "WholeReduceSum", "WholeReduceMax", "WholeReduceMin"));
  check_range("dstRepStride", dst_stride, 0, 65535);
  dispatch(Floats{}, dst.type, [&](auto zero) {
    const Walk walk(lanes, {&src});
    walk.issue(Overlap::kInPlace, nullptr, &src);
    whole_reduce_as<decltype(zero)>(kind, walk, dst, dst_stride, src, order);
  });
}

void block_reduce(Reduction kind, const Lanes& lanes, const Ub& dst, int64_t dst_stride,
                  const Operand& src) {
  enter(pick(kind, "BlockReduceSum", "BlockReduceMax", "BlockReduceMin"));
  check_range("dstRepStride", dst_stride, 0, 65535);
  dispatch(Floats{}, dst.type, [&](auto zero) {
    using T = decltype(zero);
    constexpr int kPerBlock = kBlock / sizeof(T);
    const Walk walk(lanes, {&src});
    check_aligned(dst, 8 * sizeof(T));
    walk.issue(Overlap::kInPlace, nullptr, &src);
    for (int64_t repeat = 0; repeat < walk.repeats(); ++repeat) {
      const Repeat<T> values(kind, walk, src, repeat);
      for (int block = 0; block < 8; ++block) {
        // For a block that is masked off, A2 writes nothing and the 950 writes the identity.
        if (!launch.is_950 && !values.any_active(block * kPerBlock, kPerBlock)) continue;
        uint8_t* result = write_ub(dst, (repeat * dst_stride * 8 + block) * sizeof(T), sizeof(T));
        store(result, 0, narrow<T>(values.fold(block * kPerBlock, kPerBlock)));
      }
    }
  });
}

void reduce(Reduction kind, const Lanes& lanes, const Ub& dst, const Operand& src,
            const Ub& scratch, bool with_index) {
  enter(pick(kind, "ReduceSum", "ReduceMax", "ReduceMin"));
  dispatch(Floats{}, dst.type, [&](auto zero) {
    reduce_as<decltype(zero)>(kind, lanes, dst, src, scratch, with_index);
  });
}

}  // namespace npu_model
