"""Ways of capturing a program that cannot take our operators."""

import torch


def is_captured() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def exports_to_onnx() -> bool:
    # The first test spares eager calls the import of torch.onnx.
    return is_captured() and torch.onnx.is_in_onnx_export()


def needs_plain_torch() -> bool:
    """A trace would freeze the sizes that our operators are given, and ONNX knows none of them."""
    return torch.jit.is_tracing() or exports_to_onnx()


def is_known(condition: bool) -> bool:
    """For a choice between routes by sizes. False if a compiler would have to refuse some sizes."""
    if not torch.compiler.is_compiling():
        return bool(condition)
    from torch.fx.experimental import symbolic_shapes

    if not hasattr(symbolic_shapes, "guard_or_false"):  # torch 2.7 can compile neither call.
        return False
    if torch.compiler.is_exporting():
        return symbolic_shapes.statically_known_true(condition)
    return symbolic_shapes.guard_or_false(condition)
