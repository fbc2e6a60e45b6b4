"""Fast PyTorch operators for ragged data, on Ascend NPUs and on CPUs."""

from . import _native
from ._native import FallbackWarning, backend
from .graph import graph_softmax, graph_softmax_grad, segment_softmax, segment_softmax_grad

__all__ = [
    "FallbackWarning",
    "backend",
    "graph_softmax",
    "graph_softmax_grad",
    "segment_softmax",
    "segment_softmax_grad",
]

# The libraries add kernels to schemas, so they load after the modules that define those.
_native.load_cpu_kernels()
