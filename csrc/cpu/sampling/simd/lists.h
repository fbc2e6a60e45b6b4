// Lists of logits. They stay in id order and lose a value's ties from the back, so they need no
// ids: the n-th occurrence of a value in a list is its n-th occurrence in the row.
#pragma once

#include "csrc/cpu/runtime/simd/formats.h"
#include "csrc/cpu/sampling/simd/kernels.h"

namespace ascend_ragged::cpu::sampling::SIMD_LEVEL {

template <typename Real>
constexpr Real kMasked = -__builtin_inf();

template <typename Real>
struct List {
  const Real* values;
  int64_t size;

  SIMD_INLINE List part(int64_t begin, int64_t end) const {
    return {values + begin, lesser(end, size) - begin};
  }

  // Lanes beyond the end are masked.
  SIMD_INLINE Vector<Real> vector_at(int64_t offset) const {
    if (offset + kLanes<Real> <= size) return load<Vector<Real>>(values + offset);
    const int lanes = greater<int64_t>(size - offset, 0);
    return keep_first(load_widened<NativeFormat<Real>>(values + offset, lanes), lanes,
                      kMasked<Real>);
  }

  template <typename Body>
  SIMD_INLINE void for_each(Body body) const {
    const Real* const from = values;
    const int64_t whole = size - size % kLanes<Real>;
    for (int64_t i = 0; i < whole; i += kLanes<Real>) body(load<Vector<Real>>(from + i));
    if (whole < size) body(vector_at(whole));
  }
};

#if defined(__AVX2__) && !defined(__AVX512F__)
// For each choice among 8 words, the numbers of the chosen ones, a byte each.
struct WordOrders {
  uint64_t of[256] = {};
  constexpr WordOrders() {
    for (int choice = 0; choice < 256; ++choice) {
      for (int word = 7; word >= 0; --word) {
        if (choice >> word & 1) of[choice] = of[choice] << 8 | word;
      }
    }
  }
};
constexpr WordOrders kWordOrders;
#endif

// Writes the chosen lanes at `to` and returns their end. Up to a whole vector is overwritten.
template <typename Real>
SIMD_INLINE Real* append(Real* to, Vector<Real> x, Mask<Real> chosen) {
#if defined(__AVX512F__)
  const __mmask16 words = _mm512_movepi32_mask(bit_cast<__m512i>(chosen));
  // Merging into x avoids the false dependency that the zeroing form has on AMD.
  store(to, _mm512_mask_compress_ps(bit_cast<__m512>(x), words, bit_cast<__m512>(x)));
  return to + __builtin_popcount(words) / (sizeof(Real) / 4);
#elif defined(__AVX2__)
  const int words = _mm256_movemask_ps(bit_cast<__m256>(chosen));
  const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kWordOrders.of[words]));
  store(to, _mm256_permutevar8x32_ps(bit_cast<__m256>(x), order));
  return to + __builtin_popcount(words) / (sizeof(Real) / 4);
#else
  for (int lane = 0; lane < kLanes<Real>; ++lane) {
    *to = x[lane];
    to -= chosen[lane];
  }
  return to;
#endif
}

// The values that pass `test`, which must refuse masked ones. `to` may be the list's own memory.
template <typename Real, typename Test>
SIMD_INLINE List<Real> copy_if(List<Real> list, Real* to, Test test) {
  Real* end = to;
  list.for_each([&](Vector<Real> x) { end = append<Real>(end, x, test(x)); });
  return {to, end - to};
}

constexpr int64_t kCountingBlock = 1024;

// `value` is finite.
template <typename Real>
int64_t count_equal(List<Real> list, Real value) {
  int64_t count = 0;
  for (int64_t begin = 0; begin < list.size; begin += kCountingBlock) {
    Mask<Real> counts{};
    list.part(begin, begin + kCountingBlock).for_each([&](Vector<Real> x) {
      counts -= x == value;
    });
    for (int lane = 0; lane < kLanes<Real>; ++lane) count += counts[lane];
  }
  return count;
}

// The length of the shortest prefix that holds `value` so many times; the whole list if none does.
template <typename Real>
int64_t prefix_holding(List<Real> list, Real value, int64_t times) {
  if (times >= list.size) return list.size;
  int64_t end = 0;
  for (int64_t block = kCountingBlock; block > 0 && times > 0; block /= 32) {
    for (; end < list.size; end += block) {
      const int64_t count =
          block == 1 ? list.values[end] == value : count_equal(list.part(end, end + block), value);
      if (count >= times) break;
      times -= count;
    }
  }
  return times > 0 ? lesser(end + 1, list.size) : 0;
}

// Keeps the logits above `value`, and the first `ties` that equal it. Masked ones are never kept.
template <typename Real>
struct Cut {
  static constexpr int64_t kAllTies = INT64_MAX;
  Real value = kMasked<Real>;
  int64_t ties = 0;

  SIMD_INLINE bool keeps_less_than(Cut other) const {
    return value > other.value || (value == other.value && ties < other.ties);
  }
  SIMD_INLINE void tighten(Cut other) {
    if (other.keeps_less_than(*this)) *this = other;
  }
  SIMD_INLINE void loosen(Cut other) {
    if (keeps_less_than(other)) *this = other;
  }
};

// `to` is not the list's own memory.
template <typename Real>
List<Real> copy_kept(List<Real> list, Cut<Real> cut, Real* to) {
  const int64_t split = prefix_holding(list, cut.value, cut.ties);
  const auto bound = broadcast(cut.value);
  const auto front = copy_if(list.part(0, split), to, [=](Vector<Real> x) { return x >= bound; });
  const auto back = copy_if(list.part(split, list.size), to + front.size,
                            [=](Vector<Real> x) { return x > bound; });
  return {to, front.size + back.size};
}

// Lists the positions of the few values that `cut` keeps, best first, and returns their number.
template <typename Real>
int64_t rank_kept(List<Real> list, Cut<Real> cut, int64_t* positions, int64_t room) {
  int64_t count = 0;
  for (int64_t first = 0; first < list.size && count < room; first += kLanes<Real>) {
    const Vector<Real> x = list.vector_at(first);
    if (!any_lane(cut.ties > 0 ? x >= cut.value : x > cut.value)) continue;
    for (int lane = 0; lane < kLanes<Real> && count < room; ++lane) {
      if (!(x[lane] > cut.value || (x[lane] == cut.value && cut.ties-- > 0))) continue;
      int64_t place = count++;
      for (; place > 0 && list.values[positions[place - 1]] < x[lane]; --place) {
        positions[place] = positions[place - 1];
      }
      positions[place] = first + lane;
    }
  }
  return count;
}

}  // namespace ascend_ragged::cpu::sampling::SIMD_LEVEL
