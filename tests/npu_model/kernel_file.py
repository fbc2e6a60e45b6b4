"""Runs the kernels of one source file directly, with no operator around them."""

import ctypes
from pathlib import Path

import torch

from . import build, launchers, torch_device


class KernelFile:
    def __init__(self, source: Path) -> None:
        self._device = torch_device.library()
        self._library = build.load_kernel_files(source.resolve())
        self._kernels = {kernel.name: kernel for kernel in launchers.find_kernels(source)}

    def launch(self, name: str, *arguments: torch.Tensor | float, blocks: int = 1) -> None:
        """Tensors must be on the "npu" device. A violation raises RuntimeError."""
        values = [
            ctypes.c_void_p(value.data_ptr())
            if isinstance(value, torch.Tensor)
            else getattr(ctypes, "c_" + kind.removesuffix("_t"))(value)
            for (kind, _), value in zip(self._kernels[name].parameters, arguments, strict=True)
        ]
        if self._library[f"aclrtlaunch_{name}"](ctypes.c_uint32(blocks), None, *values):
            raise RuntimeError(self._device.npu_model_last_error().decode())
