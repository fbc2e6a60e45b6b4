import pytest

from .cases import CASES

RUNS = [
    pytest.param(
        case,
        dtype,
        marks=[]
        if case.every_core_count and dtype is case.dtypes[0]
        else [pytest.mark.one_core_count],
    )
    for case in CASES
    for dtype in case.dtypes
]


@pytest.mark.every_simd_level
@pytest.mark.parametrize(("case", "dtype"), RUNS, ids=lambda v: str(v).removeprefix("torch."))
def test_case(case, dtype, backend):
    case.batch(dtype).verify(backend)
