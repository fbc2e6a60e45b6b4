// DataCopy and DataCopyPad.
#include "gm.h"
#include "ub.h"

namespace npu_model {
namespace {

int64_t whole_blocks(int64_t bytes) { return (bytes + kBlock - 1) / kBlock * kBlock; }

// Returns the number of bursts that move anything.
int64_t check_bursts(const Bursts& bursts, DType type) {
  check_range("blockCount", bursts.count, 0, 4095);
  check_range("the burst's length in bytes", bursts.bytes, 0, 2097151);
  if (bursts.bytes % size_of(type))
    fail("misaligned: blockLen %ld is not a whole number of %s elements", bursts.bytes,
         name_of(type));
  return bursts.bytes ? bursts.count : 0;
}

void issue_transfer(pipe_t pipe, int64_t count, int64_t bytes) {
  Instruction instruction{pipe, core.call};
  instruction.bursts = count;
  instruction.gm_bytes = count * bytes;
  issue(instruction);
}

void fill(uint8_t* begin, uint8_t* end, const void* element, int size) {
  for (; begin < end; begin += size) std::memcpy(begin, element, size);
}

// Fills what a burst leaves of its blocks, to the left and to the right of the data.
void pad(uint8_t* begin, uint8_t* data, uint8_t* data_end, uint8_t* end, const Padding& padding,
         int size) {
  if (padding.left == 0 && padding.right == 0) {
    fill(data_end, end, data, size);
    std::memset(unwritten_marks(data_end), *unwritten_marks(data), end - data_end);
  } else if (padding.has_value) {
    fill(begin, data, &padding.value, size);
    fill(data_end, end, &padding.value, size);
  } else {
    forget(begin, data - begin);
    forget(data_end, end - data_end);
  }
}

}  // namespace

void copy(const char* name, const Ub& dst, const Gm& src, const Bursts& bursts,
          const Padding& padding) {
  enter(name);
  const int size = size_of(dst.type);
  const int64_t count = check_bursts(bursts, dst.type);
  check_aligned(dst);
  check_range("leftPadding", padding.left, 0, kBlock / size);
  check_range("rightPadding", padding.right, 0, kBlock / size);
  if (size == 8) check_range("a 64-bit paddingValue", padding.value, 0, 0);
  issue_transfer(PIPE_MTE2, count, bursts.bytes);
  const int64_t span = whole_blocks((padding.left + padding.right) * size + bursts.bytes);
  for (int64_t i = 0; i < count; ++i) {
    uint8_t* begin = write_ub(dst, i * (span + bursts.dst_gap), span);
    uint8_t* data = begin + padding.left * size;
    load_gm(data, unwritten_marks(data), src, i * (bursts.bytes + bursts.src_gap), bursts.bytes);
    if (span > bursts.bytes) pad(begin, data, data + bursts.bytes, begin + span, padding, size);
  }
}

void copy(const char* name, const Gm& dst, const Ub& src, const Bursts& bursts) {
  enter(name);
  const int64_t count = check_bursts(bursts, src.type);
  check_aligned(src);
  const bool atomic = core.atomic != Reduction::kNone;
  if (atomic && core.atomic_type != dst.type)
    fail("copies %s while the atomic mode is for %s", name_of(dst.type), name_of(core.atomic_type));
  issue_transfer(PIPE_MTE3, count, bursts.bytes);
  for (int64_t i = 0; i < count; ++i) {
    const uint8_t* data =
        peek_ub(src, i * (whole_blocks(bursts.bytes) + bursts.src_gap), bursts.bytes);
    const int64_t offset = i * (bursts.bytes + bursts.dst_gap);
    if (atomic) {
      check_written(data, bursts.bytes);
      store_gm_atomically(dst, offset, data, bursts.bytes);
    } else {
      store_gm(dst, offset, data, unwritten_marks(data), bursts.bytes);
    }
  }
}

void copy(const char* name, const Ub& dst, const Ub& src, const Bursts& bursts) {
  enter(name);
  const int64_t count = check_bursts(bursts, src.type);
  check_aligned(dst);
  check_aligned(src);
  issue_vector(count * ((bursts.bytes + 255) / 256), Overlap::kForbidden);
  for (int64_t i = 0; i < count; ++i) {
    const uint8_t* from = peek_ub(src, i * (bursts.bytes + bursts.src_gap), bursts.bytes);
    uint8_t* to = write_ub(dst, i * (bursts.bytes + bursts.dst_gap), bursts.bytes);
    std::memcpy(to, from, bursts.bytes);
    std::memcpy(unwritten_marks(to), unwritten_marks(from), bursts.bytes);
  }
}

void set_atomic(Reduction mode, DType type) {
  enter("SetAtomic");
  check_dtype(Types<int8_t, int16_t, int32_t, half, bfloat16_t, float>{}, type);
  issue({PIPE_S, core.call});
  core.atomic = mode;
  core.atomic_type = type;
  core.atomic_site = core.site;
}

}  // namespace npu_model
