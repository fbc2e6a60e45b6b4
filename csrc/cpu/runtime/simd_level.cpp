#include "csrc/cpu/runtime/simd_level.h"

#include <ATen/Version.h>
#include <torch/library.h>

namespace ascend_ragged::cpu {
namespace {

SimdLevel detect_level() {
#if defined(__x86_64__)
  // torch believes ATEN_CPU_CAPABILITY even when it names more than the CPU has.
  const std::string wanted = at::get_cpu_capability();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  if (wanted == "AVX512" && has_avx512) return SimdLevel::kAvx512;
  if ((wanted == "AVX512" || wanted == "AVX2") && has_avx2) return SimdLevel::kAvx2;
#elif defined(__aarch64__)
  return SimdLevel::kNeon;
#endif
  return SimdLevel::kBaseline;
}

std::string simd_level_name() {
  constexpr const char* kNames[] = {"baseline", "avx2", "avx512", "neon"};
  return kNames[static_cast<int>(simd_level())];
}

}  // namespace

SimdLevel simd_level() {
  static const SimdLevel level = detect_level();
  return level;
}

TORCH_LIBRARY_FRAGMENT(ascend_ragged_native, m) { m.def("simd_level() -> str", &simd_level_name); }

}  // namespace ascend_ragged::cpu
