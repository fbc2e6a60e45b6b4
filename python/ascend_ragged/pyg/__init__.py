"""Drop-ins for PyTorch Geometric. Only `softmax` works without it."""

import importlib
from typing import TYPE_CHECKING, Any

from .drop_in import softmax
from .patching import patch, unpatch

if TYPE_CHECKING:
    from .conversion import fuse, report, unfuse
    from .gat import GATConv
    from .gatv2 import GATv2Conv
    from .reductions import scatter, segment
    from .transformer import TransformerConv

__all__ = [
    "GATConv",
    "GATv2Conv",
    "TransformerConv",
    "fuse",
    "patch",
    "report",
    "scatter",
    "segment",
    "softmax",
    "unfuse",
    "unpatch",
]

_NEEDING_PYG = {
    "scatter": ".reductions",
    "segment": ".reductions",
    "fuse": ".conversion",
    "unfuse": ".conversion",
    "report": ".conversion",
    "GATConv": ".gat",
    "GATv2Conv": ".gatv2",
    "TransformerConv": ".transformer",
}


def __getattr__(name: str) -> Any:
    if name not in _NEEDING_PYG:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_NEEDING_PYG[name], __name__), name)
