"""Runs the kernels of one source file directly, with no operator around them."""

import ctypes
from pathlib import Path
from typing import Any

import torch

from . import build, launchers, torch_device


class KernelFile:
    def __init__(self, source: Path) -> None:
        self._device = torch_device.library()
        self._library = build.load_kernel_files(source.resolve())
        self._kernels = {kernel.name: kernel for kernel in launchers.find_kernels(source)}

    def launch(self, name: str, *arguments: Any, blocks: int = 1, **fields: Any) -> None:
        """Takes all arguments in order, or some by name and 0 for the rest.

        Tensors must be on the "npu" device. A violation raises RuntimeError.
        """
        if fields:
            arguments = tuple(fields.pop(field, 0) for _, field in self._kernels[name].parameters)
            assert not fields, f"{name} has no parameters {list(fields)}"
        values = [
            ctypes.c_void_p(value.data_ptr() if torch.is_tensor(value) else value)
            if kind == "GM_ADDR"
            else getattr(ctypes, "c_" + kind.removesuffix("_t"))(value)
            for (kind, _), value in zip(self._kernels[name].parameters, arguments, strict=True)
        ]
        if self._library[f"aclrtlaunch_{name}"](ctypes.c_uint32(blocks), None, *values):
            raise RuntimeError(self._device.npu_model_last_error().decode())
