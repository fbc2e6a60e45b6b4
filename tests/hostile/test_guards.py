"""Python words the errors, and the C++ guards behind it must refuse the same calls."""

import pytest
import torch

from ascend_ragged._core.registry import operators

from .operators import OPERATORS
from .trial import Trial
from .verdicts import CostlyError, InvalidError, VastError

# Attention's native operators take other arguments than its Python ones.
WITH_A_NAMESAKE = [op for op in OPERATORS if op.name in operators and "attention" not in op.name]


def is_refused(function, args):
    try:
        function(*args)
    except (ValueError, TypeError, IndexError, NotImplementedError):
        return True
    return False


def is_affordable(judge, args):
    try:
        return not judge(*args).bad_values
    except InvalidError:
        return True
    except (CostlyError, VastError):
        return False


@pytest.mark.backends("cpu", "model", "npu")
@pytest.mark.one_core_count
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("hostile", WITH_A_NAMESAKE, ids=str)
def test_python_and_the_guards_refuse_the_same_calls(hostile, backend):
    operator, disputed = operators[hostile.name], []
    for number in range(100):
        trial = Trial(hostile, number, backend)
        if trial.has_vast_input or not is_affordable(hostile.judge, trial.args):
            continue
        with torch.no_grad():
            by_python = is_refused(operator.signature.call, trial.placed)
            if by_python != is_refused(operator.native, trial.placed):
                disputed.append(f"{trial}: {'Python' if by_python else 'C++'} alone refuses")
    assert not disputed, "\n".join(disputed)
