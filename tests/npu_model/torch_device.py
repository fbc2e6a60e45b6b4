"""Registers the "npu" device with torch, and stands in for torch_npu's `torch.npu`."""

import atexit
import ctypes
import functools
import sys
import time
import types
from collections.abc import Callable
from typing import Any

import torch

from . import build

_LOWER_PRECISION_OPS = ("linear", "matmul", "mm", "bmm", "addmm")


def _npu_module(library: ctypes.CDLL) -> types.ModuleType:
    # Random numbers are drawn by the CPU fallback, so the device shares the CPU's generator.
    functions: dict[str, Callable[..., Any]] = {
        "is_available": lambda: True,
        "is_initialized": lambda: True,
        "is_current_stream_capturing": lambda: False,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_name": lambda device=None: (
            "Ascend950PR_9599" if library.npu_model_is_950() else "Ascend910B1"
        ),
        "synchronize": lambda device=None: library.npu_model_synchronize(),
        "get_amp_supported_dtype": lambda: [torch.float16, torch.bfloat16],
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
        "manual_seed": torch.default_generator.manual_seed,
        "manual_seed_all": torch.default_generator.manual_seed,
        "_is_in_bad_fork": lambda: False,
    }
    module = types.ModuleType("torch.npu")
    vars(module).update(functions)
    return module


def _in_lower_precision(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    dtype = torch.get_autocast_dtype("npu")

    def lowered(value: Any) -> Any:
        eligible = torch.is_tensor(value) and value.is_floating_point() and value.itemsize < 8
        return value.to(dtype) if eligible else value

    with torch.autocast("npu", enabled=False):
        return op(*map(lowered, args), **kwargs)


@functools.cache
def _autocast_rules() -> torch.library.Library:
    rules = torch.library.Library("aten", "IMPL")
    for name in _LOWER_PRECISION_OPS:
        kernel = functools.partial(_in_lower_precision, getattr(torch.ops.aten, name).default)
        rules.impl(name, kernel, "AutocastPrivateUse1")
    return rules


@functools.cache
def library() -> ctypes.CDLL:
    """The device's native library; the first call builds and registers it."""
    if "torch_npu" in sys.modules:
        raise RuntimeError("the NPU model cannot share a process with torch_npu")
    loaded = build.load_device()
    loaded.npu_model_configure.argtypes = [ctypes.c_int64, ctypes.c_uint64]
    loaded.npu_model_is_950.restype = ctypes.c_bool
    loaded.npu_model_last_error.restype = ctypes.c_char_p
    loaded.npu_model_host_syncs.restype = ctypes.c_int64
    loaded.npu_model_synchronize.restype = None
    loaded.npu_model_begin_log.restype = ctypes.c_int64
    loaded.npu_model_end_log.argtypes = [ctypes.c_int64]
    loaded.npu_model_end_log.restype = ctypes.c_char_p
    loaded.npu_model_begin_estimate.argtypes = [ctypes.c_double, ctypes.c_int64]
    loaded.npu_model_begin_estimate.restype = ctypes.c_int64
    loaded.npu_model_end_estimate.argtypes = [ctypes.c_int64]
    loaded.npu_model_end_estimate.restype = ctypes.c_char_p
    torch.utils.rename_privateuse1_backend("npu")
    torch._register_device_module("npu", _npu_module(loaded))
    torch.utils.generate_methods_for_privateuse1_backend()
    _autocast_rules()
    # Autograd's device thread may still need the GIL to drop a backward pass's last tensors, and
    # the process aborts if Python has begun to shut down by then.
    atexit.register(time.sleep, 0.05)
    return loaded
