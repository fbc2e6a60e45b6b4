// edge_dot. Each head leaves a few partial sums in a buffer, and whole buffers are then halved by
// adding neighbours, so that no head needs a horizontal sum of its own.
#include "csrc/cpu/edges/simd/kernels.h"

#include "csrc/cpu/runtime/simd/reader.h"

namespace ascend_ragged::cpu::edges::SIMD_LEVEL {

template <typename Format>
class DotBuffer {
 public:
  using Real = typename Format::Real;
  static constexpr int kStep = kLanes<Real>;
  static constexpr int kCapacity = 2048;

  DotBuffer(typename Format::Stored* out, int partials) : out_(out), partials_(partials) {}

  // Takes the first `count` lanes.
  SIMD_INLINE void push(Vector<Real> partials, int count) {
    store(data_ + size_, partials);
    if ((size_ += count) >= kCapacity) flush();
  }

  __attribute__((noinline)) void flush() {
    const Mask<Real> even = lane_numbers<Real>() * 2;
    for (int left = partials_; left > 1; left /= 2, size_ /= 2) {
      for (int i = 0; i < size_; i += 2 * kStep) {
        const auto a = load<Vector<Real>>(data_ + i), b = load<Vector<Real>>(data_ + i + kStep);
        store(data_ + i / 2, pick_lanes<Real>(a, b, even) + pick_lanes<Real>(a, b, even + 1));
      }
    }
    for_each_vector<Real>(size_, [&](int64_t i, int lanes) {
      store_narrowed<Format>(out_ + i, load<Vector<Real>>(data_ + i), lanes);
    });
    out_ += size_;
    size_ = 0;
  }

 private:
  alignas(64) Real data_[kCapacity + 3 * kStep] = {};
  typename Format::Stored* out_;
  int partials_, size_ = 0;
};

template <typename Format>
SIMD_INLINE auto lane_sums(const Reader<Format>& queries, int64_t q, const Reader<Format>& keys,
                           int64_t k, int64_t depth) {
  using Real = typename Format::Real;
  Vector<Real> sum{};
  int64_t i = 0;
  for (; i + kLanes<Real> <= depth; i += kLanes<Real>)
    sum = fma(queries.at(q + i), keys.at(k + i), sum);
  if (i < depth)
    sum += keep_first<Real>(queries.at(q + i) * keys.at(k + i), static_cast<int>(depth - i), 0);
  return sum;
}

template <typename Format>
auto long_lane_sums(const Reader<Format>& queries, int64_t q, const Reader<Format>& keys, int64_t k,
                    int64_t depth, int64_t part) {
  using Real = typename Format::Real;
  WideVector<Real> total{};
  for (int64_t i = 0; i < depth; i += part) {
    total += __builtin_convertvector(
        lane_sums(queries, q + i, keys, k + i, lesser(part, depth - i)), WideVector<Real>);
  }
  return __builtin_convertvector(total, Vector<Real>);
}

// For rows of one number, a vector takes as many edges.
template <typename Format>
void multiply_ends(const EdgeJob& job, int64_t begin, int64_t end) {
  using Stored = typename Format::Stored;
  constexpr int64_t kBlock = 512;
  const auto* queries = static_cast<const Stored*>(job.first.data);
  const auto* keys = static_cast<const Stored*>(job.second.data);
  const Integers src = job.src, dst = job.dst;
  for (; begin < end; begin += kBlock) {
    const int64_t count = lesser(kBlock, end - begin);
    Stored q[kBlock], k[kBlock], *out = static_cast<Stored*>(job.out) + begin;
    for (int64_t i = 0; i < count; ++i) {
      q[i] = queries[integer_at(dst, begin + i)];
      k[i] = keys[integer_at(src, begin + i)];
    }
    for_each_vector<typename Format::Real>(count, [&](int64_t i, int lanes) {
      const auto products = load_widened<Format>(q + i, lanes) * load_widened<Format>(k + i, lanes);
      store_narrowed<Format>(out + i, products, lanes);
    });
  }
}

template <typename Format>
void dot(const EdgeJob& job, int64_t begin, int64_t end) {
  if (job.heads * job.depth == 1) return multiply_ends<Format>(job, begin, end);
  constexpr int kStep = kLanes<typename Format::Real>;
  constexpr int64_t kRowsAhead = 8, kShortSum = 64 * kStep;
  const Reader<Format> queries(job.first), keys(job.second);
  const Integers src = job.src, dst = job.dst;
  const int64_t depth = job.depth, width = job.heads * depth,
                prefetched = lesser<int64_t>(width, 256);
  int partials = 1;
  while (partials < depth && partials < kStep) partials *= 2;
  DotBuffer<Format> buffer(static_cast<typename Format::Stored*>(job.out) + begin * job.heads,
                           partials);

  for (int64_t edge = begin; edge < end; ++edge) {
    const int64_t ahead = lesser(edge + kRowsAhead, end - 1);
    queries.prefetch(integer_at(dst, ahead) * width, prefetched);
    keys.prefetch(integer_at(src, ahead) * width, prefetched);
    const int64_t q = integer_at(dst, edge) * width, k = integer_at(src, edge) * width;
    if (partials == depth) {  // The products themselves are the partial sums.
      for (int64_t i = 0; i < width; i += kStep) {
        buffer.push(queries.at(q + i) * keys.at(k + i), lesser<int64_t>(kStep, width - i));
      }
    } else if (depth <= kShortSum) {
      for (int64_t i = 0; i < width; i += depth)
        buffer.push(lane_sums(queries, q + i, keys, k + i, depth), partials);
    } else {
      for (int64_t i = 0; i < width; i += depth)
        buffer.push(long_lane_sums(queries, q + i, keys, k + i, depth, kShortSum), partials);
    }
  }
  buffer.flush();
}

constexpr Kernels kKernels = {FOR_EACH_FORMAT(dot)};

}  // namespace ascend_ragged::cpu::edges::SIMD_LEVEL
