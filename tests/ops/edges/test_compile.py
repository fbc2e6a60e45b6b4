import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from ascend_ragged import edge_aggregate, edge_dot
from support.compiling import quick_inductor

from .problem import Problem

pytestmark = pytest.mark.usefixtures("fresh_compiler")


def assert_one_graph_serves_every_size(compiler, backend):
    counter = CompileCounterWithBackend(compiler)
    compiled = [
        torch.compile(op, backend=counter, fullgraph=True, dynamic=True)
        for op in (edge_aggregate, edge_dot)
    ]
    for sizes in ((20, 7, 9, 3, 5), (57, 11, 4, 8, 2), (9, 100, 13, 2, 16)):
        Problem.random(*sizes).verify_with_gradients(backend, *compiled)
    assert counter.frame_count == len(compiled)


@pytest.mark.one_core_count
def test_fullgraph_with_dynamic_shapes(backend):
    assert_one_graph_serves_every_size("aot_eager", backend)


@pytest.mark.backends("cpu")
def test_inductor(backend):
    with quick_inductor():
        assert_one_graph_serves_every_size("inductor", backend)


def test_mixed_types_on_meta():
    ids = torch.empty(9, dtype=torch.int32, device="meta")
    weight = torch.empty(2, 9, dtype=torch.float16, device="meta").t()
    value = torch.empty(2, 5, 4, dtype=torch.bfloat16, device="meta").transpose(0, 1)
    out = edge_aggregate(weight, value, ids, ids, 7)
    for result, shape in ((out, (7, 2, 4)), (edge_dot(out, value, ids, ids), (9, 2))):
        assert (result.shape, result.dtype) == (shape, torch.float32)
        assert result.is_meta and result.is_contiguous()


def test_opcheck_with_mixed_types_and_no_edges():
    problem, ops = (
        Problem.random(0, 4, 6).to(torch.float32, torch.bfloat16),
        torch.ops.ascend_ragged,
    )
    for op, (a, b, *rest) in (
        (ops.edge_aggregate, problem.aggregate_args),
        (ops.edge_dot, problem.dot_args),
    ):
        torch.library.opcheck(op.default, (a.requires_grad_(), b.requires_grad_(), *rest))
