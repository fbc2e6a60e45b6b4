import pytest
import torch

from ascend_ragged import edge_aggregate, edge_dot

from .cases import CASES

RUNS = [
    pytest.param(case, dtype, marks=[] if case.every_core_count else [pytest.mark.one_core_count])
    for case in CASES
    for dtype in case.dtypes
]


@pytest.mark.every_simd_level
@pytest.mark.parametrize(("case", "dtype"), RUNS, ids=lambda v: str(v).split(".")[-1])
def test_case(case, dtype, backend):
    case.problem(dtype).verify(backend)


@pytest.mark.one_core_count
def test_known_answers(backend):
    src, dst = torch.tensor([1, 0, 1]), torch.tensor([2, 0, 2])
    value = torch.tensor([[[1.0, 2.0]], [[10.0, 20.0]]])
    out = backend.run(edge_aggregate, torch.tensor([[1.0], [3.0], [0.5]]), value, src, dst, 3)
    assert out.tolist() == [[[3, 6]], [[0, 0]], [[15, 30]]]
    assert backend.run(edge_dot, out, value, src, dst).tolist() == [[750], [15], [750]]


@pytest.mark.backends("portable")
@pytest.mark.parametrize(
    "name", ["no_edges", "no_depth", "million_equal_terms", "special_3_heads_of_5_unsorted"]
)
def test_portable_form_without_float64(name, backend, monkeypatch):
    for module in ("grouping.groups", "_core.precision"):
        monkeypatch.setattr(f"ascend_ragged.{module}.has_float64", lambda device: False)
    (case,) = (case for case in CASES if case.name == name)
    case.problem(torch.float32).verify(backend)
