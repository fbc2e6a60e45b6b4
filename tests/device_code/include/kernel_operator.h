// The model's header, with `__aicore__` meaning to clang what it means to CANN's compiler.
#pragma once

#ifdef __CUDA__
#pragma clang force_cuda_host_device begin
#endif
#include_next "kernel_operator.h"
#ifdef __CUDA__
#pragma clang force_cuda_host_device end
#endif

#undef __aicore__
#ifdef __CUDA__
#define __aicore__ __attribute__((device))
#else
#define __aicore__ __attribute__((always_inline))
#endif
