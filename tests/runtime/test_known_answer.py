"""The launch that guards the first call on an NPU."""

import pytest
import torch

import ascend_ragged
import npu_model
from ascend_ragged._core import known_answer, native

pytestmark = [pytest.mark.backends("model"), pytest.mark.one_core_count]

SLOT_WORDS = 128
INSTRUCTIONS = [
    *("Cast to and from float16", "Cast to and from bfloat16", "Cast from int64 to int32"),
    *("Exp", "Muls", "WholeReduceSum", "WholeReduceMax", "BlockReduceSum", "Brcb"),
    *("Sort32", "MrgSort gave", "GetMrgSortResult", "MrgSort that stops"),
    *("Gather gave", "Gatherb", "CompareScalar", "GatherMask by bits", "GatherMask of odd words"),
]


@pytest.fixture
def device(backend):
    return torch.empty(0, device=backend.device).device


@pytest.fixture
def spoil(device, monkeypatch):
    """Makes the launch give its true words, except for some."""
    words = known_answer._launch(device)

    def replace(first, count=1, change=lambda word: word ^ 0x40100001):
        end = first + count
        spoiled = [*words[:first], *map(change, words[first:end]), *words[end:]]
        monkeypatch.setattr(known_answer, "_launch", lambda _: spoiled)

    return replace


@pytest.mark.also_on_950
def test_passes_in_one_launch(device):
    with npu_model.record() as record:
        assert known_answer.fault_of(device) is None
    assert record.launches == 1


@pytest.mark.parametrize("core", [0, 3])
def test_a_wrong_answer_names_its_instruction(core, device, spoil):
    for slot, instruction in enumerate(INSTRUCTIONS):
        spoil((1 + core * len(INSTRUCTIONS) + slot) * SLOT_WORDS)
        assert f"in a test launch, {instruction}" in known_answer.fault_of(device)


def test_a_byte_lost_between_cores_is_named(device, spoil):
    spoil(9, change=lambda word: word & ~0xFF00)
    assert "DataCopyPad" in known_answer.fault_of(device)


def test_a_core_that_did_not_run_is_named(device, spoil):
    words = len(INSTRUCTIONS) * SLOT_WORDS
    spoil(SLOT_WORDS + words, words, lambda _: 0)
    assert "core 1 wrote nothing" in known_answer.fault_of(device)


@pytest.mark.parametrize(
    ("chip", "rebuilding_helps"),
    [("Ascend910_9363", False), ("Ascend910_9362", True), ("Ascend950DT_9581x", True)],
)
def test_advice_where_nothing_ran(chip, rebuilding_helps, device, spoil, monkeypatch):
    spoil(0, 10**6, lambda _: 0)
    monkeypatch.setattr(torch.npu, "get_device_name", lambda _: chip)
    fault = known_answer.fault_of(device)
    assert chip in fault
    assert ("rebuild" in fault) == rebuilding_helps


def test_the_portable_forms_take_over(device, spoil, monkeypatch):
    spoil((1 + INSTRUCTIONS.index("Sort32")) * SLOT_WORDS)
    monkeypatch.delitem(native._obstacles, device)
    x, index = torch.zeros(3, device=device), torch.tensor([4, 0, 4], device=device)
    with pytest.warns(ascend_ragged.FallbackWarning, match="Sort32"), npu_model.record() as record:
        y = ascend_ragged.graph_softmax(x, index)
    assert (y.tolist(), record.launches) == ([0.5, 1, 0.5], 0)
    assert ascend_ragged.backend(device) == "portable"
