// What the padding kernels are given.
#pragma once

#include "../common/launch.h"

namespace ascend_ragged::padding {

constexpr int32_t kTile = 1024;  // Ids, indices or mask elements.
// Packing costs mostly by the instruction, so its tiles are as long as UB allows.
constexpr int32_t kIdTile = 2816;
constexpr int64_t kNarrowRowBytes = 16;  // Such rows can be rearranged within UB.
// Positions are int32 on the vector unit, where an int64 that is too large becomes 2^31 - 1.
constexpr int64_t kMaxPositions = 0x7FFFFFFE;

enum class UnpadPhase : int32_t { kTally, kPackFromTallies, kTallyAndPack };
enum class MaskPhase : int32_t { kCount, kSizes, kLayout };
enum class MaskType : int32_t { kAbsent, kInt8, kInt16, kInt32, kInt64, kFloat16, kFloat32 };

#define RAGGED_UNPAD(FIELD, ENUM)                                               \
  FIELD(GM_ADDR, ids)                                                           \
  FIELD(GM_ADDR, lengths)                                                       \
  FIELD(GM_ADDR, offsets) /* these two are read only if token_bytes is not 0 */ \
  FIELD(GM_ADDR, tokens)                                                        \
  FIELD(GM_ADDR, tallies)                                                       \
  FIELD(GM_ADDR, packed)                                                        \
  FIELD(GM_ADDR, row_offsets)                                                   \
  FIELD(GM_ADDR, token_offsets)                                                 \
  FIELD(int64_t, rows)                                                          \
  FIELD(int64_t, share)                                                         \
  FIELD(int32_t, width)                                                         \
  FIELD(int32_t, id_bytes)                                                      \
  FIELD(int32_t, length_bytes)                                                  \
  FIELD(int32_t, offset_bytes)                                                  \
  FIELD(int32_t, token_bytes)                                                   \
  ENUM(UnpadPhase, phase)
RAGGED_LAUNCH(UnpadLaunch, RAGGED_UNPAD);

#define RAGGED_MASK_LAYOUT(FIELD, ENUM)                                            \
  FIELD(GM_ADDR, mask)                                                             \
  FIELD(GM_ADDR, unused_mask)                                                      \
  FIELD(GM_ADDR, tallies)                                                          \
  FIELD(GM_ADDR, indices) /* in the phase kSizes: the total and the longest row */ \
  FIELD(GM_ADDR, running_lengths)                                                  \
  FIELD(GM_ADDR, used_lengths)                                                     \
  FIELD(int64_t, rows)                                                             \
  FIELD(int64_t, width)                                                            \
  FIELD(int64_t, share)                                                            \
  FIELD(int64_t, total)                                                            \
  FIELD(int64_t, longest)                                                          \
  FIELD(int32_t, cores)                                                            \
  ENUM(MaskType, mask_type)                                                        \
  ENUM(MaskType, unused_type)                                                      \
  ENUM(MaskPhase, phase)
RAGGED_LAUNCH(MaskLaunch, RAGGED_MASK_LAYOUT);

// For gathering rows and for scattering them.
#define RAGGED_ROWS(FIELD, ENUM)                                     \
  FIELD(GM_ADDR, padded)                                             \
  FIELD(GM_ADDR, tokens)                                             \
  FIELD(GM_ADDR, indices)                                            \
  FIELD(GM_ADDR, findings) /* of a survey of the indices, or null */ \
  FIELD(int64_t, count)                                              \
  FIELD(int64_t, row_bytes)                                          \
  FIELD(int64_t, share)                                              \
  FIELD(int64_t, poison_low) /* 16 bytes that stand for a bad row */ \
  FIELD(int64_t, poison_high)                                        \
  FIELD(int32_t, rows)                                               \
  FIELD(int32_t, index_bytes)
RAGGED_LAUNCH(RowsLaunch, RAGGED_ROWS);

}  // namespace ascend_ragged::padding
