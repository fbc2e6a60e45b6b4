// Cast, for the pairs of types and the rounding modes that A2 has.
#include <atomic>
#include <limits>

#include "model/host.h"
#include "walk.h"

namespace npu_model {
namespace {

using AscendC::RoundMode;

std::atomic<bool> saturating = false;

float round_to_whole(float value, RoundMode mode) {
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return std::floor(value);
    case RoundMode::CAST_CEIL:
      return std::ceil(value);
    case RoundMode::CAST_ROUND:
      return std::round(value);
    case RoundMode::CAST_TRUNC:
      return std::trunc(value);
    default:
      return std::rint(value);
  }
}

template <typename To, typename Wide>
To saturate(Wide value) {
  using Limits = std::numeric_limits<To>;
  if (value != value) return 0;
  if (value >= static_cast<Wide>(Limits::max())) return Limits::max();
  return value <= static_cast<Wide>(Limits::min()) ? Limits::min() : static_cast<To>(value);
}

// Rounds to nearest, and then steps to the other neighbour if the mode asks for that one.
template <typename To, typename Wide>
To round_to_format(Wide value, RoundMode mode) {
  const To nearest = narrow<To>(static_cast<float>(value));
  if (mode <= RoundMode::CAST_RINT || value != value) return nearest;
  using Bits = std::conditional_t<sizeof(To) == 2, uint16_t, uint32_t>;
  const auto magnitude = [](Bits bits) {
    return std::fabs(static_cast<long double>(widen(bit_cast<To>(bits))));
  };
  const long double exact = std::fabs(static_cast<long double>(value));
  const Bits bits = bit_cast<Bits>(nearest);
  if (magnitude(bits) == exact) return nearest;
  const Bits inner = bits - (magnitude(bits) > exact), outer = inner + 1;
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return bit_cast<To>(value < 0 ? outer : inner);
    case RoundMode::CAST_CEIL:
      return bit_cast<To>(value < 0 ? inner : outer);
    case RoundMode::CAST_TRUNC:
      return bit_cast<To>(inner);
    case RoundMode::CAST_ODD:
      return bit_cast<To>(static_cast<Bits>(inner | 1));
    default:
      return magnitude(inner) + magnitude(outer) == 2 * exact ? bit_cast<To>(outer) : nearest;
  }
}

template <typename Half>
Half without_nan_or_infinity(Half value) {
  const float wide = widen(value);
  if (wide != wide) return narrow<Half>(0.0f);
  // The bits before an infinity's are those of the largest number of its sign.
  return bit_cast<Half>(static_cast<uint16_t>(bit_cast<uint16_t>(value) - std::isinf(wide)));
}

template <typename From, typename To>
void convert(uint8_t* dst, const uint8_t* src, const uint8_t*, uint64_t mode_code, int count) {
  const auto mode = static_cast<RoundMode>(mode_code);
  for (int i = 0; i < count; ++i) {
    const auto value = widen(load<From>(src, i));
    if constexpr (std::is_same_v<From, To>) {
      store(dst, i, round_to_whole(value, mode) + 0.0f);  // The addition turns -0 into +0.
    } else if constexpr (!std::is_integral_v<To>) {
      To result = round_to_format<To>(value, mode);
      if constexpr (sizeof(To) == 2) result = saturating ? without_nan_or_infinity(result) : result;
      store(dst, i, result);
    } else if constexpr (std::is_integral_v<From>) {
      store(dst, i, saturate<To>(value));
    } else {
      store(dst, i, saturate<To>(round_to_whole(value, mode)));
    }
  }
}

// Sets of modes, as bits in the order of RoundMode.
constexpr int kNone = 0b1, kRounding = 0b111110, kOdd = 0b1000000;

struct Rule {
  DType from, to;
  int modes;
  Loop loop;
};

template <typename From, typename To>
constexpr Rule rule(int modes) {
  return {dtype_of<From>(), dtype_of<To>(), modes, convert<From, To>};
}

constexpr Rule kRules[] = {
    rule<half, float>(kNone),
    rule<bfloat16_t, float>(kNone),
    rule<int16_t, float>(kNone),
    rule<int8_t, half>(kNone),
    rule<uint8_t, half>(kNone),
    rule<int32_t, int16_t>(kNone),
    rule<int32_t, int64_t>(kNone),
    rule<int64_t, int32_t>(kNone),
    rule<float, bfloat16_t>(kRounding),
    rule<float, float>(kRounding),
    rule<float, int16_t>(kRounding),
    rule<float, int32_t>(kRounding),
    rule<float, int64_t>(kRounding),
    rule<half, int16_t>(kRounding),
    rule<half, int32_t>(kRounding),
    rule<bfloat16_t, int32_t>(kRounding),
    rule<int64_t, float>(kRounding),
    rule<float, half>(kNone | kRounding | kOdd),
    rule<int32_t, float>(kNone | kRounding),
    rule<int16_t, half>(kNone | kRounding),
    rule<half, int8_t>(kNone | kRounding),
    rule<half, uint8_t>(kNone | kRounding),
};

}  // namespace

void cast(RoundMode mode, const Lanes& lanes, const Operand& dst, const Operand& src) {
  enter("Cast");
  const int code = static_cast<int>(mode);
  for (const Rule& rule : kRules) {
    if (rule.from == src.ub.type && rule.to == dst.ub.type && (rule.modes >> code & 1)) {
      return run_lanewise(rule.loop, lanes, dst, &src, nullptr, code);
    }
  }
  constexpr const char* kModeNames[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"};
  fail("unsupported cast: A2 has no %s to %s with CAST_%s", name_of(src.ub.type),
       name_of(dst.ub.type), kModeNames[code]);
}

}  // namespace npu_model

void npu_model_saturate_casts(bool on) { npu_model::saturating = on; }
