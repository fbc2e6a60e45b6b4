"""The tests' handle on the stand-in runtime, inside the process that has loaded it."""

import contextlib
import ctypes
from collections import namedtuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

Launch = namedtuple("Launch", "device stream blocks")
VECTOR_CORES = (8, 3)  # By device.

_runtime = ctypes.CDLL("libascendcl.so")
_runtime.stand_in_take_launch.restype = ctypes.c_bool


def take_launches():
    """Those that have reached the runtime since the last call."""
    launches, fields = [], (ctypes.c_int64 * 3)()
    while _runtime.stand_in_take_launch(fields):
        launches.append(Launch(*fields))
    return launches


def launcher_allocations():
    return _runtime.stand_in_launcher_allocations()


@contextlib.contextmanager
def captured():
    """Records the block's work in an NPUGraph. Torch's generator fills tensors as that begins."""
    graph = torch.npu.NPUGraph()
    with torch.npu.stream(torch.npu.Stream()):
        with BuiltInsOnHost():
            graph.capture_begin()
        yield graph
        graph.capture_end()


@contextlib.contextmanager
def copies_held():
    """An asynchronous copy stalls torch_npu's task queue until the block ends."""
    _runtime.stand_in_hold_copies(True)
    try:
        yield
    finally:
        _runtime.stand_in_hold_copies(False)


def _host_view(tensor):
    """The stand-in's device memory is host memory."""
    if tensor.device.type != "npu":
        return tensor
    if tensor.numel() == 0:
        return torch.empty(tensor.shape, dtype=tensor.dtype)
    storage = tensor.untyped_storage()
    memory = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
    flat = torch.frombuffer(memory, dtype=tensor.dtype)
    return flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _marked_as_written(tensor):
    storage = tensor.untyped_storage()
    _runtime.npu_model_mark_written(
        ctypes.c_void_p(storage.data_ptr()), ctypes.c_size_t(storage.nbytes())
    )
    return tensor


def _placed_on(device, values):
    """Without a blocking copy, which would spoil a capture."""
    tensor = torch.empty(values.shape, dtype=values.dtype, device=device)
    _host_view(tensor).copy_(values)
    return _marked_as_written(tensor) if tensor.device.type == "npu" and tensor.numel() else tensor


def _matmul_backward(grad, a, b, _):
    return (grad @ b.mT).sum_to_size(a.shape), (a.mT @ grad).sum_to_size(b.shape)


_ONLY_ON_AN_NPU = {torch.ops.aten.matmul_backward.default: _matmul_backward}


def _captures_on_a_950():
    return torch.npu.is_current_stream_capturing() and "950" in torch.npu.get_device_name()


class BuiltInsOnHost(TorchDispatchMode):
    """Computes torch's built-in operators for npu:0, which the stand-in cannot, on the CPU.

    A capture does not record them: they run at once, on what their operands then hold.
    """

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if "dropout" in op.name() and _captures_on_a_950():
            raise RuntimeError("as in torch_npu, dropout on a 950 cannot be captured")
        with self:  # Also for the built-in operators that these call.
            if op.namespace in ("ascend_ragged", "ascend_ragged_native"):
                on_cpu = torch.is_tensor(args[0]) and args[0].is_cpu
                key = torch._C.DispatchKey.CPU if on_cpu else torch._C.DispatchKey.PrivateUse1
                keys = torch._C.DispatchKeySet(key)
                return op.redispatch(keys, *args, **kwargs)
            if (result := op.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        inputs = [arg.device for arg in tree_leaves(args) if isinstance(arg, torch.Tensor)]
        device = kwargs.get("device") or next(iter(inputs), torch.device("cpu"))
        on_npu = any(place.type == "npu" for place in [device, *inputs])
        if not on_npu or op.namespace != "aten" or op.is_view or "empty" in op.name():
            return op(*args, **kwargs)

        if not torch.npu.is_current_stream_capturing():
            torch.npu.synchronize()
        host_args, host_kwargs = tree_map_only(torch.Tensor, _host_view, (args, kwargs))
        if "device" in host_kwargs:
            host_kwargs["device"] = "cpu"
        result = _ONLY_ON_AN_NPU.get(op, op)(*host_args, **host_kwargs)
        if not op._schema.is_mutable:
            return tree_map_only(torch.Tensor, lambda x: _placed_on(device, x), result)
        return _marked_as_written(args[0])
