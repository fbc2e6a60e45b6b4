"""Swaps our `softmax`, `scatter` and `segment` into every module that holds PyG's by that name."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from .._core import torch_private
from .drop_in import softmax

Functions = dict[str, Callable[..., Any]]

_lock = threading.Lock()
_originals: Functions = {}  # Empty unless the patch is in place.
# Plain attribute access would wake lazily loaded modules.
_namespace_of = vars(ModuleType)["__dict__"].__get__


@functools.cache
def _stand_ins() -> Functions:
    """Copies of our functions, so that `unpatch` leaves a module's own imports of ours alone."""
    from .reductions import scatter, segment

    copies: Functions = {}
    for ours in (softmax, scatter, segment):
        copy = FunctionType(ours.__code__, ours.__globals__, ours.__name__, ours.__defaults__)
        copy.__annotations__ = ours.__annotations__
        copies[ours.__name__] = copy
    return copies


def _swap(old: Functions, new: Functions) -> None:
    names = frozenset(old)
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            namespace = _namespace_of(module)
            for name in namespace.keys() & names:
                if namespace[name] is old[name]:
                    namespace[name] = new[name]


def patch() -> contextlib.AbstractContextManager[Any]:
    """Makes PyG's layers, and any code that imports those three, use ours until `unpatch`.

    That includes layers already built and modules imported later. Calling it again changes nothing.
    In a `with` statement, the patch lasts for the block, unless it was in place before.
    """
    import torch_geometric.utils

    undo, stand_ins = contextlib.ExitStack(), _stand_ins()
    with _lock:
        if not _originals:
            _originals.update({name: getattr(torch_geometric.utils, name) for name in stand_ins})
            _swap(_originals, stand_ins)
            # A checkpoint's second pass must repeat its first, even once the patch has ended.
            torch_private.recompute_within(patch)
            undo.callback(unpatch)
    return undo


def unpatch() -> None:
    """Gives PyG's functions back, also to the modules that were imported meanwhile."""
    with _lock:
        if _originals:
            _swap(_stand_ins(), _originals)
            torch_private.recompute_within(None)
            _originals.clear()
