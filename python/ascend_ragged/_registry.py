"""Ties an operator's schema to its checks, fake kernel, portable form and derivative."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.overrides import has_torch_function

from . import _native

ops = torch.ops.ascend_ragged

portable_forms: dict[str, Callable[..., Any]] = {}

_library = torch.library.Library("ascend_ragged", "DEF")
# The NPU kernels have operators of their own, so that a device is tested before it gets them.
_native_library = torch.library.Library("ascend_ragged_native", "FRAGMENT")


def below_autograd(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Runs the device's kernel for `op`."""
    with torch._C._AutoDispatchBelowAutograd():
        return op(*args, **kwargs)


def in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def _any_requires_grad(args: tuple[Any, ...]) -> bool:
    for arg in args:  # noqa: SIM110 (a generator is slower, and this runs on every call)
        if isinstance(arg, Tensor) and arg.requires_grad:
            return True
    return False


def in_backward(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` from a backward pass, which seldom has to record anything."""
    if torch.is_grad_enabled() or in_forward_mode():
        return op(*args, **kwargs)
    with torch._C._AutoDispatchBelowAutograd():
        return op(*args, **kwargs)


def is_plain_training_call(*tensors: Any) -> bool:
    """Whether autograd has to record the first tensor, and nothing else is watching the call.

    A Python function may then apply its operator's Function itself, and save a trip through the
    dispatcher.
    """
    return (
        not torch.compiler.is_compiling()
        and not has_torch_function(tensors)
        and type(tensors[0]) is Tensor
        and tensors[0].requires_grad
        and torch.is_grad_enabled()
        and not torch._C._are_functorch_transforms_active()
        and not torch._C._is_tracing()
    )


def applier(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """`function.apply` without its torch.func preamble, which `define` has made unnecessary."""
    return super(torch.autograd.Function, function).apply  # type: ignore[misc]


def define(
    schema: str,
    *,
    check: Callable[..., object],
    fake: Callable[..., Any],
    portable: Callable[..., Any],
    differentiable: Callable[..., Any] | None = None,
) -> None:
    """Defines an operator. Each callable takes the operator's own arguments, the first a tensor.

    `check` raises on bad shapes and types, `fake` allocates the results, `portable` computes them
    in plain PyTorch, and `differentiable` applies the operator's autograd Function.
    """
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    op = getattr(ops, name).default
    native_op = getattr(torch.ops.ascend_ragged_native, _native_library.define(schema)).default
    portable_forms[name] = portable

    def fake_kernel(*args: Any, **kwargs: Any) -> Any:
        check(*args, **kwargs)
        return fake(*args, **kwargs)

    def fallback_kernel(*args: Any, **kwargs: Any) -> Any:
        check(*args, **kwargs)
        # The NPU kernels load on first use, since asking for the chip starts the device.
        if args[0].device.type == "npu" and not _native.obstacle(args[0].device):
            return below_autograd(native_op, *args, **kwargs)
        return portable(*args, **kwargs)

    # This runs on every call, so it leaves the checks to the kernel below, which repeats them.
    def autograd_kernel(*args: Any, **kwargs: Any) -> Any:
        # torch.func cannot enter a Function from inside the dispatcher, but it can transform
        # plain PyTorch.
        if torch._C._are_functorch_transforms_active():
            check(*args, **kwargs)
            return portable(*args, **kwargs)
        if differentiable and (
            in_forward_mode() or (torch.is_grad_enabled() and _any_requires_grad(args))
        ):
            return differentiable(*args, **kwargs)
        with torch._C._AutoDispatchBelowAutograd():
            return op._op(*args, **kwargs)

    _library.impl(name, fallback_kernel, "CompositeExplicitAutograd")
    _library.impl(name, autograd_kernel, "Autograd")
    torch.library.register_fake(op, fake_kernel, lib=_library)


def define_composite(schema: str, function: Callable[..., Any]) -> None:
    """Defines an operator that draws random numbers and hands them to another one.

    Compilers see through it. They would merge equal calls of an operator that drew inside itself.
    """
    tags = (torch.Tag.pt2_compliant_tag, torch.Tag.nondeterministic_seeded)
    _library.impl(_library.define(schema, tags=tags), function, "CompositeImplicitAutograd")


def dense_like(tensor: Tensor, *_: Any, **__: Any) -> Tensor:
    """Results are row-major on every backend, whatever the input's strides."""
    return tensor.new_empty(tensor.shape)
