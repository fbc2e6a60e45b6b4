// Buffers, queues and synchronisation.
#pragma once

#include "tensor.h"

namespace AscendC {

template <HardEvent event>
NPU_API void SetFlag(int32_t eventID) {
  npu_model::set_flag(event, eventID);
}
template <HardEvent event>
NPU_API void WaitFlag(int32_t eventID) {
  npu_model::wait_flag(event, eventID);
}
template <pipe_t pipe>
NPU_API void PipeBarrier() {
  npu_model::pipe_barrier(pipe);
}

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind {
 public:
  template <typename T>
  NPU_API LocalTensor<T> AllocTensor() {
    return {npu_model::alloc_tensor(queue_), bytes_};
  }
  template <typename T>
  NPU_API bool EnQue(const LocalTensor<T>& tensor) {
    npu_model::enqueue_tensor(queue_, tensor.model_ub);
    return true;
  }
  template <typename T>
  NPU_API LocalTensor<T> DeQue() {
    return {npu_model::dequeue_tensor(queue_), bytes_};
  }
  template <typename T>
  NPU_API void FreeTensor(LocalTensor<T>& tensor) {
    npu_model::free_tensor(queue_, tensor.model_ub);
  }
  NPU_API int32_t GetTensorCountInQue() { return npu_model::queued_tensors(queue_); }
  NPU_API bool HasTensorInQue() { return GetTensorCountInQue() > 0; }
  NPU_API bool VacantInQue() { return GetTensorCountInQue() < depth; }

 private:
  friend class TPipe;
  static constexpr bool kIn = src == TPosition::GM && dst == TPosition::VECIN;
  static constexpr bool kOut = src == TPosition::VECOUT && dst == TPosition::GM;
  static constexpr bool kThrough = src == TPosition::VECIN && dst == TPosition::VECOUT;
  static_assert((kIn || kOut || kThrough) && depth > 0, "this kind of queue is not modelled");
  static constexpr HardEvent kFilled = kIn    ? HardEvent::MTE2_V
                                       : kOut ? HardEvent::V_MTE3
                                              : HardEvent::MTE2_MTE3;
  static constexpr int32_t kDepth = depth;
  int32_t queue_ = -1;
  int64_t bytes_ = 0;
};

template <TPosition pos, int32_t depth, auto mask = 0>
class TQue : public TQueBind<pos == TPosition::VECIN ? TPosition::GM : pos,
                             pos == TPosition::VECIN ? pos : TPosition::GM, depth, mask> {};

template <TPosition pos = TPosition::LCM>
class TBuf {
 public:
  template <typename T>
  NPU_API LocalTensor<T> Get() {
    return {ub_, bytes_};
  }
  template <typename T>
  NPU_API LocalTensor<T> Get(uint32_t len) {
    return GetWithOffset<T>(len, 0);
  }
  template <typename T>
  NPU_API LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bufOffset) {
    const int64_t bytes = size * int64_t{sizeof(T)};
    return {npu_model::slice_buffer(ub_, bufOffset, bytes), bytes};
  }

 private:
  friend class TPipe;
  npu_model::Ub ub_;
  int64_t bytes_ = 0;
};

class TPipe {
 public:
  NPU_API TPipe() { npu_model::open_pipe(this); }
  TPipe(const TPipe&) = delete;
  NPU_API ~TPipe() noexcept(false) { npu_model::close_pipe(); }

  template <class Queue>
  NPU_API bool InitBuffer(Queue& que, uint8_t num, uint32_t len) {
    que.queue_ = npu_model::init_queue(Queue::kFilled, Queue::kDepth, num, len);
    que.bytes_ = whole_blocks(len);
    return true;
  }
  template <TPosition pos>
  NPU_API bool InitBuffer(TBuf<pos>& buf, uint32_t len) {
    buf.ub_ = npu_model::init_buffer(len);
    buf.bytes_ = whole_blocks(len);
    return true;
  }
  NPU_API void Reset() { npu_model::reset_pipe(); }

  NPU_API TEventID FetchEventID(HardEvent evt) { return npu_model::fetch_event(evt); }
  template <HardEvent evt>
  NPU_API TEventID FetchEventID() {
    return npu_model::fetch_event(evt);
  }
  template <HardEvent evt>
  NPU_API TEventID AllocEventID() {
    return npu_model::alloc_event(evt);
  }
  template <HardEvent evt>
  NPU_API void ReleaseEventID(TEventID id) {
    npu_model::release_event(evt, id);
  }

 private:
  static constexpr int64_t whole_blocks(int64_t bytes) { return (bytes + 31) / 32 * 32; }
};

}  // namespace AscendC

// The vendor declares this outside the namespace.
NPU_API AscendC::TPipe* GetTPipePtr() {
  return static_cast<AscendC::TPipe*>(npu_model::current_pipe());
}
