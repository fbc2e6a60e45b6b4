// Brcb, Gather, Gatherb and GatherMask.
#include "walk.h"

namespace npu_model {
namespace {

uint8_t* write_block(const Operand& dst, int64_t repeat, int block) {
  return write_ub(dst.ub, (repeat * dst.repeat_stride + block * dst.block_stride) * kBlock, kBlock);
}

void check_offset(int64_t offset, int64_t alignment) {
  if (offset % alignment)
    fail("misaligned: byte offset %ld is not a multiple of %ld", offset, alignment);
}

bool pattern_keeps(int pattern, int64_t element) {
  if (pattern <= 2) return element % 2 == pattern - 1;
  return pattern == 7 || element % 4 == pattern - 3;
}

// The vendor leaves the rest of the destination undefined, and its example shows that reaching as
// far as the source is long. A shorter destination is legal, so the damage stops at its buffer.
void spoil_after_packed(const Ub& dst, int64_t packed_bytes, int64_t source_bytes) {
  if (source_bytes == 0) return;
  const int64_t end = std::min(source_bytes, core.buffers[dst.buffer].end - dst.address);
  forget(write_ub(dst, packed_bytes, end - packed_bytes), end - packed_bytes);
}

}  // namespace

void broadcast_blocks(const Operand& dst, const Ub& src, int64_t repeats) {
  enter("Brcb");
  check_dtype(Movable{}, src.type);
  check_aligned(dst.ub);
  check_aligned(src);
  check_range("dstBlkStride", dst.block_stride, 1, 65535);
  issue_vector(repeats, Overlap::kForbidden);
  const int size = size_of(src.type);
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    const uint8_t* from = peek_ub(src, repeat * 8 * size, 8 * size);
    for (int block = 0; block < 8; ++block, from += size) {
      uint8_t* to = write_block(dst, repeat, block);
      const uint32_t word = size == 4 ? load<uint32_t>(from) : load<uint16_t>(from) * 0x10001u;
      for (int i = 0; i < 8; ++i) store(to, i, word);
      // Whole repeats leave no way to skip a ragged tail, so its marks are carried along.
      if (std::memchr(unwritten_marks(from), 1, size)) forget(to, kBlock);
    }
  }
}

void gather(const Lanes& lanes, const Operand& dst, const Ub& src, const Ub& offsets,
            int64_t base) {
  enter("Gather");
  check_dtype(Movable{}, src.type);
  check_aligned(src);
  check_aligned(offsets);
  const Walk walk(lanes, {&dst});
  walk.issue(Overlap::kForbidden, &dst, nullptr);
  const int size = size_of(src.type);
  for (int64_t repeat = 0; repeat < walk.repeats(); ++repeat) {
    for (Run run : walk.runs(repeat)) {
      const uint8_t* places =
          read_ub(offsets, (repeat * walk.lanes() + run.lane) * 4, run.length * 4);
      uint8_t* to = write_run(dst, repeat, run);
      for (int i = 0; i < run.length; ++i) {
        const int64_t offset = base + load<uint32_t>(places, i);
        check_offset(offset, size);
        // The 950 turns these into 16-bit element numbers, and larger ones wrap.
        if (launch.is_950 && size == 2) {
          check_range("on the 950, the offset of a 16-bit element", offset - base, 0, 131071);
        }
        std::memcpy(to + i * size, read_ub(src, offset, size), size);
      }
    }
  }
}

void gather_blocks(const Operand& dst, const Ub& src, const Ub& offsets, int64_t repeats) {
  enter("Gatherb");
  check_dtype(Types<uint16_t, uint32_t>{}, src.type);
  for (const Ub& ub : {dst.ub, src, offsets}) check_aligned(ub);
  check_range("dstBlkStride", dst.block_stride, 1, 255);
  issue_vector(repeats, Overlap::kForbidden);
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    const uint8_t* places = read_ub(offsets, repeat * kBlock, kBlock);
    for (int block = 0; block < 8; ++block) {
      const int64_t offset = load<uint32_t>(places, block);
      check_offset(offset, kBlock);
      const uint8_t* from = peek_ub(src, offset, kBlock);
      uint8_t* to = write_block(dst, repeat, block);
      std::memcpy(to, from, kBlock);
      std::memcpy(unwritten_marks(to), unwritten_marks(from), kBlock);
    }
  }
}

uint64_t gather_mask(const Ub& dst, const Ub& src, const Ub* bits, int pattern, bool counter_mode,
                     int64_t count, const AscendC::GatherMaskParams& params) {
  enter("GatherMask");
  check_dtype(Movable{}, src.type);
  check_aligned(dst);
  check_aligned(src);
  const int size = size_of(src.type), per_block = kBlock / size;
  if (bits) {
    check_aligned(*bits);
    size == 2 ? check_dtype(Types<uint16_t>{}, bits->type)
              : check_dtype(Types<uint32_t>{}, bits->type);
  } else {
    check_range("src1Pattern", pattern, 1, 7);
  }
  if (!counter_mode) count = 256 / size;
  check_range("mask", count, 1, UINT32_MAX);
  const int64_t source_repeats = params.repeatTimes * ((count * size + 255) / 256);
  issue_vector(source_repeats, Overlap::kInPlace);
  const Operand source{src, params.src0BlockStride, params.src0RepeatStride};
  int64_t written = 0;
  std::vector<uint8_t> kept;
  for (int64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    const uint8_t* chosen =
        bits ? read_ub(*bits, repeat * params.src1RepeatStride * kBlock, (count + 7) / 8) : nullptr;
    kept.clear();
    for (int64_t first = 0; first < count; first += per_block) {
      const int64_t length = std::min<int64_t>(per_block, count - first);
      const uint8_t* from = peek_ub(src, offset_of(source, repeat, first), length * size);
      for (int64_t i = first; i < first + length; ++i, from += size) {
        if (!(bits ? chosen[i / 8] >> i % 8 & 1 : pattern_keeps(pattern, i))) continue;
        check_written(from, size);
        for (int byte = 0; byte < size; ++byte) kept.push_back(from[byte]);
      }
    }
    std::copy(kept.begin(), kept.end(), write_ub(dst, written, kept.size()));
    written += kept.size();
  }
  spoil_after_packed(dst, written, source_repeats * 256);
  return written / size;
}

}  // namespace npu_model
