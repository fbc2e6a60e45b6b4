import pytest

from .softmax_cases import CASES
from .verify import FAST, FORMS


def runs():
    for case in CASES:
        large = case.elements > 10**6
        for dtype in case.dtypes:
            for form in [FAST] if large else FORMS:
                marks = [pytest.mark.backends("cpu", "model", "npu", "cuda")] if large else []
                if not large:
                    marks.append(pytest.mark.every_simd_level)
                if not (case.every_core_count and dtype is case.dtypes[0]):
                    marks.append(pytest.mark.one_core_count)
                yield pytest.param(case, dtype, form, marks=marks)


@pytest.mark.parametrize(
    ("case", "dtype", "form"), list(runs()), ids=lambda v: str(v).split(".")[-1]
)
def test_case(case, dtype, form, backend):
    case.problem(dtype).verify(backend, form, case.index_dtype)
