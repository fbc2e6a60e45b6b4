// Buffers, copies between GM and UB, and the flags that order them.
#pragma once

#include "kernel_operator.h"
#include "launch.h"

namespace ascend_ragged {

using AscendC::HardEvent;
using AscendC::TPipe;
template <typename T>
using Ub = AscendC::LocalTensor<T>;
template <typename T>
using Gm = AscendC::GlobalTensor<T>;
using InQueue = AscendC::TQue<AscendC::TPosition::VECIN, 2>;
using OutQueue = AscendC::TQue<AscendC::TPosition::VECOUT, 2>;

template <typename To, typename From>
__aicore__ inline Ub<To> as(const Ub<From>& tensor) {
  return tensor.template ReinterpretCast<To>();
}

template <typename T>
__aicore__ inline Gm<T> global(GM_ADDR address) {
  Gm<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

struct Share {
  int64_t begin, end;
};

// This core's even share of some items.
__aicore__ inline Share own_share(int64_t items) {
  const int64_t core = AscendC::GetBlockIdx(), cores = AscendC::GetBlockNum();
  return {items * core / cores, items * (core + 1) / cores};
}

// A buffer that no queue guards: its users order their own accesses.
template <typename T>
__aicore__ inline Ub<T> scratch(TPipe& pipe, int32_t count) {
  AscendC::TBuf<AscendC::TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, round_up<int32_t>(count * sizeof(T), kBlockBytes));
  return buffer.template Get<T>();
}

// Holds the event's second pipe until its first has finished all that was issued so far.
template <HardEvent kEvent>
__aicore__ inline void order() {
  const auto id = GetTPipePtr()->FetchEventID(kEvent);
  AscendC::SetFlag<kEvent>(id);
  AscendC::WaitFlag<kEvent>(id);
}

// Has a load fill the rest of each run's last block with zeros.
template <typename T>
__aicore__ inline AscendC::DataCopyPadExtParams<T> zeros_after(int32_t count) {
  const int32_t rest = round_up<int32_t, int32_t>(count, kBlockBytes / sizeof(T)) - count;
  return AscendC::DataCopyPadExtParams<T>(rest > 0, 0, static_cast<uint8_t>(rest), 0);
}

// Reads `rows` runs of `count` elements, `stride` apart in GM. Each starts on a block in UB.
template <typename T>
__aicore__ inline void load_rows(const Ub<T>& to, const Gm<T>& from, int32_t rows, int32_t count,
                                 int64_t stride, bool zero_padded = false) {
  const AscendC::DataCopyExtParams params(static_cast<uint16_t>(rows), count * sizeof(T),
                                          static_cast<uint32_t>((stride - count) * sizeof(T)), 0,
                                          0);
  AscendC::DataCopyPad(to, from, params, zeros_after<T>(zero_padded ? count : 0));
}

template <typename T>
__aicore__ inline void store_rows(const Gm<T>& to, const Ub<T>& from, int32_t rows, int32_t count,
                                  int64_t stride) {
  const AscendC::DataCopyExtParams params(static_cast<uint16_t>(rows), count * sizeof(T), 0,
                                          static_cast<uint32_t>((stride - count) * sizeof(T)), 0);
  AscendC::DataCopyPad(to, from, params);
}

template <typename T>
__aicore__ inline void load(const Ub<T>& to, const Gm<T>& from, int32_t count) {
  load_rows(to, from, 1, count, count);
}

template <typename T>
__aicore__ inline void store(const Gm<T>& to, const Ub<T>& from, int32_t count) {
  store_rows(to, from, 1, count, count);
}

// These two move rows of whole blocks that lie back to back as one run. A load pads with zeros.
__aicore__ inline void load_padded_rows(const Ub<uint8_t>& to, const Gm<uint8_t>& from,
                                        int32_t rows, int32_t bytes, int64_t stride) {
  if (bytes == stride && bytes % kBlockBytes == 0) return load(to, from, rows * bytes);
  load_rows(to, from, rows, bytes, stride, true);
}

__aicore__ inline void store_padded_rows(const Gm<uint8_t>& to, const Ub<uint8_t>& from,
                                         int32_t rows, int32_t bytes, int64_t stride) {
  if (bytes == stride && bytes % kBlockBytes == 0) return store(to, from, rows * bytes);
  store_rows(to, from, rows, bytes, stride);
}

// Reads into a buffer that only the scalar unit uses, and waits for the data.
template <typename T>
__aicore__ inline void load_for_scalar(const Ub<T>& to, const Gm<T>& from, int32_t count) {
  order<HardEvent::S_MTE2>();
  load(to, from, count);
  order<HardEvent::MTE2_S>();
}

// Writes out a buffer that the scalar unit filled, and waits until it may be filled again.
template <typename T>
__aicore__ inline void store_from_scalar(const Gm<T>& to, const Ub<T>& from, int32_t count) {
  order<HardEvent::S_MTE3>();
  store(to, from, count);
  order<HardEvent::MTE3_S>();
}

// Writes entry `pair` of an array of int64 pairs, through which cores report to the next launch.
__aicore__ inline void write_pair(TPipe& pipe, GM_ADDR to, int64_t pair, int64_t a, int64_t b) {
  const Ub<int64_t> values = scratch<int64_t>(pipe, 2);
  values.SetValue(0, a);
  values.SetValue(1, b);
  store_from_scalar(global<int32_t>(to)[4 * pair], as<int32_t>(values), 4);
}

// An int32 or int64 array in GM.
class Integers {
 public:
  __aicore__ inline Integers(GM_ADDR address, int32_t bytes_each)
      : words_(global<int32_t>(address)),
        longs_(global<int64_t>(address)),
        words_each_(bytes_each / 4) {}

  __aicore__ inline bool is_64_bit() const { return words_each_ == 2; }
  __aicore__ inline int32_t words_each() const { return words_each_; }
  __aicore__ inline int64_t at(int64_t i) const {
    return is_64_bit() ? longs_.GetValue(i) : words_.GetValue(i);
  }
  __aicore__ inline void load_to(const Ub<int32_t>& to, int64_t first, int32_t count) const {
    load(to, words_[first * words_each_], count * words_each_);
  }

 private:
  Gm<int32_t> words_;
  Gm<int64_t> longs_;
  int32_t words_each_;
};

}  // namespace ascend_ragged
