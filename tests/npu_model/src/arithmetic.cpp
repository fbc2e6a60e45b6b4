// Lane-by-lane arithmetic, and the instructions that generate values.
#include "walk.h"

namespace npu_model {
namespace {

constexpr const char* kOpNames[] = {
    "Add",  "Sub",  "Mul",       "Div",        "Max", "Min", "And", "Or",  "Adds",     "Muls",
    "Maxs", "Mins", "ShiftLeft", "ShiftRight", "Exp", "Ln",  "Abs", "Not", "Duplicate"};

using Shorts = Types<int16_t, uint16_t>;
using Integers = Types<int16_t, uint16_t, int32_t, uint32_t>;

template <Op op, typename Wide>
Wide evaluate(Wide a, [[maybe_unused]] Wide b) {
  if constexpr (op == Op::Add) return a + b;
  if constexpr (op == Op::Sub) return a - b;
  if constexpr (op == Op::Mul) return a * b;
  if constexpr (op == Op::Div) return a / b;
  if constexpr (op == Op::Max) return maximum(a, b);
  if constexpr (op == Op::Min) return minimum(a, b);
  if constexpr (op == Op::And) return a & b;
  if constexpr (op == Op::Or) return a | b;
  if constexpr (op == Op::ShiftLeft) return static_cast<uint64_t>(a) << b;
  if constexpr (op == Op::ShiftRight) return a >> b;
  if constexpr (op == Op::Exp) return std::exp(a);
  if constexpr (op == Op::Ln) return std::log(a);
  if constexpr (op == Op::Abs) return std::fabs(a);
  if constexpr (op == Op::Not) return ~a;
}

// The 950 reads and writes subnormal numbers as 0 in these three.
template <Op op, typename T>
T flushed(T value) {
  if constexpr (op == Op::Exp || op == Op::Ln || op == Op::Div) {
    const float least = sizeof(T) == 2 ? 0x1p-14f : 0x1p-126f, wide = widen(value);
    if (launch.is_950 && std::fabs(wide) < least) return narrow<T>(wide * 0);
  }
  return value;
}

template <Op op, typename T>
T lane(T a, T b) {
  return flushed<op>(narrow<T>(evaluate<op>(widen(flushed<op>(a)), widen(flushed<op>(b)))));
}

template <Op op, typename T>
void apply(uint8_t* dst, const uint8_t* a, const uint8_t* b, uint64_t scalar, int count) {
  if (b) {
    for (int i = 0; i < count; ++i) store(dst, i, lane<op>(load<T>(a, i), load<T>(b, i)));
  } else {
    const T constant = load<T>(&scalar);
    for (int i = 0; i < count; ++i) store(dst, i, lane<op>(load<T>(a, i), constant));
  }
}

template <typename T>
void duplicate(uint8_t* dst, const uint8_t*, const uint8_t*, uint64_t scalar, int count) {
  for (int i = 0; i < count; ++i) store(dst, i, static_cast<T>(scalar));
}

template <Op op, typename List>
Loop loop_for(DType type) {
  Loop loop = nullptr;
  dispatch(List{}, type, [&](auto zero) { loop = apply<op, decltype(zero)>; });
  return loop;
}

Loop loop_for(Op op, DType type) {
  switch (op) {
    case Op::Add:
    case Op::Adds:
      return loop_for<Op::Add, Numbers>(type);
    case Op::Mul:
    case Op::Muls:
      return loop_for<Op::Mul, Numbers>(type);
    case Op::Max:
    case Op::Maxs:
      return loop_for<Op::Max, Numbers>(type);
    case Op::Min:
    case Op::Mins:
      return loop_for<Op::Min, Numbers>(type);
    case Op::Sub:
      return loop_for<Op::Sub, Numbers>(type);
    case Op::Div:
      return loop_for<Op::Div, Floats>(type);
    case Op::And:
      return loop_for<Op::And, Shorts>(type);
    case Op::Or:
      return loop_for<Op::Or, Shorts>(type);
    case Op::Not:
      return loop_for<Op::Not, Shorts>(type);
    case Op::ShiftLeft:
      return loop_for<Op::ShiftLeft, Integers>(type);
    case Op::ShiftRight:
      return loop_for<Op::ShiftRight, Integers>(type);
    case Op::Exp:
      return loop_for<Op::Exp, Floats>(type);
    case Op::Ln:
      return loop_for<Op::Ln, Floats>(type);
    case Op::Abs:
      return loop_for<Op::Abs, Floats>(type);
    case Op::Duplicate:
      break;
  }
  check_dtype(Movable{}, type);
  return size_of(type) == 2 ? duplicate<uint16_t> : duplicate<uint32_t>;
}

// The vendor's routine: scalar stores for one block, then a chain of Adds that extends it.
template <typename T>
void count_up(const Ub& dst, T first, int64_t count) {
  constexpr int64_t kPerBlock = kBlock / sizeof(T), kPerRepeat = 8 * kPerBlock;
  for (int64_t i = 0; i < std::min(count, kPerBlock); ++i) {
    issue_scalar_access(0);
    const float value = static_cast<float>(first) + static_cast<float>(i);  // Even for int32.
    store(write_ub(dst, i * sizeof(T), sizeof(T)), 0, static_cast<T>(value));
  }
  signal_and_await(AscendC::HardEvent::S_V);
  for (int64_t done = kPerBlock; done < count;) {
    const int64_t step = done < kPerRepeat ? kPerBlock : kPerRepeat;
    Operand to{dst}, from{dst};
    to.ub.address += done * sizeof(T);
    from.ub.address += (done - step) * sizeof(T);
    const int64_t length = std::min(step, count - done);
    run_lanewise(apply<Op::Add, T>, counted(length), to, &from, nullptr,
                 bits_of(static_cast<T>(step)));
    if (length == step || step == kPerBlock) barrier(PIPE_V);
    done += length;
  }
}

}  // namespace

void elementwise(Op op, const Lanes& lanes, const Operand& dst, const Operand* src0,
                 const Operand* src1, uint64_t scalar) {
  enter(kOpNames[static_cast<int>(op)]);
  const DType type = dst.ub.type;
  const Loop loop = loop_for(op, type);
  if (op == Op::ShiftLeft || op == Op::ShiftRight)
    check_range("the shift", scalar, 0, 8 * size_of(type));
  const bool may_accumulate = op <= Op::Min && op != Op::Div && type != DType::kInt16;
  run_lanewise(loop, lanes, dst, src0, src1, scalar, may_accumulate);
}

void create_index(const Ub& dst, uint64_t first, int64_t count) {
  enter("CreateVecIndex");
  check_aligned(dst);
  dispatch(Numbers{}, dst.type,
           [&](auto zero) { count_up(dst, load<decltype(zero)>(&first), count); });
}

}  // namespace npu_model
