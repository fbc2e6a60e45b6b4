"""Fast PyTorch operators for ragged data, on Ascend NPUs and on CPUs."""

import importlib
from typing import Any

from . import pyg
from ._core.native import FallbackWarning, backend, empty_cache
from .attention import gat_attention, gatv2_attention, graph_attention
from .edges import aggregate, edge_aggregate, edge_dot
from .group_softmax import (
    graph_log_softmax,
    graph_softmax,
    graph_softmax_grad,
    segment_log_softmax,
    segment_softmax,
    segment_softmax_grad,
)
from .grouping import Graph, group_index
from .packed_softmax import fast_softmax, fast_softmax_grad, varlen_softmax, varlen_softmax_grad
from .padding import pad_input, unpad, unpad_input
from .reduce import graph_reduce, segment_reduce
from .repeat import repeat
from .sampling import (
    LogitsFilter,
    filter_logits,
    sample,
    sample_with_logprobs,
    token_logprobs,
    topp_sample,
)

__all__ = [
    "FallbackWarning",
    "Graph",
    "LogitsFilter",
    "aggregate",
    "backend",
    "edge_aggregate",
    "edge_dot",
    "empty_cache",
    "fast_softmax",
    "fast_softmax_grad",
    "filter_logits",
    "gat_attention",
    "gatv2_attention",
    "graph_attention",
    "graph_log_softmax",
    "graph_reduce",
    "graph_softmax",
    "graph_softmax_grad",
    "group_index",
    "pad_input",
    "pyg",
    "repeat",
    "sample",
    "sample_with_logprobs",
    "segment_log_softmax",
    "segment_reduce",
    "segment_softmax",
    "segment_softmax_grad",
    "token_logprobs",
    "topp_sample",
    "unpad",
    "unpad_input",
    "varlen_softmax",
    "varlen_softmax_grad",
]


def __getattr__(name: str) -> Any:
    if name != "hf":  # It imports transformers, so it waits until it is asked for.
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(".hf", __name__)


# The libraries add kernels to schemas, so they load after the modules that define those.
backend("cpu")
