import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from support.accuracy import assert_accurate
from support.compiling import quick_inductor

from . import oracle

pytestmark = pytest.mark.usefixtures("fresh_compiler")

ops = torch.ops.ascend_ragged


def test_opcheck_with_no_edges():
    x, g = (torch.empty(0, 3, dtype=torch.bfloat16, requires_grad=True) for _ in range(2))
    index, ptr = torch.empty(0, dtype=torch.int64), torch.zeros(5, dtype=torch.int64)
    torch.library.opcheck(ops.graph_softmax.default, (x, index))
    torch.library.opcheck(ops.graph_softmax_grad.default, (index.int(), x, g, 4))
    torch.library.opcheck(ops.segment_softmax.default, (x, ptr))
    torch.library.opcheck(ops.segment_softmax_grad.default, (ptr.int(), x, g))


def assert_one_graph_serves_every_size(compiler, form, backend):
    counter = CompileCounterWithBackend(compiler)
    compiled = torch.compile(form.softmax, backend=counter, fullgraph=True, dynamic=True)
    for edges, width, nodes in ((20, 3, 7), (57, 8, 11), (9, 5, 100)):
        index = form.random_index(edges, nodes)
        src, g = torch.randn(edges, width), torch.randn(edges, width)
        x = backend.put(src).requires_grad_()
        y = compiled(x, backend.put(form.groups(index, nodes)), nodes)
        assert_accurate(y, oracle.softmax(src, index), x.dtype)
        y.backward(backend.put(g))
        assert_accurate(x.grad, oracle.softmax_grad(index, y.cpu(), g), x.dtype)
    assert counter.frame_count == 1


@pytest.mark.one_core_count
def test_fullgraph_with_dynamic_shapes(form, backend):
    assert_one_graph_serves_every_size("aot_eager", form, backend)


@pytest.mark.one_core_count
@pytest.mark.backends("cpu", "model")
def test_training_on_as_many_edges_as_the_data_say(backend):
    def first_edges(x, index, count):
        edges = count.item()
        return ops.graph_softmax(x.narrow(0, 0, edges), index.narrow(0, 0, edges), 3)

    x, index = backend.put(torch.zeros(4, 2)).requires_grad_(), backend.put(torch.arange(4) // 2)
    with torch._dynamo.config.patch(capture_scalar_outputs=True):
        y = torch.compile(first_edges, backend="aot_eager", fullgraph=True)(
            x, index, torch.tensor(3)
        )
    assert y[:, 0].tolist() == [0.5, 0.5, 1]


@pytest.mark.backends("cpu")
def test_inductor(form, backend):
    with quick_inductor():
        assert_one_graph_serves_every_size("inductor", form, backend)
