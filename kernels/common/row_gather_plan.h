// What the host's planners and the kernels both know about a RowGatherer.
#pragma once

#include "launch.h"

namespace ascend_ragged::row_gather {

constexpr int32_t kBatch = 256;                   // Ids that are examined together.
constexpr int32_t kMostLines = 32;                // That a cache holds, however large it is.
constexpr int32_t kCacheBytes = 24 * kLineBytes;  // The least that serves well.

// The UB that a BusyLines takes, and that each RowGatherer takes besides its cache.
constexpr int32_t kBusyLinesBytes = 9 * 4 * kBatch + 128;
constexpr int32_t kGathererBytes = 4 * 4 * kBatch + 4 * kRepeatWords + kBlockBytes;

}  // namespace ascend_ragged::row_gather
