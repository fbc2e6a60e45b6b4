"""Attention's operators take a Graph's tensors, and a caller can hand over anything as those."""

import re

import pytest
import torch

from ascend_ragged import check
from ascend_ragged._core.registry import operators
from ascend_ragged.attention.inputs import Inputs

from .dice import Dice
from .mutations import MUTATIONS
from .placing import place
from .verdicts import extent

RECORDS = [*check.FAMILIES["attention"], check.grouping.RECORDS[1]]
# Rows that a forged graph names twice or not at all make the result undefined, but nothing worse.
_UNDEFINED = "race between|missing PipeBarrier|never-written"

pytestmark = [pytest.mark.one_core_count, pytest.mark.filterwarnings("ignore")]


def assert_ends_well(op, args):
    """Returns whether it was refused."""
    try:
        operators[op].signature.call(*args)
    except (TypeError, ValueError, IndexError) as error:
        assert "expected" in str(error)
        return True
    except RuntimeError as violation:
        if not re.search(_UNDEFINED, str(violation)):
            raise
    return False


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.op)
def test_any_call_is_served_or_clearly_refused(record, backend, pytestconfig):
    trials, refusals = list(check.trials([record], 0.02)), []
    for number in range(*map(int, pytestconfig.getoption("hostile_calls").split(":"))):
        dice = Dice(number)
        args = list(dice.choice(trials).args)
        dice.choice(MUTATIONS)(dice, args)
        sizes = [extent(a.shape) if torch.is_tensor(a) else a for a in args if a is not None]
        if not any(size > 10**6 for size in sizes):
            placed = [place(dice, a, backend) if torch.is_tensor(a) else a for a in args]
            refusals.append(assert_ends_well(record.op, placed))
    assert len(refusals) < 100 or 0 < sum(refusals) < len(refusals)


@pytest.mark.backends("cpu", "model")
@pytest.mark.parametrize("field", ["by_target", "target_ptr", "by_source", "source_ptr"])
@pytest.mark.parametrize("share", [0.002, 1])
@pytest.mark.parametrize("bound", [2, 200, 2**31])
def test_a_forged_graph_stays_in_bounds(bound, share, field, backend):
    at = Inputs._fields.index(field)
    for trial in check.trials(check.FAMILIES["attention"], 0.2):
        args = list(trial.args)
        noise = torch.randint(-(bound // 8), bound, args[at].shape, dtype=torch.int32)
        args[at] = noise.where(torch.rand(noise.shape) < share, args[at])
        assert_ends_well(trial.record.op, list(map(backend.put, args)))
