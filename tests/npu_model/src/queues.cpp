// TPipe's buffers, and the queues that pass them between pipes.
#include <exception>

#include "ub.h"

namespace npu_model {
namespace {

using AscendC::HardEvent;
using State = Buffer::State;

constexpr int kMaxBuffers = 64, kMaxQueueBuffers = 8;

int add_buffer(int64_t bytes) {
  const int64_t end = core.ub_used + (bytes + kBlock - 1) / kBlock * kBlock;
  check_range("the buffer's size", bytes, 1, UINT32_MAX);
  const int64_t capacity = launch.is_950 ? kNpuModel950UbBytes : kNpuModelA2UbBytes;
  if (end > capacity) fail("UB overflow: %ld bytes are asked for in all, of %ld", end, capacity);
  const auto live = std::count_if(core.buffers.begin(), core.buffers.end(),
                                  [](const Buffer& b) { return b.state != State::kRetired; });
  check_range("the number of buffers", live + 1, 1, kMaxBuffers);
  claim_ub(end);
  core.buffers.push_back({core.ub_used, end});
  core.buffers.back().site = core.site;
  core.ub_used = end;
  return core.buffers.size() - 1;
}

bool is_live(const Queue& queue) {
  return core.buffers[queue.first_buffer].state != State::kRetired;
}

Queue& queue_at(int32_t index) {
  if (index < 0 || !is_live(core.queues[index]))
    fail("queue misuse: InitBuffer has not been called");
  return core.queues[index];
}

Buffer& held_buffer(int32_t queue, const Ub& tensor) {
  if (tensor.buffer < 0 || core.buffers[tensor.buffer].queue != queue)
    fail("queue misuse: the tensor is not from this queue");
  Buffer& buffer = core.buffers[tensor.buffer];
  if (buffer.state != State::kHeld)
    fail("queue misuse: the tensor is already %s",
         buffer.state == State::kFree ? "freed" : "queued");
  return buffer;
}

void hand_over(Buffer& buffer, HardEvent event, State state) {
  buffer.event_id = reserve_event(event);
  signal(event, buffer.event_id);
  buffer.state = state;
}

void take_over(Buffer& buffer, HardEvent event) {
  if (buffer.event_id >= 0) {
    await(event, buffer.event_id);
    flag_of(event, buffer.event_id).reserved = false;
  }
  buffer.event_id = -1;
  buffer.state = State::kHeld;
}

void retire_buffers() {
  for (Buffer& buffer : core.buffers) {
    if (buffer.state == State::kHeld || buffer.state == State::kQueued) {
      fail("queue misuse: a tensor is never freed\n  its buffer was made%s",
           source_lines({buffer.site}).c_str());
    }
    if (buffer.state == State::kFree) take_over(buffer, core.queues[buffer.queue].emptied);
    buffer.state = State::kRetired;
  }
  for (Flag& flag : core.flags) flag.reserved = false;
  core.ub_used = 0;
}

}  // namespace

void open_pipe(void* pipe) {
  enter("TPipe");
  if (core.pipe) fail("a core can have only one TPipe at a time");
  core.pipe = pipe;
}

void reset_pipe() {
  enter("TPipe::Reset");
  retire_buffers();
}

void close_pipe() {
  if (std::uncaught_exceptions()) return;
  enter("~TPipe");
  retire_buffers();
  barrier(PIPE_ALL);
  core.pipe = nullptr;
}

void* current_pipe() {
  enter("GetTPipePtr");
  if (!core.pipe) fail("there is no TPipe");
  return core.pipe;
}

Ub init_buffer(int64_t bytes) {
  enter("InitBuffer");
  const int buffer = add_buffer(bytes);
  return {core.buffers[buffer].begin, buffer};
}

Ub slice_buffer(const Ub& ub, int64_t offset, int64_t bytes) {
  enter("TBuf::Get");
  if (ub.buffer < 0) fail("InitBuffer has not been called");
  const Buffer& buffer = core.buffers[ub.buffer];
  const Ub slice{ub.address + offset, ub.buffer};
  check_aligned(slice);
  check_range("the slice's end", offset + bytes, 0, buffer.end - buffer.begin);
  return slice;
}

int32_t init_queue(HardEvent filled, int depth, int buffers, int64_t bytes) {
  enter("InitBuffer");
  int alike = buffers;
  for (const Queue& queue : core.queues) {
    if (is_live(queue) && queue.filled == filled) alike += queue.buffers;
  }
  check_range("the queue's number of buffers", buffers, 1, kMaxQueueBuffers);
  check_range("the number of queue buffers at this position", alike, 1, kMaxQueueBuffers);
  const int code = static_cast<int>(filled), index = core.queues.size();
  const auto emptied = static_cast<HardEvent>(code % 4 * 4 + code / 4);
  core.queues.push_back({filled, emptied, depth, static_cast<int>(core.buffers.size()), buffers});
  for (int i = 0; i < buffers; ++i) {
    Buffer& buffer = core.buffers[add_buffer(bytes)];
    buffer.state = State::kFree;
    buffer.queue = index;
  }
  return index;
}

Ub alloc_tensor(int32_t index) {
  enter("AllocTensor");
  Queue& queue = queue_at(index);
  for (int tries = 0; tries < queue.buffers; ++tries) {
    const int candidate = queue.first_buffer + queue.cursor;
    queue.cursor = (queue.cursor + 1) % queue.buffers;
    Buffer& buffer = core.buffers[candidate];
    if (buffer.state != State::kFree) continue;
    take_over(buffer, queue.emptied);
    return {buffer.begin, candidate};
  }
  fail("queue misuse: all %d buffers are in use", queue.buffers);
}

void enqueue_tensor(int32_t index, const Ub& tensor) {
  enter("EnQue");
  Queue& queue = queue_at(index);
  Buffer& buffer = held_buffer(index, tensor);
  if (static_cast<int>(queue.waiting.size()) == queue.depth)
    fail("queue misuse: the queue is full at its depth of %d", queue.depth);
  hand_over(buffer, queue.filled, State::kQueued);
  queue.waiting.push_back(tensor.buffer);
}

Ub dequeue_tensor(int32_t index) {
  enter("DeQue");
  Queue& queue = queue_at(index);
  if (queue.waiting.empty()) fail("queue misuse: the queue is empty");
  const int buffer = queue.waiting.front();
  queue.waiting.pop_front();
  take_over(core.buffers[buffer], queue.filled);
  return {core.buffers[buffer].begin, buffer};
}

void free_tensor(int32_t index, const Ub& tensor) {
  enter("FreeTensor");
  const Queue& queue = queue_at(index);
  hand_over(held_buffer(index, tensor), queue.emptied, State::kFree);
}

int32_t queued_tensors(int32_t index) {
  enter("GetTensorCountInQue");
  return queue_at(index).waiting.size();
}

}  // namespace npu_model
