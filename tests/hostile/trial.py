"""Makes one hostile call, and holds what happens to the judge's verdict."""

import re

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from support.backends import never_raise_on_bad_values

from .dice import Dice
from .mutations import MUTATIONS
from .placing import memory_of, place
from .verdicts import (
    VAST,
    CostlyError,
    InvalidError,
    VastError,
    assert_equal,
    extent,
    poison_like,
)

MODES = ("normal", "requires_grad", "inference")
_REFUSALS = (ValueError, TypeError, IndexError)
_NO_MEMORY = re.compile(
    "can(no|')t allocate|bad_alloc|MemoryError|calculation overflowed", re.IGNORECASE
)


def _described(arg):
    if not torch.is_tensor(arg):
        return repr(arg)
    bits = " conj" * arg.is_conj() + " neg" * arg.is_neg()
    return f"<{arg.dtype} {list(arg.shape)} by {list(arg.stride())}{bits}>"


def call(name, args):
    """`args` follow the schema, keyword-only ones included. Returns a list of results."""
    op = getattr(torch.ops.ascend_ragged, name).default
    named = list(zip(op._schema.arguments, args, strict=True))
    keywords = {formal.name: arg for formal, arg in named if formal.kwarg_only}
    return tree_leaves(op(*args[: len(args) - len(keywords)], **keywords))


class Trial:
    """The same operator and number give the same arguments on every backend."""

    def __init__(self, operator, number, backend):
        self.operator, self.number, self.backend = operator, number, backend
        dice = Dice(f"{operator} {number}")
        self.mode = MODES[number % len(MODES)]
        if self.mode == "requires_grad" and not operator.has_derivative:
            self.mode = "normal"
        self.checked, self.as_on_a_device = dice.chance(0.2), dice.chance(0.5)
        self.args = operator.draw(dice)
        for mutate in dice.choices(MUTATIONS, k=dice.choice([0, 0, 1, 1, 1, 1, 2, 3])):
            mutate(dice, self.args)
        with torch.inference_mode(self.mode == "inference"):
            self.placed = tree_map_only(torch.Tensor, lambda t: place(dice, t, backend), self.args)
        self.tensors = [arg for arg in self.placed if torch.is_tensor(arg)]
        self.has_vast_input = any(extent(tensor.shape) >= VAST for tensor in self.tensors)
        for tensor in self.tensors:
            if self.mode == "requires_grad" and (tensor.is_floating_point() or tensor.is_complex()):
                tensor.requires_grad_()

    def __str__(self):
        args = ", ".join(map(_described, self.placed))
        return (
            f"call {self.number}, {self.mode}{', checked' * self.checked}: {self.operator}({args})"
        )

    def run(self):
        """Returns what came of it: "right", "spoiled", "refused", "vast" or "left out"."""
        try:
            verdict = self.operator.judge(*self.args)
        except CostlyError:
            return "left out"
        except (InvalidError, VastError) as error:
            verdict = error
        before = list(map(memory_of, self.tensors))
        with pytest.MonkeyPatch.context() as patch:
            if self.checked:
                patch.setenv("ASCEND_RAGGED_CHECK", "1")
            if self.backend.kind == "portable" and self.as_on_a_device:
                never_raise_on_bad_values(patch)
            outcome = self._attempt(verdict)
        assert all(map(torch.equal, before, map(memory_of, self.tensors))), "an input was changed"
        return outcome

    def _attempt(self, verdict):
        try:
            with torch.inference_mode(self.mode == "inference"):
                results = call(self.operator.name, self.placed)
        except Exception as error:
            if self._may_raise(verdict, error):
                return "refused"
            raise
        assert not self._must_raise(verdict), "the call was not refused"
        self._assert_form(results)
        if isinstance(verdict, VastError):
            self._assert_nothing_computed(results)
            return "vast"
        verdict.verify(*(result.detach().cpu() for result in results))
        if results[0].requires_grad and not self.has_vast_input:
            self._differentiate(results[0])
        return "spoiled" if verdict.bad_values or verdict.bad_settings else "right"

    def _must_raise(self, verdict):
        if isinstance(verdict, Exception):
            return isinstance(verdict, InvalidError)
        if self.checked or not verdict.can_show:
            return verdict.bad_values or verdict.bad_settings
        silent = self.backend.kind == "portable" and self.as_on_a_device
        return verdict.bad_values and self.backend.raises_on_bad_values and not silent

    def _may_raise(self, verdict, error):
        vast = self.has_vast_input or isinstance(verdict, VastError)
        if isinstance(error, RuntimeError | MemoryError) and not isinstance(error, _REFUSALS):
            return vast and _NO_MEMORY.search(f"{type(error).__name__} {error}")
        name = self.operator.serves or self.operator.name
        clear = isinstance(error, _REFUSALS) and re.match(f"{name}: .*, expected ", str(error))
        return clear and (vast or self._must_raise(verdict) or self._lacks_the_type(error))

    def _lacks_the_type(self, error):
        lacking = r"dtype (float64|complex128|float8\w+), expected .* on an NPU"
        return self.backend.device == "npu" and re.search(lacking, str(error))

    def _assert_form(self, results):
        """Compilers rely on the fake kernel to say what the real one returns."""
        on_meta = tree_map_only(
            torch.Tensor,
            lambda t: torch.empty((), dtype=t.dtype, device="meta").expand(t.shape),
            self.args,
        )
        device = self.backend.device if self.tensors else "cpu"
        for result, fake in zip(results, call(self.operator.name, on_meta), strict=True):
            assert (result.dtype, result.shape) == (fake.dtype, fake.shape)
            assert result.is_contiguous() and result.device.type == device
            assert not any(torch._C._is_alias_of(result, tensor) for tensor in self.tensors)

    def _assert_nothing_computed(self, results):
        """A vast call that ends had no element to read, so all that it can give is empty sums."""
        for result in (result.detach().cpu() for result in results if result.numel()):
            if result.bool().any():
                assert_equal(result, poison_like(result))

    def _differentiate(self, result):
        """Gradients are made of the same operators, so their values have been judged elsewhere."""
        inputs = [tensor for tensor in self.tensors if tensor.requires_grad][:1]
        ones = self.backend.put(torch.ones((), dtype=result.dtype)).expand(result.shape)
        try:
            (gradient,) = torch.autograd.grad(result, inputs, ones)
        except TypeError as error:
            assert self._lacks_the_type(error), error
        else:
            assert (gradient.dtype, gradient.shape) == (inputs[0].dtype, inputs[0].shape)
