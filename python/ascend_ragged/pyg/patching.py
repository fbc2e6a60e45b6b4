"""Swaps our `softmax`, `scatter` and `segment` into every module that holds PyG's by that name."""

import contextlib
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from .drop_in import softmax


@dataclass(frozen=True)
class _Swap:
    name: str
    ours: Callable[..., Any]
    original: Callable[..., Any]
    already_ours: list[ModuleType]  # They imported our function themselves, and keep it.


_lock = threading.Lock()
_active: list[_Swap] = []


def _holders(name: str, function: Callable[..., Any]) -> list[ModuleType]:
    modules = (module for module in list(sys.modules.values()) if isinstance(module, ModuleType))
    # Plain attribute access would wake lazily loaded modules.
    return [m for m in modules if object.__getattribute__(m, "__dict__").get(name) is function]


def patch() -> contextlib.AbstractContextManager[Any]:
    """Makes PyG's layers, and any code that imports those three, use ours until `unpatch`.

    That includes layers already built and modules imported later. Calling it again changes nothing.
    In a `with` statement, the patch lasts for the block, unless it was in place before.
    """
    import torch_geometric.utils

    from .reductions import scatter, segment

    undo = contextlib.ExitStack()
    with _lock:
        if not _active:
            for ours in (softmax, scatter, segment):
                name = ours.__name__
                _active.append(
                    _Swap(name, ours, getattr(torch_geometric.utils, name), _holders(name, ours))
                )
            undo.callback(unpatch)
        for swap in _active:
            for module in _holders(swap.name, swap.original):
                vars(module)[swap.name] = swap.ours
    return undo


def unpatch() -> None:
    """Gives PyG's functions back, also to the modules that were imported meanwhile."""
    with _lock:
        for swap in _active:
            for module in _holders(swap.name, swap.ours):
                if module not in swap.already_ours:
                    vars(module)[swap.name] = swap.original
        _active.clear()
