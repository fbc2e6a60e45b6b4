// The part of Ascend C that our kernels use, under the vendor's names, run on the host model.
#pragma once

#include "model/copy.h"
#include "model/elementwise.h"
#include "model/pipe.h"
#include "model/rearrange.h"
#include "model/reduce.h"

#define __aicore__
#define __global__
#define KERNEL_TASK_TYPE_DEFAULT(type) static_assert((type) == KERNEL_TYPE_AIV_ONLY)

enum KernelMetaType { KERNEL_TYPE_AIV_ONLY };

namespace AscendC {

NPU_API int64_t GetBlockIdx() { return npu_model::block_index(); }
NPU_API int64_t GetBlockNum() { return npu_model::block_count(); }

}  // namespace AscendC
