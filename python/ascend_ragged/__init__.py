"""Fast PyTorch operators for ragged data, on Ascend NPUs and on CPUs."""

from . import _native, pyg
from ._native import FallbackWarning, backend
from .edges import edge_aggregate, edge_dot
from .graph import graph_softmax, graph_softmax_grad, segment_softmax, segment_softmax_grad
from .packed import (
    fast_softmax,
    fast_softmax_grad,
    pad_input,
    repeat,
    unpad,
    unpad_input,
    varlen_softmax,
    varlen_softmax_grad,
)
from .sampling import LogitsFilter, filter_logits, sample, topp_sample

__all__ = [
    "FallbackWarning",
    "LogitsFilter",
    "backend",
    "edge_aggregate",
    "edge_dot",
    "fast_softmax",
    "fast_softmax_grad",
    "filter_logits",
    "graph_softmax",
    "graph_softmax_grad",
    "pad_input",
    "pyg",
    "repeat",
    "sample",
    "segment_softmax",
    "segment_softmax_grad",
    "topp_sample",
    "unpad",
    "unpad_input",
    "varlen_softmax",
    "varlen_softmax_grad",
]

# The libraries add kernels to schemas, so they load after the modules that define those.
_native.load_cpu_kernels()
