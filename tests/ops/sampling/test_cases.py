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
    if backend.cores not in (1, 7, 40) or case.every_core_count:
        number = CASES.index(case)
        top_n = (5, 0, 64, 1, 20)[number % 5] if case.rows < 100 else 3
        for raw in (False, True) if backend.cores is None else (number % 3 == 0,):
            case.batch(dtype).verify_logprobs(backend, top_n, raw)
