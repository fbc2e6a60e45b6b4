// Picks, at run time, one of the builds of the simd/ folders.
#pragma once

namespace ascend_ragged::cpu {

enum class SimdLevel { kBaseline, kAvx2, kAvx512, kNeon };

// The level of torch's own kernels, so ATEN_CPU_CAPABILITY lowers both.
SimdLevel simd_level();

namespace baseline {}
namespace avx2 {}
namespace avx512 {}
namespace neon {}

}  // namespace ascend_ragged::cpu

// Declares the constant `table`, which each level defines in its own namespace, and a function
// `getter` that returns the one in use. A family's level also sees that level's shared loops.
#define DECLARE_TABLE_IN(level, Type, table) \
  namespace level {                          \
  using namespace cpu::level;                \
  extern const Type table;                   \
  }

#if defined(__x86_64__)
#define DECLARE_KERNEL_TABLE(Type, table, getter)                     \
  DECLARE_TABLE_IN(baseline, Type, table)                             \
  DECLARE_TABLE_IN(avx2, Type, table)                                 \
  DECLARE_TABLE_IN(avx512, Type, table)                               \
  static inline const Type& getter() {                                \
    const SimdLevel level = simd_level();                             \
    if (level == SimdLevel::kAvx512) return avx512::table;            \
    return level == SimdLevel::kAvx2 ? avx2::table : baseline::table; \
  }
#elif defined(__aarch64__)
#define DECLARE_KERNEL_TABLE(Type, table, getter) \
  DECLARE_TABLE_IN(neon, Type, table)             \
  static inline const Type& getter() { return neon::table; }
#else
#define DECLARE_KERNEL_TABLE(Type, table, getter) \
  DECLARE_TABLE_IN(baseline, Type, table)         \
  static inline const Type& getter() { return baseline::table; }
#endif
