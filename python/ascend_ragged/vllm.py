"""Our sampling filter in place of `apply_top_k_top_p`, in vLLM and vllm-ascend."""

import functools
import importlib
import importlib.util
import inspect
import logging
import sys
from collections.abc import Callable
from typing import Any

from torch import Tensor

from ._core.native import backend
from .sampling import filter_logits
from .sampling.ties import rows_cut_among_ties

_NAME = "apply_top_k_top_p"
_HOMES = {
    "vllm": "vllm.v1.sample.ops.topk_topp_sampler",
    "vllm_ascend": "vllm_ascend.sample.sampler",
}
_PARAMETERS = (["logits", "k", "p"], ["logits", "k", "p", "top_k"])
_logger = logging.getLogger("vllm.ascend_ragged")  # vLLM shows the logs under its own name.


def _stand_in(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def apply(logits: Tensor, k: Tensor | None, p: Tensor | None, *args: Any, **kwargs: Any) -> Any:
        # With a fourth argument, vllm-ascend filters shards of the vocabulary and returns ids too.
        if args or kwargs or (k is None and p is None) or backend(logits.device) == "portable":
            return original(logits, k, p, *args, **kwargs)
        out = filter_logits(logits, top_k=k, top_p=p, keep_ties=True)
        # A server must not wait for its NPU, so there the lower ids of equal logits are kept.
        if p is not None and out.is_cpu and len(rows := rows_cut_among_ties(logits, out)):
            out[rows] = original(logits[rows], None if k is None else k[rows], p[rows])
        return out

    vars(apply)["is_ours"] = True
    return apply


def _original_in(home: str) -> Any:
    try:
        function = getattr(importlib.import_module(home), _NAME)
        found = list(inspect.signature(function).parameters)
    except (ImportError, AttributeError) as error:
        found = [repr(error)]
    if found not in _PARAMETERS:
        raise RuntimeError(
            f"ascend_ragged does not understand this version of {home.partition('.')[0]}: for "
            f"{home}.{_NAME} it found ({', '.join(found)}), expected (logits, k, p). "
            "Unset ASCEND_RAGGED_VLLM, or upgrade ascend-ragged."
        )
    return function


def replace_filters() -> None:
    """Modules that import the function later get ours from its home."""
    hosts = ["vllm", *["vllm_ascend"] * (importlib.util.find_spec("vllm_ascend") is not None)]
    for original in [_original_in(_HOMES[host]) for host in hosts]:
        if getattr(original, "is_ours", False):  # vLLM may load its plug-ins again.
            continue
        ours = _stand_in(original)
        for name, module in list(sys.modules.items()):
            if (
                name.partition(".")[0] in _HOMES
                and getattr(module, "__dict__", {}).get(_NAME) is original
            ):
                setattr(module, _NAME, ours)
                _logger.info("ascend_ragged replaced %s.%s", name, _NAME)
