"""A caller can hand over anything as a grouping. No result is then right, but no harm is done."""

import re

import pytest
import torch

from ascend_ragged import check
from ascend_ragged._core.registry import operators

from .operators import OPERATORS
from .trial import Trial
from .verdicts import CostlyError, InvalidError, UndefinedError, VastError

FIELDS = ("by_target", "target_ptr", "by_source", "source_ptr", "slots", "ptr")
NAMES = {"_attention", "_attention_backward", "_aggregate", "_aggregate_grad"}
NAMES |= {"_grouped_reduce", "_reduce_grad"}
# Rows that a forged graph names twice or not at all make the result undefined, but nothing worse.
_UNDEFINED = "race between|missing PipeBarrier|never-written"

pytestmark = [pytest.mark.one_core_count, pytest.mark.filterwarnings("ignore")]


def assert_ends_well(op, args):
    try:
        with torch.no_grad():
            operators[op].signature.call(*args)
    except (TypeError, ValueError, IndexError) as error:
        assert "expected" in str(error)
    except RuntimeError as violation:
        if not re.search(f"{_UNDEFINED}|can(no|')t allocate", str(violation)):
            raise


@pytest.mark.parametrize("operator", [op for op in OPERATORS if op.name in NAMES], ids=str)
def test_a_call_that_no_judge_can_judge_ends_well(operator, backend, pytestconfig):
    for number in range(*map(int, pytestconfig.getoption("hostile_calls").split(":"))):
        trial = Trial(operator, number, backend)
        try:
            operator.judge(*trial.args)
        except UndefinedError:
            assert_ends_well(operator.name, trial.placed)
        except (CostlyError, InvalidError, VastError):
            pass


@pytest.mark.backends("cpu", "model")
@pytest.mark.parametrize("op", sorted(NAMES))
@pytest.mark.parametrize("share", [0.002, 1])
@pytest.mark.parametrize("bound", [2, 200, 2**31])
def test_a_forged_grouping_stays_in_bounds(bound, share, op, backend):
    places = [at for at, name in enumerate(operators[op].signature.names) if name in FIELDS]
    records = [record for record in check.RECORDS if record.op == op]
    trials = [t for t in check.trials(records, 0.2) if t.args[0].dtype is torch.float32]
    forgeries = [(t, at) for t in trials for at in places if t.args[at] is not None]
    assert forgeries
    for trial, at in forgeries:
        args = list(trial.args)
        noise = torch.randint(-(bound // 8), bound, args[at].shape, dtype=torch.int32)
        args[at] = noise.where(torch.rand(noise.shape) < share, args[at])
        assert_ends_well(op, list(map(backend.put, args)))
