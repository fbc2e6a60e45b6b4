// ascend_ragged._C: what this build holds.
#include <pybind11/pybind11.h>

PYBIND11_MODULE(_C, module) {
  module.attr("torch_version") = BUILT_FOR_TORCH;
  module.attr("simd_levels") = pybind11::str(BUILT_SIMD_LEVELS).attr("split")();
  module.attr("chip") = BUILT_FOR_CHIP;
  module.attr("cann_version") = BUILT_WITH_CANN;
}
