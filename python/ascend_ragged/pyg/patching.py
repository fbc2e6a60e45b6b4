"""Swaps our softmax into every module that holds PyG's under the name `softmax`."""

import contextlib
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from .drop_in import softmax


@dataclass(frozen=True)
class _Patch:
    original: Callable[..., Any]
    already_ours: list[ModuleType]  # They imported our softmax themselves, and keep it.


_lock = threading.Lock()
_active: _Patch | None = None


def _holders(function: Callable[..., Any]) -> list[ModuleType]:
    modules = (module for module in list(sys.modules.values()) if isinstance(module, ModuleType))
    # Plain attribute access would wake lazily loaded modules.
    return [m for m in modules if object.__getattribute__(m, "__dict__").get("softmax") is function]


def patch() -> contextlib.AbstractContextManager[Any]:
    """Makes PyG's layers, and any code that imports its `softmax`, use ours until `unpatch`.

    That includes layers already built and modules imported later. Calling it again changes nothing.
    In a `with` statement, the patch lasts for the block, unless it was in place before.
    """
    global _active
    import torch_geometric.utils

    undo = contextlib.ExitStack()
    with _lock:
        if _active is None:
            _active = _Patch(torch_geometric.utils.softmax, _holders(softmax))
            undo.callback(unpatch)
        for module in _holders(_active.original):
            vars(module)["softmax"] = softmax
    return undo


def unpatch() -> None:
    """Gives PyG's softmax back, also to the modules that were imported meanwhile."""
    global _active
    with _lock:
        if _active is None:
            return
        for module in _holders(softmax):
            if module not in _active.already_ours:
                vars(module)["softmax"] = _active.original
        _active = None
