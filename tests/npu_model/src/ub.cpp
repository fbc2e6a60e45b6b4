#include "ub.h"

namespace npu_model {
namespace {

alignas(512) uint8_t memory[kNpuModel950UbBytes];
uint8_t unwritten[kNpuModel950UbBytes];
Shadow history;

[[gnu::always_inline]] inline int64_t locate(const Ub& ub, int64_t offset, int64_t bytes) {
  if (ub.buffer < 0) fail("uses a tensor that no buffer backs");
  const Buffer& buffer = core.buffers[ub.buffer];
  if (buffer.state == Buffer::State::kFree) fail("uses a tensor after FreeTensor");
  if (buffer.state == Buffer::State::kRetired) fail("uses a tensor after its TPipe was reset");
  const int64_t begin = ub.address + offset;
  if (begin < buffer.begin || begin + bytes > buffer.end) {
    fail("UB access out of bounds: bytes %ld to %ld of a buffer of %ld", begin - buffer.begin,
         begin + bytes - buffer.begin, buffer.end - buffer.begin);
  }
  return begin;
}

[[gnu::noinline]] void judge(int64_t byte, bool writes, Stamp earlier, bool earlier_wrote) {
  if (earlier != core.stamp) fail_unordered("UB", byte, writes, earlier, earlier_wrote);
  if (core.overlap == Overlap::kAccumulate || (writes && earlier_wrote)) return;
  if (core.overlap == Overlap::kForbidden)
    fail("source and destination overlap at UB byte %ld", byte);
  if (!writes) fail("overlap: a repeat reads UB byte %ld, which an earlier repeat wrote", byte);
}

}  // namespace

void poison(uint8_t* data, int64_t bytes) {
  const int64_t odd = reinterpret_cast<uintptr_t>(data) & 1;
  if (odd && bytes > 0) data[0] = 0x7f;
  for (int64_t i = 0; i < (bytes - odd) / 2; ++i) store<uint16_t>(data + odd, i, 0x7fc1);
  if (bytes > odd && (bytes - odd) % 2) data[bytes - 1] = 0xc1;
}

void reset_ub_history() { history.reset(kNpuModel950UbBytes); }

void check_aligned(const Ub& ub, int64_t alignment) {
  if (ub.address % alignment)
    fail("misaligned: UB address %ld is not a multiple of %ld", ub.address, alignment);
}

const uint8_t* peek_ub(const Ub& ub, int64_t offset, int64_t bytes) {
  const int64_t begin = locate(ub, offset, bytes);
  const Stamp stamp = core.stamp;
  history.visit<false>(begin, begin + bytes, [stamp](Cell& cell, int64_t byte) {
    if (!has_finished(cell.write)) judge(byte, false, cell.write, true);
    cell.reads[stamp & 3] = stamp;
  });
  return memory + begin;
}

const uint8_t* read_ub(const Ub& ub, int64_t offset, int64_t bytes) {
  const uint8_t* data = peek_ub(ub, offset, bytes);
  check_written(data, bytes);
  return data;
}

uint8_t* write_ub(const Ub& ub, int64_t offset, int64_t bytes) {
  const int64_t begin = locate(ub, offset, bytes);
  const Stamp stamp = core.stamp;
  // `judge` would let an in-place instruction overwrite what it has read, so that is not asked.
  const Stamp own = core.overlap == Overlap::kForbidden ? 0 : stamp;
  const Clock& finished = core.finished;
  history.visit<true>(begin, begin + bytes, [&finished, stamp, own](Cell& cell, int64_t byte) {
    if (!has_finished(cell.write)) judge(byte, true, cell.write, true);
    int unfinished = 0;
    for (int pipe = 0; pipe < 4; ++pipe)
      unfinished |= (cell.reads[pipe] > finished[pipe]) & (cell.reads[pipe] != own);
    for (int pipe = 0; unfinished && pipe < 4; ++pipe) {
      if (cell.reads[pipe] > finished[pipe]) judge(byte, true, cell.reads[pipe], false);
    }
    cell = {stamp, {}};
  });
  std::memset(unwritten + begin, 0, bytes);
  return memory + begin;
}

uint8_t* unwritten_marks(const uint8_t* data) { return unwritten + (data - memory); }

void check_written(const uint8_t* data, int64_t bytes) {
  const auto* mark = static_cast<const uint8_t*>(std::memchr(unwritten_marks(data), 1, bytes));
  if (!mark) return;
  const int64_t byte = mark - unwritten;
  const auto buffer =
      std::find_if(core.buffers.rbegin(), core.buffers.rend(),
                   [byte](const Buffer& b) { return b.begin <= byte && byte < b.end; });
  fail("uses never-written data at byte %ld of a UB buffer of %ld\n  the buffer was made%s",
       byte - buffer->begin, buffer->end - buffer->begin, source_lines({buffer->site}).c_str());
}

void forget(uint8_t* data, int64_t bytes) {
  poison(data, bytes);
  std::memset(unwritten_marks(data), 1, bytes);
}

void claim_ub(int64_t end) {
  if (end <= core.ub_poisoned) return;
  forget(memory + core.ub_poisoned, end - core.ub_poisoned);
  core.ub_poisoned = end;
}

void get_value(const Ub& at, void* value) {
  enter("GetValue");
  const int bytes = size_of(at.type);
  check_aligned(at, bytes);
  issue_scalar_access(0);
  std::memcpy(value, read_ub(at, 0, bytes), bytes);
}

void set_value(const Ub& at, const void* value) {
  enter("SetValue");
  const int bytes = size_of(at.type);
  check_aligned(at, bytes);
  issue_scalar_access(0);
  std::memcpy(write_ub(at, 0, bytes), value, bytes);
}

}  // namespace npu_model
