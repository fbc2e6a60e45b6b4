import pytest
import torch

from support.accuracy import FLOAT_TYPES
from support.bits import BYTE_TYPES, OTHER_TYPES, random_bits
from support.layouts import LAYOUTS

from .verify import verify_repeat, verify_sum_repeats

# name: (shape, multiples)
SMALL = {
    "scalar": ((), ()),
    "scalar_to_matrix": ((), (3, 50)),
    "copy": ((7, 13), (1, 1)),
    "by_zero": ((2, 3), (0, 2)),
    "empty": ((2, 0, 3), (2, 2, 2)),
    "new_dimensions": ((3, 5), (2, 1, 3, 1, 2)),
    "run_of_1_twice": ((1003, 1), (1, 2)),
    "run_of_1_thrice": ((1003, 1), (1, 3)),
    "run_of_1_by_16": ((301, 1), (2, 16)),
    "run_of_1_by_37": ((5, 41, 1), (1, 2, 37)),
    "run_of_2": ((301, 2), (1, 5)),
    "run_of_3": ((211, 3), (3, 7)),
    "run_of_32": ((19, 32), (2, 3)),
    "run_of_33": ((19, 33), (1, 4)),
    "outer": ((23, 17), (9, 1)),
    "middle": ((5, 1, 7, 16), (1, 4, 1, 1)),
    "every_dimension": ((3, 4, 5), (2, 3, 4)),
    "dimensions_8": ((2, 1, 3, 1, 2, 2, 1, 3), (1, 2, 2, 3, 1, 2, 2, 1)),
    "dimensions_9": ((2,) * 9, (2, 1, 2, 1, 2, 1, 2, 1, 2)),
    "dimensions_12": ((2, 1) * 6, (1, 2) * 6),
    "dimensions_25": ((2, 1, 1, 1, 1) * 5, (1, 1, 2, 1, 1) * 4 + (2, 1, 1, 3, 1)),
}
LARGE = {
    "one_element": ((1,), (300_001,)),
    "many_runs_of_1": ((70_001, 1), (1, 3)),
    "long_runs_of_1": ((3, 1), (1, 70_001)),
    "short_run_many_times": ((2, 7), (1, 20_000)),
    "run_longer_than_ub": ((2, 110_001), (1, 2)),
    "many_outer_copies": ((5, 3), (9001, 2)),
    "few_large_planes": ((3, 2, 1100), (2, 3, 2)),
    "many_large_planes": ((50, 1000), (17, 2)),
    "many_rows": ((5000, 1, 9), (2, 3, 1)),
    "dimensions_9_all_repeated": ((2,) * 9, (2,) * 9),
}


def runs(small_types, large_types):
    return [
        pytest.param(name, dtype, marks=[] if dtype is types[0] else [pytest.mark.one_core_count])
        for table, types in ((SMALL, small_types), (LARGE, large_types))
        for name in table
        for dtype in types
    ]


@pytest.mark.every_simd_level
@pytest.mark.parametrize(("name", "dtype"), runs(BYTE_TYPES, BYTE_TYPES[:4]))
def test_case(name, dtype, backend):
    shape, multiples = (SMALL | LARGE)[name]
    verify_repeat(backend, random_bits(shape, dtype), multiples)


@pytest.mark.every_simd_level
@pytest.mark.parametrize(("name", "dtype"), runs(FLOAT_TYPES, FLOAT_TYPES[:2]))
def test_sum_of_copies(name, dtype, backend):
    verify_sum_repeats(backend, *(SMALL | LARGE)[name], dtype)


@pytest.mark.one_core_count
@pytest.mark.parametrize("element", OTHER_TYPES)  # Not `dtype`: an NPU moves float64 too.
def test_other_types(element, backend):
    for name in ("run_of_1_thrice", "every_dimension"):
        shape, multiples = SMALL[name]
        verify_repeat(backend, random_bits(shape, element), multiples)


@pytest.mark.one_core_count
@pytest.mark.parametrize("layout", [*LAYOUTS, lambda x: x[:, :1].expand(x.shape)])
def test_layout(layout, backend):
    for dtype in (torch.int8, torch.float32):
        verify_repeat(backend, layout((torch.randn(5, 6, 7) * 30).to(dtype)), (2, 1, 3))
