// Scaffolding for the small kernels that test the model itself.
#pragma once

#include "kernel_operator.h"

using namespace AscendC;

template <typename T>
__aicore__ inline GlobalTensor<T> global(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

template <HardEvent event>
__aicore__ inline void order() {
  SetFlag<event>(EVENT_ID0);
  WaitFlag<event>(EVENT_ID0);
}

template <typename T = float>
__aicore__ inline LocalTensor<T> local(uint32_t bytes = 1024) {
  TBuf<TPosition::VECCALC> buffer;
  GetTPipePtr()->InitBuffer(buffer, bytes);
  return buffer.Get<T>();
}

// A local tensor that holds the first `bytes` at `address`, with all pipes drained.
template <typename T = float>
__aicore__ inline LocalTensor<T> loaded(GM_ADDR address, uint32_t bytes = 1024) {
  const auto tensor = local<T>(bytes);
  DataCopy(tensor, global<T>(address), bytes / sizeof(T));
  PipeBarrier<PIPE_ALL>();
  return tensor;
}

template <typename T>
__aicore__ inline void save(GM_ADDR address, const LocalTensor<T>& tensor) {
  PipeBarrier<PIPE_ALL>();
  DataCopy(global<T>(address), tensor, tensor.GetSize());
}
