// The untyped calls into the model's library, to which the Ascend C templates reduce.
#pragma once

#include "floats.h"
#include "params.h"

// Always inlined, so that the model's return address is a line of the kernel.
#define NPU_API [[gnu::always_inline]] inline

#pragma GCC visibility push(default)
namespace npu_model {

enum class DType : uint8_t {
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kHalf,
  kBfloat16,
  kInt32,
  kUint32,
  kFloat,
  kInt64,
  kUint64
};

template <typename T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, half>) {
    return DType::kHalf;
  } else if constexpr (std::is_same_v<T, bfloat16_t>) {
    return DType::kBfloat16;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::kFloat;
  } else {
    static_assert(std::is_integral_v<T>, "A2 has no tensors of this type");
    constexpr bool kSigned = std::is_signed_v<T>;
    if (sizeof(T) == 1) return kSigned ? DType::kInt8 : DType::kUint8;
    if (sizeof(T) == 2) return kSigned ? DType::kInt16 : DType::kUint16;
    if (sizeof(T) == 4) return kSigned ? DType::kInt32 : DType::kUint32;
    return kSigned ? DType::kInt64 : DType::kUint64;
  }
}

template <typename T>
NPU_API uint64_t bits_of(T value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

// A place in UB, and the InitBuffer'd buffer that it was derived from.
struct Ub {
  int64_t address = 0;
  int32_t buffer = -1;
  DType type = DType::kUint8;
};

// A place in GM, and the allocation that it was derived from.
struct Allocation;
struct Gm {
  uintptr_t address = 0;
  uintptr_t declared_end = UINTPTR_MAX;
  Allocation* allocation = nullptr;
  DType type = DType::kUint8;
};

// Strides count 32-byte blocks.
struct Operand {
  Ub ub;
  int64_t block_stride = 1;
  int64_t repeat_stride = 8;
};

// Which elements a vector instruction works on.
struct Lanes {
  enum class Form { kCount, kLeading, kBits } form;
  int64_t count;  // In all for kCount, in each repeat for kLeading.
  int64_t repeats;
  uint64_t bits[2];
};
NPU_API Lanes counted(int64_t count) { return {Lanes::Form::kCount, count, 0, {}}; }
NPU_API Lanes masked(uint64_t mask, int64_t repeats) {
  return {Lanes::Form::kLeading, static_cast<int64_t>(mask), repeats, {}};
}
template <typename Word, typename = std::enable_if_t<std::is_same_v<Word, uint64_t>>>
NPU_API Lanes masked(const Word* mask, int64_t repeats) {
  return {Lanes::Form::kBits, 0, repeats, {mask[0], mask[1]}};
}

// Lengths and gaps in bytes.
struct Bursts {
  int64_t count, bytes, src_gap, dst_gap;
};
struct Padding {
  bool has_value = false;
  int64_t left = 0, right = 0;
  uint64_t value = 0;
};

enum class Op : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  Max,
  Min,
  And,
  Or,
  Adds,
  Muls,
  Maxs,
  Mins,
  ShiftLeft,
  ShiftRight,
  Exp,
  Ln,
  Abs,
  Not,
  Duplicate,
};
enum class Reduction : uint8_t { kNone, kSum, kMax, kMin };

int64_t block_index();
int64_t block_count();

void open_pipe(void* pipe);
void reset_pipe();
void close_pipe();
void* current_pipe();
Ub init_buffer(int64_t bytes);
int32_t init_queue(AscendC::HardEvent filled, int depth, int buffers, int64_t bytes);
Ub slice_buffer(const Ub& buffer, int64_t offset, int64_t bytes);
Ub alloc_tensor(int32_t queue);
void enqueue_tensor(int32_t queue, const Ub& tensor);
Ub dequeue_tensor(int32_t queue);
void free_tensor(int32_t queue, const Ub& tensor);
int32_t queued_tensors(int32_t queue);

int fetch_event(AscendC::HardEvent event);
int alloc_event(AscendC::HardEvent event);
void release_event(AscendC::HardEvent event, int id);
void set_flag(AscendC::HardEvent event, int id);
void wait_flag(AscendC::HardEvent event, int id);
void pipe_barrier(pipe_t pipe);

Allocation* find_allocation(uintptr_t address);
void get_value(const Ub& at, void* value);
void set_value(const Ub& at, const void* value);
void get_value(const Gm& at, void* value);
void set_value(const Gm& at, const void* value);
void clean_cache(const Gm& at, AscendC::CacheLine extent);

void copy(const char* name, const Ub& dst, const Gm& src, const Bursts& bursts,
          const Padding& padding);
void copy(const char* name, const Gm& dst, const Ub& src, const Bursts& bursts);
void copy(const char* name, const Ub& dst, const Ub& src, const Bursts& bursts);
void set_atomic(Reduction mode, DType type);

void elementwise(Op op, const Lanes& lanes, const Operand& dst, const Operand* src0,
                 const Operand* src1, uint64_t scalar);
void cast(AscendC::RoundMode mode, const Lanes& lanes, const Operand& dst, const Operand& src);
void compare(AscendC::CMPMODE mode, const Lanes& lanes, const Ub& dst, const Operand& src0,
             const Operand* src1, uint64_t scalar);
void select(AscendC::SELMODE mode, const Lanes& lanes, const Operand& dst, const Ub& bits,
            const Operand& src0, const Operand* src1, uint64_t scalar);
void create_index(const Ub& dst, uint64_t first, int64_t count);

void whole_reduce(Reduction kind, const Lanes& lanes, const Ub& dst, int64_t dst_stride,
                  const Operand& src, AscendC::ReduceOrder order);
void block_reduce(Reduction kind, const Lanes& lanes, const Ub& dst, int64_t dst_stride,
                  const Operand& src);
void reduce(Reduction kind, const Lanes& lanes, const Ub& dst, const Operand& src,
            const Ub& scratch, bool with_index);

void broadcast_blocks(const Operand& dst, const Ub& src, int64_t repeats);
void gather(const Lanes& lanes, const Operand& dst, const Ub& src, const Ub& offsets, int64_t base);
void gather_blocks(const Operand& dst, const Ub& src, const Ub& offsets, int64_t repeats);
uint64_t gather_mask(const Ub& dst, const Ub& src, const Ub* bits, int pattern, bool counter_mode,
                     int64_t count, const AscendC::GatherMaskParams& params);
void sort32(const Ub& dst, const Ub& scores, const Ub& indices, int64_t repeats);
void merge_sort(const Ub& dst, const Ub (&lists)[4], const AscendC::MrgSort4Info& info);
void merged_counts(uint16_t (&counts)[4]);

}  // namespace npu_model
#pragma GCC visibility pop
