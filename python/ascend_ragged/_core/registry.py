"""Ties an operator's schema to its checks, fake kernel, portable form and derivative.

Each operator in `torch.ops.ascend_ragged` is a Python kernel. It checks its arguments, and calls
its namesake in `torch.ops.ascend_ragged_native` or else its portable form. Where the dispatcher
would do nothing but call that kernel, the Python function calls it directly.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from . import native, torch_private
from .arguments import wrong_type
from .capture import exports_to_onnx, is_captured
from .checks import checks_requested, raises_on_bad_values
from .recording import Derivative, record
from .signature import Signature

Function = Callable[..., Any]

_library = torch.library.Library("ascend_ragged", "DEF")
_native_library = torch.library.Library("ascend_ragged_native", "FRAGMENT")

_TAKING_ARGUMENTS = {"check", "fake", "portable", "check_values", "cannot_show_bad_values"}
_TAKING_ARGUMENTS |= {"check_npu", "on_cpu", "on_npu", "training_on_npu"}


def _nothing(*_: Any) -> None:
    pass


@dataclass(kw_only=True)
class Operator:
    """Each function takes all the schema's arguments in order, the first of them a tensor."""

    read: Function | None = None  # If given, they take what this makes of the arguments instead.
    check: Function  # Raises on bad shapes and types.
    fake: Function  # Allocates the results.
    portable: Function  # Computes them in plain PyTorch, with NaN or -1 for bad values.
    check_values: Function = _nothing  # Reads the tensors, and raises on a bad value.
    # Whether results have no value that could stand for a bad one, so that a device must raise.
    cannot_show_bad_values: Function = _nothing
    raises_on_cpu: bool = True  # Whether the CPU kernels refuse all that `check_values` does.
    check_npu: Function = _nothing  # Raises on what only the NPU kernels refuse.
    differentiable: Sequence[str] = ()
    derivative: Callable[..., Derivative] | None = None  # Takes the result first.
    has_jvp: bool = True  # If the derivative has none, forward mode takes the portable form.
    # In place of the native operator, or of the recorded call.
    on_cpu: Function | None = None
    on_npu: Function | None = None
    training_on_npu: Function | None = None  # It may decline, by returning None.

    def define(self, schema: str) -> Function:
        """Registers the operator. Returns a function that takes all its arguments in order."""
        self.name = name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        self.signature = signature = Signature(getattr(torch.ops.ascend_ragged, name).default)
        self.places = [signature.names.index(argument) for argument in self.differentiable]
        self.native = define_native(re.sub(r"=[^,)]+|\*, ", "", schema))
        self._native = torch_private.entry_of(self.native)
        if self.read:
            self._read_arguments_with(self.read)
        _library.impl(name, self._autograd_kernel, "Autograd", with_keyset=True)
        _library.impl(name, self._taking_defaults(self._compute), "CompositeExplicitAutograd")
        portably = self._taking_defaults(self._compute_portably)
        _library.impl(name, portably, "FuncTorchBatchedDecomposition")
        fake_kernel = self._taking_defaults(self._allocate)
        torch.library.register_fake(signature.op, fake_kernel, lib=_library)
        operators[name] = self
        convert, portable = signature.converter(name.lstrip("_")), self.portable

        def call(*given: Any) -> Any:
            is_alone = not torch_private.is_watched()
            is_plain = is_alone and signature.are_plain(given)
            args = given if is_plain else convert(given)
            # An NPU's profiler cannot be asked whether it is running.
            if (is_plain or (is_alone and signature.are_plain(args))) and args[0].is_cpu:
                if torch_private.skips_autograd():
                    return self._compute(*args)
                return self._with_autograd(self._compute, args)
            if is_captured() and (
                exports_to_onnx() or (torch.jit.is_tracing() and signature.has_traced_size(args))
            ):
                return portable(*args)
            return signature.call(*args)

        return call

    def _read_arguments_with(self, read: Function) -> None:
        def reading(function: Function) -> Function:
            return lambda *args: function(*read(*args))

        for name, function in vars(self).items():
            if name in _TAKING_ARGUMENTS and function not in (None, _nothing):
                setattr(self, name, reading(function))
        if derivative := self.derivative:
            self.derivative = lambda result, *args: derivative(result, *read(*args))

    def _taking_defaults(self, function: Function) -> Function:
        return lambda *args, **kwargs: function(*self.signature.complete(args, kwargs))

    def _allocate(self, *args: Any) -> Any:
        # Sizes that depend on data are checked when the program runs.
        if not torch_private.has_unbacked_sizes(args):
            self.check(*args)
        return self.fake(*args)

    def _compute(self, *args: Any) -> Any:
        if (first := args[0]) is None:  # The dispatcher lets it through.
            raise wrong_type(self.name, self.signature.names[0], None, "a tensor")
        on_cpu = first.is_cpu
        if native.obstacle(native.CPU if on_cpu else first.device):
            return self._compute_portably(*args)
        self.check(*args)
        if not on_cpu:  # Only an NPU has kernels besides.
            self.check_npu(*args)
            if checks_requested() or self.cannot_show_bad_values(*args):
                self.check_values(*args)
        elif not self.raises_on_cpu and checks_requested():
            self.check_values(*args)
        try:
            return ((self.on_cpu if on_cpu else self.on_npu) or self._native)(*args)
        except ValueError as error:
            refusal = error
        self.check_values(*args)  # The CPU kernels notice a bad value, and this names it.
        raise refusal

    def _compute_portably(self, *args: Any) -> Any:
        self.check(*args)
        raises = raises_on_bad_values(args[0]) or self.cannot_show_bad_values(*args)
        tensors = (arg for arg in args if isinstance(arg, Tensor))
        if raises and all(map(torch_private.has_values, tensors)):
            self.check_values(*args)
        return self.portable(*args)

    def _compute_below_autograd(self, *args: Any) -> Any:
        with torch_private.below_autograd():
            return self.signature.call(*args)

    def _autograd_kernel(self, keys: Any, *given: Any, **kwargs: Any) -> Any:
        args = self.signature.complete(given, kwargs)
        # torch.func cannot enter a Function from inside the dispatcher, but it can transform plain
        # PyTorch.
        if torch_private.in_func_transform():
            return self._compute_portably(*args)
        straight = torch_private.goes_straight_to_backend(keys)
        return self._with_autograd(
            self._compute if straight else self._compute_below_autograd, args
        )

    def _with_autograd(self, compute: Function, args: Sequence[Any]) -> Any:
        if torch_private.in_forward_mode():
            if not self.has_jvp:
                return self._compute_portably(*args)
        elif not _needs_gradient(args):
            return compute(*args)
        if self.derivative is None:
            return self._without_derivative(compute, args)
        if self.training_on_npu and _is_on_npu(args[0]):
            if not torch_private.has_unbacked_sizes(args):
                self.check(*args)
                self.check_npu(*args)
            if (result := self.training_on_npu(*args)) is not None:
                return result
        return record((self, compute), *args)

    def _without_derivative(self, compute: Function, args: Sequence[Any]) -> Any:
        floats = [isinstance(arg, Tensor) and arg.is_floating_point() for arg in args]
        result = compute(*(a.detach() if f else a for a, f in zip(args, floats, strict=True)))
        results = result if isinstance(result, tuple) else (result,)
        if any(floats) and any(each.is_floating_point() for each in results):
            raise NotImplementedError(f"{self.name} has no derivative")
        return result


def _is_on_npu(tensor: Tensor) -> bool:
    return not tensor.is_cpu and tensor.device.type == "npu"  # The first test is much quicker.


def _needs_gradient(args: Sequence[Any]) -> bool:
    if torch.is_grad_enabled():
        for arg in args:  # A generator would be slower, and this runs on every call.
            if getattr(arg, "requires_grad", False):
                return True
    return False


operators: dict[str, Operator] = {}


def define_native(schema: str) -> Any:
    """Declares an operator whose kernels the native libraries add."""
    name = _native_library.define(schema)
    _native_library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    return getattr(torch.ops.ascend_ragged_native, name).default


def define_composite(schema: str, function: Function) -> Function:
    """Defines an operator that draws random numbers and hands them to another one.

    Compilers see through it. They would merge equal calls of an operator that drew inside itself.
    """
    tags = (torch.Tag.pt2_compliant_tag, torch.Tag.nondeterministic_seeded)
    name = _library.define(schema, tags=tags)
    signature = Signature(getattr(torch.ops.ascend_ragged, name).default)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        return function(*signature.complete(args, kwargs))

    _library.impl(name, kernel, "CompositeImplicitAutograd")
    _library.impl(name, kernel, "FuncTorchBatchedDecomposition")
    convert = signature.converter(name)

    def call(*args: Any) -> Any:
        if is_captured() and not exports_to_onnx():
            return signature.call(*convert(args))
        return function(*args)  # The inner operator converts the arguments.

    return call


def dense_like(tensor: Tensor, *_: Any) -> Tensor:
    """Results are row-major on every backend, whatever the input's strides."""
    return tensor.new_empty(tensor.shape)


def with_rows(like: Tensor, rows: int) -> Tensor:
    return like.new_empty((rows, *like.shape[1:]))
