// Finds the lines that a batch of requests names most often.
//
// The batch is sorted and every fourth entry is looked at, which gives one repeat of samples. A
// line is busy if a sample's next two entries name it too. So a line with six requests or more is
// always found, and one with three to five may be.
#pragma once

#include "memory.h"
#include "row_gather_plan.h"
#include "sort.h"

namespace ascend_ragged {

// One serves all of a kernel's RowGatherers. It holds a Sorter, so it must take its buffers first.
class BusyLines {
 public:
  // The sort takes float keys. Integers near this one and up to 2^30 above it are normal floats.
  static constexpr int32_t kKeyOfLineZero = 0x01000000;

  __aicore__ inline explicit BusyLines(TPipe& pipe)
      : sorter_(pipe, row_gather::kBatch),
        sample_offsets_(vec::new_iota(pipe, kSamples)),
        samples_(vec::zeros<int32_t>(pipe, 3 * kSamples)),
        spare_(vec::zeros<int32_t>(pipe, 2 * row_gather::kBatch)),
        masks_(vec::zeros<uint16_t>(pipe, 2 * kMaskStride)),
        turn_(static_cast<int32_t>(AscendC::GetBlockIdx())) {
    vec::mul(sample_offsets_, sample_offsets_, kSampleStride * kRecordBytes, kSamples);
  }

  // The caller writes a key for each request here, before `find`.
  __aicore__ inline const Ub<int32_t>& keys() const { return sorter_.keys(); }

  // Room for the caller's own work on a batch. It has been written, so comparisons may overrun.
  __aicore__ inline Ub<int32_t> spare(int32_t which) const {
    return spare_[which * row_gather::kBatch];
  }
  __aicore__ inline const vec::Mask& spare_mask() const { return masks_; }

  // Writes the keys of the busiest lines, falling, to `table`, which is one repeat long, and
  // returns their number, at most `room`. The scalar unit may then read all that the vector unit
  // wrote.
  __aicore__ inline int32_t find(const Ub<int32_t>& table, int32_t room, int32_t count) {
    const bool looks = room > 0 && count > kSampleStride;
    const int32_t with_near = (count - 1 - kNear) / kSampleStride + 1;
    const int32_t with_next = (count - 1) / kSampleStride;
    if (looks) {
      const Ub<int32_t> sorted = sorter_.sort(count);
      const Ub<uint32_t> offsets = as<uint32_t>(sample_offsets_);
      const Ub<int32_t> near = samples_[kSamples], next = samples_[2 * kSamples];
      AscendC::Gather(samples_, sorted, offsets, 0, with_near);
      AscendC::Gather(near, sorted, offsets, kNear * kRecordBytes, with_near);
      vec::gather(next, sorted, sample_offsets_, kSampleStride * kRecordBytes, with_next);
      vec::equal(masks_, samples_, near, kSamples);
      vec::equal(masks_[kMaskStride], samples_, next, kSamples);
    }
    order<HardEvent::V_S>();
    if (!looks) return 0;
    const Ub<uint64_t> bits = as<uint64_t>(masks_);
    const uint64_t repeated = bits.GetValue(0) & first_bits(with_near);
    if (repeated == 0) return 0;
    const uint64_t continued =
        as<uint64_t>(masks_[kMaskStride]).GetValue(0) & first_bits(with_next);
    bits.SetValue(0, busiest(repeated, continued, room));
    order<HardEvent::S_V>();
    const int32_t lines = vec::compress(table, samples_, masks_, kSamples);
    order<HardEvent::V_S>();
    return lines;
  }

 private:
  static constexpr int32_t kSamples = kRepeatWords;
  static constexpr int32_t kSampleStride = row_gather::kBatch / kSamples;
  static constexpr int32_t kNear = 2;
  static constexpr int32_t kRecordBytes = 4 * kRecordWords;
  static constexpr int32_t kMaskStride = kBlockBytes / 2;

  __aicore__ inline static uint64_t first_bits(int32_t count) {
    return ~uint64_t{0} >> (64 - count);
  }

  __aicore__ inline static int32_t count_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return static_cast<int32_t>(((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >>
                                56);
  }

  // Marks the first sample of each of the `room` longest runs. A bit of `continued` says that the
  // next sample names the same line.
  __aicore__ inline uint64_t busiest(uint64_t repeated, uint64_t continued, int32_t room) {
    const uint64_t starts = ~(continued << 1);
    uint64_t chosen = starts & repeated, runners_up = 0;
    for (uint64_t longer = continued; count_bits(chosen) > room; longer &= longer >> 1) {
      runners_up = chosen & ~longer;
      chosen &= longer;
    }
    // Equally busy lines take turns, so that none is left out by every core in every batch.
    turn_ = (turn_ + 27) % kSamples;
    for (room -= count_bits(chosen); room > 0 && runners_up != 0; --room) {
      const uint64_t ahead = runners_up >> turn_ << turn_, pool = ahead ? ahead : runners_up;
      const uint64_t lowest = pool & ~(pool - 1);
      chosen |= lowest;
      runners_up ^= lowest;
    }
    return chosen;
  }

  Sorter sorter_;
  Ub<int32_t> sample_offsets_, samples_, spare_;
  vec::Mask masks_;
  int32_t turn_;
};

}  // namespace ascend_ragged
