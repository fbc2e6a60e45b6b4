"""Small kernels with a fault planted in them."""

from .clang import ROOT


def planted_kernel(folder, helpers, body):
    """`body` sees `gm`, `n`, a float tensor `out` in GM and another, `x`, in UB."""
    source = folder / "planted.cpp"
    source.write_text(f"""#include "{ROOT / "kernels" / "common" / "vector.h"}"
using namespace ascend_ragged;
{helpers}
extern "C" __global__ __aicore__ void planted(GM_ADDR gm, int32_t n) {{
  TPipe pipe;
  Gm<float> out = global<float>(gm);
  const Ub<float> x = scratch<float>(pipe, 64);
  {body}
}}
""")
    return source
