"""What holds for every operator, tried on the samples of its record in ascend_ragged.check."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

from ascend_ragged import check
from ascend_ragged._core.registry import operators
from ascend_ragged.check.record import worst_error
from support.compiling import compiled, opcheck
from support.layouts import LAYOUTS, transposed

pytestmark = [
    pytest.mark.one_core_count,
    pytest.mark.parametrize("record", check.RECORDS, ids=lambda record: record.op),
]


def small_trial(record, scale=0.02):
    return next(check.trials([record], scale))


def arguments(trial, backend, layout=torch.clone):
    """On the backend, with the differentiable ones as leaves."""
    args = [backend.put(layout(arg)) if torch.is_tensor(arg) else arg for arg in trial.args]
    for place in operators[trial.record.op].places:
        if args[place] is not None:
            args[place].requires_grad_()
    return args


def assert_right(results, trial):
    results = tuple(result.detach() for result in tree_leaves(results))
    assert worst_error(results, trial.record.reference(*trial.args)) <= 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(record, layout, backend):
    trial = small_trial(record)
    assert_right(operators[record.op].signature.call(*arguments(trial, backend, layout)), trial)


@pytest.mark.backends("cpu", "portable")
def test_opcheck(record, backend):
    signature = operators[record.op].signature
    # The gradient of a masked score's group would be NaN, which opcheck takes for a mismatch.
    args = arguments(small_trial(record), backend, lambda t: transposed(t.nan_to_num(neginf=0)))
    if record.op == "_sample_with_logprobs":  # opcheck would add its floats into its integers.
        args[0] = args[0].detach()
    opcheck(signature.op, *signature.split(args), backend)


@pytest.mark.backends("cpu")
def test_meta_tensors(record, backend):
    trial, call = small_trial(record), operators[record.op].signature.call
    args = arguments(trial, backend, transposed)
    on_meta = call(*(arg.to("meta") if torch.is_tensor(arg) else arg for arg in args))
    for fake, real in zip(tree_leaves(on_meta), tree_leaves(call(*args)), strict=True):
        assert fake.is_meta
        assert (fake.dtype, fake.shape, fake.stride()) == (real.dtype, real.shape, real.stride())


@pytest.mark.backends("cpu", "model")
def test_compiles_whole_with_dynamic_shapes(record, backend, fresh_compiler):
    signature, trial = operators[record.op].signature, small_trial(record)
    args, kwargs = signature.split(arguments(trial, backend))
    assert_right(compiled(lambda: signature.op(*args, **kwargs))[0](), trial)
