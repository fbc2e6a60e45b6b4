"""Ways of capturing a program that cannot take our operators."""

import torch


def exports_to_onnx() -> bool:
    # The first two tests spare eager calls the import of torch.onnx.
    capturing = torch.compiler.is_compiling() or torch.jit.is_tracing()
    return capturing and torch.onnx.is_in_onnx_export()


def needs_plain_torch() -> bool:
    """A trace would freeze the sizes that our operators are given, and ONNX knows none of them."""
    return torch.jit.is_tracing() or exports_to_onnx()
