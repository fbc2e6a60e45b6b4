"""The portable form's route for devices that have no float64."""

import pytest
import torch

from .cases import CASES
from .verify import BY_INDEX, BY_PTR

NAMES = (
    "no_edges",
    "one_edge",
    "ids_largest_unsorted",
    "special_unsorted",
    "sizes_to_20000_width_1_unsorted",
    "empty_segments",
    "width_0_sorted",
    "four_dimensions_unsorted",
    "giant_equal",
    "giant_one_peak",
    "giant_unsorted",
)


@pytest.mark.backends("portable")
@pytest.mark.parametrize("name", NAMES)
def test_float32_sums_stay_accurate(name, backend, monkeypatch):
    monkeypatch.setattr("ascend_ragged.grouping.groups.has_float64", lambda device: False)
    (case,) = (case for case in CASES if case.name == name)
    case.problem(torch.float32).verify(backend, BY_PTR if case.ptr else BY_INDEX)
