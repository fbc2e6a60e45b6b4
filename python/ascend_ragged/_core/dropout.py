"""The factors by which dropout multiplies weights, drawn so that any chip can capture it."""

import torch
from torch import Tensor


def _may_be_captured_on_a_950(device: torch.device) -> bool:
    if device.type != "npu":
        return False
    if torch.compiler.is_compiling():  # Compiled code may be captured later, on any chip.
        return True
    npu = torch.get_device_module(device)
    return npu.is_current_stream_capturing() and npu.get_device_name(device).startswith("Ascend950")


def dropout_factors(ones: Tensor, p: float) -> Tensor:
    """`dropout(ones, p)`, or another draw from its distribution where that call could fail."""
    # On a 950, torch_npu's dropout raises during an NPUGraph's capture, and its rand does not.
    if 0 < p < 1 and _may_be_captured_on_a_950(ones.device):
        return ones * (torch.rand_like(ones, dtype=torch.float32) >= p) / (1 - p)
    return torch.nn.functional.dropout(ones, p)
