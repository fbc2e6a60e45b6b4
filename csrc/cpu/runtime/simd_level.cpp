#include "csrc/cpu/runtime/simd_level.h"

#include <ATen/Version.h>
#include <torch/library.h>

#include <algorithm>
#include <array>
#include <string_view>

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

constexpr std::array<std::string_view, 4> kNames = {"baseline", "avx2", "avx512", "neon"};

SimdLevel& level_in_use() {
  static SimdLevel level = detect_level();
  return level;
}

std::string simd_level_name() { return std::string(kNames[static_cast<int>(simd_level())]); }

// For the tests, which try each level in one process. No kernel may be running.
void use_simd_level(const std::string& name) {
  const auto level =
      static_cast<SimdLevel>(std::find(kNames.begin(), kNames.end(), name) - kNames.begin());
  const SimdLevel best = detect_level();
  TORCH_CHECK_VALUE(best == SimdLevel::kNeon ? level == best : level <= best,
                    "use_simd_level: this CPU has no level '", name, "'");
  level_in_use() = level;
}

}  // namespace

SimdLevel simd_level() { return level_in_use(); }

TORCH_LIBRARY_FRAGMENT(ascend_ragged_native, m) {
  m.def("simd_level() -> str", &simd_level_name);
  m.def("use_simd_level(str name) -> ()", &use_simd_level);
}

}  // namespace ascend_ragged::cpu
