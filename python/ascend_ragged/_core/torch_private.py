"""The only file that names torch's private API. Check it first when torch is upgraded."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad, profiler
from torch.utils import _pytree, checkpoint

below_autograd = torch._C._AutoDispatchBelowAutograd
in_func_transform = torch._C._are_functorch_transforms_active
assume = torch._check

_AFTER_AUTOGRAD = torch._C._after_autograd_keyset
_BACKEND_KEYS = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.PrivateUse1)
_straight_by_keys: dict[int, bool] = {}  # Finding it out takes a tenth of a small call.


def goes_straight_to_backend(keys: Any) -> bool:
    """Whether no mode, subclass or lazy view stands between autograd and the device's kernel."""
    bits = keys.raw_repr()
    if bits not in _straight_by_keys:
        _straight_by_keys[bits] = (keys & _AFTER_AUTOGRAD).highestPriorityTypeId() in _BACKEND_KEYS
    return _straight_by_keys[bits]


_Key = torch._C.DispatchKey
_AUTOGRAD = _Key.AutogradFunctionality
_USUAL_KEYS = torch._C.DispatchKeySet(_Key.BackendSelect).add(_Key.ADInplaceOrView).raw_repr()


def is_watched() -> bool:
    """Whether a compiler, tracer, transform, mode or profiler wants to see each operator."""
    return bool(
        torch.compiler.is_compiling()
        or torch._C._dispatch_tls_local_include_set().raw_repr() & ~_USUAL_KEYS
        or torch._C._is_torch_function_mode_enabled()
        or profiler._is_profiler_enabled
    )


def skips_autograd() -> bool:
    """As in inference mode, whether or not gradients are enabled."""
    return torch._C._dispatch_tls_is_dispatch_key_excluded(_AUTOGRAD)


def entry_of(op: Any) -> Callable[..., Any]:
    """What calling the operator calls."""
    return op._op


def in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def has_values(tensor: Tensor) -> bool:
    """Whether the tensor stands for one set of values that can be read."""
    functorch = torch._C._functorch
    while functorch.is_functorch_wrapped_tensor(tensor):
        if functorch.is_batchedtensor(tensor):
            return False
        tensor = functorch.get_unwrapped(tensor)
    return not (tensor.is_meta or torch._subclasses.fake_tensor.is_fake(tensor))


def version_of(tensor: Tensor) -> int | None:
    """It rises when the tensor is changed in place. One made in inference mode has none."""
    return None if tensor.is_inference() else tensor._version


def is_plain_eager() -> bool:
    """Whether the tensors made now are real ones, which outlive this call."""
    faking = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None
    return not (faking or in_func_transform() or torch.jit.is_tracing())


def has_unbacked_sizes(args: Sequence[Any]) -> bool:
    """Whether a compiler knows one of the sizes only as a symbol that depends on data."""
    sizes: list[Any] = []
    for arg in args:
        sizes += arg.shape if isinstance(arg, Tensor) else arg if isinstance(arg, list) else [arg]
    return any(isinstance(size, torch.SymInt) and not size.node.has_hint() for size in sizes)


def has_kernel(name: str, key: str) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(name, key)


def arguments_of(op: Any) -> list[Any]:
    """Each has a `name`, a `type`, a `default_value` and `kwarg_only`."""
    return op._schema.arguments


def device_of_to(*args: Any, **kwargs: Any) -> tuple[torch.device | None, bool]:
    """The device and `non_blocking` among the arguments of `Tensor.to`."""
    device, _, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
    return device, non_blocking


_CheckpointFrame = checkpoint._CheckpointFrame


def recompute_within(context: Callable[[], contextlib.AbstractContextManager[Any]] | None) -> None:
    """From now on, a new non-reentrant `checkpoint` enters `context()` for its second pass."""

    def new_frame(recompute: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        def within(*inputs: Any) -> Any:
            assert context is not None
            with context():
                return recompute(*inputs)

        return _CheckpointFrame(within, *args, **kwargs)

    vars(checkpoint)["_CheckpointFrame"] = _CheckpointFrame if context is None else new_frame


def register_container(kind: type, fields: Sequence[str], rebuild: Callable[..., Any]) -> None:
    """Lets a class pass through torch.export and torch.func as its tensors."""
    _pytree.register_pytree_node(
        kind,
        lambda value: ([getattr(value, name) for name in fields], None),
        rebuild,
        serialized_type_name=f"ascend_ragged.{kind.__name__}",
        flatten_with_keys_fn=lambda value: (
            [(_pytree.GetAttrKey(name), getattr(value, name)) for name in fields],
            None,
        ),
    )


def without_preamble(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """`function.apply` without its costly preparations for torch.func."""
    return super(torch.autograd.Function, function).apply  # type: ignore[misc]


def is_plain_module(module: torch.nn.Module) -> bool:
    """Whether calling it would run its class's `forward` and nothing else."""
    everywhere = torch.nn.modules.module
    return not (
        everywhere._global_forward_hooks
        or everywhere._global_forward_pre_hooks
        or everywhere._global_backward_hooks
        or everywhere._global_backward_pre_hooks
        or "forward" in module.__dict__
        or module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    )
