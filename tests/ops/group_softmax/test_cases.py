import pytest

from .cases import CASES
from .verify import BY_INDEX, FORMS

RUNS = [
    pytest.param(
        case,
        dtype,
        form,
        marks=[pytest.mark.one_core_count] * case.large
        + [pytest.mark.slow_on_950] * case.name.startswith(("million", "giant")),
    )
    for case in CASES
    for dtype in case.dtypes
    for form in (FORMS if case.ptr else [BY_INDEX])
]


@pytest.mark.every_simd_level
@pytest.mark.parametrize(("case", "dtype", "form"), RUNS, ids=lambda v: str(v).split(".")[-1])
def test_case(case, dtype, form, backend):
    case.problem(dtype).verify(backend, form, case.index_dtype)
    if backend.cores not in (1, 7, 40):  # It is cut into strips just as the softmax is.
        case.problem(dtype).verify_log(backend, form, case.index_dtype)
