"""CANN inlines every call, and a very large kernel may not link. The instruction cache is 16 KB."""

import pytest

from .clang import KERNELS, inlined_bytes
from .planting import planted_kernel

pytestmark = pytest.mark.clang

LIMIT = 128 * 1024


def check_size(source):
    size = inlined_bytes(source)
    print(f"{source.parent.name}/{source.name}: {size / 1024:.1f} KB")
    assert 0 < size < LIMIT, "too large once inlined: call each large function from one place"


@pytest.mark.parametrize("source", KERNELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_kernel_is_small_enough(source):
    check_size(source)


def test_many_calls_of_one_function_are_too_large_but_a_loop_is_not(tmp_path):
    steps = "if (x.GetValue(0) > 0) vec::add(x, x, x, n); " * 25
    helper = f"__aicore__ inline void work(const Ub<float>& x, int32_t n) {{ {steps} }}"
    check_size(planted_kernel(tmp_path, helper, "for (int32_t i = 0; i < n; ++i) work(x, i);"))
    with pytest.raises(AssertionError, match="too large once inlined"):
        check_size(planted_kernel(tmp_path, helper, "work(x, n); " * 45))
