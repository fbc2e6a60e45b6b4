"""Drop-ins for PyTorch Geometric. Only `patch` and the layers need PyG to be installed."""

import importlib
from typing import TYPE_CHECKING, Any

from .drop_in import softmax
from .patching import patch, unpatch

if TYPE_CHECKING:
    from .gat import GATConv
    from .transformer import TransformerConv

__all__ = ["GATConv", "TransformerConv", "patch", "softmax", "unpatch"]

_LAYER_MODULES = {"GATConv": ".gat", "TransformerConv": ".transformer"}


def __getattr__(name: str) -> Any:
    if name not in _LAYER_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAYER_MODULES[name], __name__), name)
