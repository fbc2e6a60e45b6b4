#include "walk.h"

#include "estimate.h"

namespace npu_model {
namespace {

// No run crosses a multiple of `piece` lanes.
void add_leading_runs(Runs& runs, int count, int piece) {
  for (int lane = 0; lane < count; lane += piece)
    runs.items[runs.size++] = {lane, std::min(piece, count - lane)};
}

void add_masked_runs(Runs& runs, const uint64_t (&bits)[2], int lanes, int piece) {
  bool previous = false;
  for (int lane = 0; lane < 128; ++lane) {
    const bool on = bits[lane / 64] >> lane % 64 & 1;
    if (on) {
      check_range("a lane in the mask", lane, 0, lanes - 1);
      if (!previous || lane % piece == 0) runs.items[runs.size++] = {lane, 0};
      ++runs.items[runs.size - 1].length;
    }
    previous = on;
  }
  if (runs.size == 0) fail("out of range: the mask is empty");
}

// UB has 16 groups of 3 banks. A group serves one read and one write a cycle, in different banks.
class Banks {
 public:
  // Takes the blocks that `operand` has in a first repeat of `lanes` lanes.
  void add(const Operand* operand, int lanes) {
    if (!operand) return;
    const int64_t count = (lanes * size_of(operand->ub.type) + kBlock - 1) / kBlock;
    for (int64_t i = 0; i < (operand->block_stride ? count : 1); ++i) {
      const int64_t block = operand->ub.address / kBlock + i * operand->block_stride;
      cycles = std::max(cycles, ++in_group_[block & 15]);
      used |= uint64_t{1} << ((block >> 11 & 3) * 16 + (block & 15));
    }
  }

  int cycles = 1;
  uint64_t used = 0;  // A bit for each bank.

 private:
  int in_group_[16] = {};
};

int bank_cycles(int lanes, const Operand* dst, const Operand* src0, const Operand* src1) {
  Banks reads, writes;
  reads.add(src0, lanes);
  if (src1 && src1->ub.address != src0->ub.address) reads.add(src1, lanes);
  writes.add(dst, lanes);
  // Reads and writes that pair up in all their banks, as in-place ones do, do not clash.
  const uint64_t both = reads.used & writes.used;
  return std::max({reads.cycles, writes.cycles, both && both != writes.used ? 2 : 1});
}

bool is_dense(const Operand& operand, int lanes) {
  return operand.block_stride == 1 &&
         operand.repeat_stride * kBlock == lanes * size_of(operand.ub.type);
}

// Whether all repeats may run as one: the source is dense, and is the destination or clear of it.
bool can_merge(const Operand& dst, const Operand* src, int lanes, int64_t count) {
  if (!src) return true;
  const int64_t to = dst.ub.address, to_size = size_of(dst.ub.type);
  const int64_t from = src->ub.address, from_size = size_of(src->ub.type);
  return is_dense(*src, lanes) && ((to == from && to_size == from_size) ||
                                   to + count * to_size <= from || from + count * from_size <= to);
}

}  // namespace

Walk::Walk(const Lanes& lanes, std::initializer_list<const Operand*> operands,
           int64_t max_repeats) {
  int widest = 2;
  bool strided = false;
  for (const Operand* operand : operands) {
    if (!operand) continue;
    check_aligned(operand->ub);
    check_range("a block stride", operand->block_stride, 0, 65535);
    check_range("a repeat stride", operand->repeat_stride, 0, 65535);
    widest = std::max(widest, size_of(operand->ub.type));
    strided |= operand->block_stride != 1;
  }
  lanes_ = 256 / widest;
  const int piece = strided ? lanes_ / 8 : lanes_;
  if (lanes.form == Lanes::Form::kCount) {
    check_range("count", lanes.count, 0, INT32_MAX);
    repeats_ = (lanes.count + lanes_ - 1) / lanes_;
    add_leading_runs(full_, lanes_, piece);
    add_leading_runs(last_, lanes.count - (repeats_ - 1) * lanes_, piece);
    return;
  }
  check_range("repeatTime", lanes.repeats, 0, max_repeats);
  repeats_ = lanes.repeats;
  if (lanes.form == Lanes::Form::kLeading) {
    check_range("mask", lanes.count, 0, lanes_);
    if (lanes.count == 0) repeats_ = 0;
    add_leading_runs(full_, lanes.count, piece);
  } else {
    add_masked_runs(full_, lanes.bits, lanes_, piece);
  }
  last_.size = std::copy(full_.begin(), full_.end(), last_.items) - last_.items;
}

int64_t Walk::dense_count() const {
  if (repeats_ == 0 || repeats_ * 256 > kNpuModel950UbBytes) return 0;
  if (full_.size != 1 || last_.size != 1 || last_.items[0].lane != 0) return 0;
  if (repeats_ > 1 && full_.items[0].length != lanes_) return 0;
  return (repeats_ - 1) * lanes_ + last_.items[0].length;
}

void Walk::issue(Overlap overlap, const Operand* dst, const Operand* src0,
                 const Operand* src1) const {
  Instruction instruction{PIPE_V, core.call};
  instruction.repeats = repeats_;
  instruction.overlap = overlap;
  instruction.is_16_bit = lanes_ == 128;
  if (estimating && runs(0).size) {
    const Run last = runs(0).end()[-1];
    instruction.bank_cycles = bank_cycles(last.lane + last.length, dst, src0, src1);
  }
  npu_model::issue(instruction);
}

void Walk::check_overlap(const Operand& dst, const Operand* src) const {
  if (!src || src->ub.buffer != dst.ub.buffer) return;
  const int dst_size = size_of(dst.ub.type), src_size = size_of(src->ub.type);
  for (int64_t repeat = 0; repeat < repeats_; ++repeat) {
    const auto to = [&](int lane) { return dst.ub.address + offset_of(dst, repeat, lane); };
    const auto from = [&](int lane) { return src->ub.address + offset_of(*src, repeat, lane); };
    if (to(0) == from(0) && dst.block_stride == src->block_stride && dst_size <= src_size) continue;
    if (to(0) >= from(lanes_ - 1) + src_size || from(0) >= to(lanes_ - 1) + dst_size) continue;
    for (Run written : runs(repeat)) {
      for (Run read : runs(repeat)) {
        const int64_t a = to(written.lane), b = from(read.lane);
        if (a == b && written.lane == read.lane && dst_size == src_size) continue;
        if (a < b + read.length * src_size && b < a + written.length * dst_size) {
          fail("source and destination partly overlap in repeat %ld", repeat);
        }
      }
    }
  }
}

void run_lanewise(Loop loop, const Lanes& lanes, const Operand& dst, const Operand* src0,
                  const Operand* src1, uint64_t scalar, bool may_accumulate) {
  const Walk walk(lanes, {&dst, src0, src1});
  check_range("dstBlkStride", dst.block_stride, 1, 65535);
  walk.check_overlap(dst, src0);
  walk.check_overlap(dst, src1);
  const bool accumulates = may_accumulate && dst.ub.address == src1->ub.address &&
                           (dst.repeat_stride == 0 || src1->repeat_stride == 0);
  walk.issue(Overlap::kInPlace, &dst, src0, src1);
  const int64_t count = walk.dense_count();
  if (count && is_dense(dst, walk.lanes()) && can_merge(dst, src0, walk.lanes(), count) &&
      can_merge(dst, src1, walk.lanes(), count)) {
    const Run all{0, static_cast<int>(count)};
    const uint8_t* first = src0 ? read_run(*src0, 0, all) : nullptr;
    const uint8_t* second = src1 ? read_run(*src1, 0, all) : nullptr;
    return loop(write_run(dst, 0, all), first, second, scalar, all.length);
  }
  const uint8_t *a[72], *b[72];
  std::fill_n(a, walk.runs(0).size, nullptr);
  std::fill_n(b, walk.runs(0).size, nullptr);
  for (int64_t repeat = 0; repeat < walk.repeats(); ++repeat) {
    const Runs& runs = walk.runs(repeat);
    for (int i = 0; src0 && i < runs.size; ++i) a[i] = read_run(*src0, repeat, runs.items[i]);
    if (accumulates) core.overlap = Overlap::kAccumulate;
    for (int i = 0; src1 && i < runs.size; ++i) b[i] = read_run(*src1, repeat, runs.items[i]);
    core.overlap = Overlap::kInPlace;
    for (int i = 0; i < runs.size; ++i)
      loop(write_run(dst, repeat, runs.items[i]), a[i], b[i], scalar, runs.items[i].length);
  }
}

}  // namespace npu_model
