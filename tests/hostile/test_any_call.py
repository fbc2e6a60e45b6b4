"""Any call ends in a right result or a clear error, and leaves its inputs alone.

`--hostile-calls 5000` makes a longer run, and `--hostile-calls 1234:1235` repeats one call. With
`-s`, each call is printed before it is made, which finds the one that crashes or hangs.
"""

import faulthandler
import sys
import traceback
from collections import Counter

import pytest
import torch

from .operators import OPERATORS
from .trial import Trial

SECONDS_TO_A_HANG = 120
# No judge can know what the NPU kernels' own grouping holds, so test_groupings.py covers these.
WITH_A_GROUPING = {"_group", "_grouped_softmax", "_grouped_softmax_grad"}
WITH_A_GROUPING |= {"_grouped_log_softmax", "_grouped_log_softmax_grad"}


def test_every_operator_is_covered():
    names = torch._C._dispatch_get_all_op_names()
    ours = {name.partition("::")[2] for name in names if name.startswith("ascend_ragged::")}
    assert ours - WITH_A_GROUPING == {operator.name for operator in OPERATORS}


@pytest.fixture
def watchdog():
    """Calling it gives the process that long to live. No exception could end a loop in C++."""
    yield lambda seconds: faulthandler.dump_traceback_later(seconds, file=sys.__stderr__, exit=True)
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.one_core_count
@pytest.mark.also_on_950
@pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered", "ignore:Casting complex")
@pytest.mark.parametrize("operator", OPERATORS, ids=str)
def test_any_call(operator, backend, watchdog, pytestconfig):
    numbers = range(*map(int, pytestconfig.getoption("hostile_calls").split(":")))
    outcomes, faults = Counter(), []
    for number in numbers:
        watchdog(SECONDS_TO_A_HANG)
        trial = Trial(operator, number, backend)
        if pytestconfig.getoption("capture") == "no":
            print(trial, flush=True)
        try:
            outcomes[trial.run()] += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            faults.append(f"{trial}\n  {place.name}:{place.lineno} {error!r:.300}")
    if faults:
        pytest.fail("\n".join([f"{len(faults)} calls went wrong", *faults[:20]]), pytrace=False)
    if len(numbers) >= 100:
        assert outcomes["right"] > len(numbers) / 4, outcomes
        assert outcomes["refused"] > 0, outcomes
