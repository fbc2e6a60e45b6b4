"""What the tests of torch.compile share."""

import pytest
import torch
import torch._inductor.config
from torch._dynamo.testing import CompileCounterWithBackend

not_on_torch_2_7 = pytest.mark.skipif(
    torch.__version__ < "2.8",
    reason="its compiler freezes floats, and fails on views whose sizes depend on data",
)


def compiled(function, compiler="aot_eager"):
    """With dynamic shapes. Also returns the counter of its graphs."""
    counter = CompileCounterWithBackend(compiler)
    return torch.compile(function, backend=counter, fullgraph=True, dynamic=True), counter


def quick_inductor():
    """Otherwise inductor spends many seconds trying which instructions the C++ compiler knows."""
    return torch._inductor.config.patch({"cpp.vec_isa_ok": True, "fx_graph_cache": False})


def opcheck(op, args, kwargs, backend):
    # Tracing does not depend on the backend, and is the slow part.
    quick = {"test_utils": ("test_schema", "test_faketensor")} if backend.kind != "cpu" else {}
    torch.library.opcheck(op, args, kwargs, **quick)
