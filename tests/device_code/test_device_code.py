"""The kernels hold only what a compiler for a device accepts."""

import pytest

from .clang import KERNELS, Rejected, device_ir
from .constructs import forbidden_in
from .planting import planted_kernel

pytestmark = pytest.mark.clang

TWICE = "__aicore__ inline int32_t twice(int32_t n) { return 2 * n; }"

# Each has its helpers, its body and the complaint.
FAULTS = {
    "missing __aicore__": (
        "inline int32_t twice(int32_t n) { return 2 * n; }",
        "out.SetValue(twice(n), 0);",
        "call to __host__ function from __device__ function",
    ),
    "constexpr without __aicore__": (
        "constexpr int32_t twice(int32_t n) { return 2 * n; }",
        "out.SetValue(twice(n), 0);",
        "call to __host__ function from __device__ function",
    ),
    "mutable global": ("int32_t calls;", "++calls;", "reference to __host__ variable 'calls'"),
    "lost __gm__": ("", "*(float*)gm = 0;", "drops volatile qualifier"),
    "standard library": ("#include <algorithm>", "", "'algorithm' file not found"),
    "double": ("", "out.SetValue(0, x.GetValue(0) * 0.1);", "planted computes in double"),
    "unsigned to float": ("", "out.SetValue(0, static_cast<float>(x.GetSize()));", "unsigned"),
    "float to unsigned": ("", "out.SetValue(static_cast<uint32_t>(x.GetValue(0)), 0);", "unsigned"),
    "static local": ("", "static int32_t calls; out.SetValue(++calls, 0);", "mutable static"),
    "function pointer": (TWICE, "auto f = twice; out.SetValue(f(n), 0);", "through a pointer"),
    "recursion": (
        "__aicore__ inline int32_t depth(int32_t n) { return n > 0 ? depth(n / 2) + 1 : 0; }",
        "out.SetValue(depth(n), 0);",
        "depthi is recursive",
    ),
}


def complaints(source):
    try:
        return "\n".join(forbidden_in(device_ir(source)))
    except Rejected as rejection:
        return str(rejection)


@pytest.mark.parametrize("source", KERNELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_kernel_is_device_code(source):
    assert complaints(source) == ""


def test_the_scaffold_alone_is_accepted(tmp_path):
    assert complaints(planted_kernel(tmp_path, TWICE, "out.SetValue(twice(n), 0);")) == ""


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_fault_is_reported(tmp_path, fault):
    helpers, body, complaint = FAULTS[fault]
    assert complaint in complaints(planted_kernel(tmp_path, helpers, body))
