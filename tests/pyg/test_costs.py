"""On a CPU, the shapes choose between our route and PyG's, and the results do not show it."""

import copy
import re

import pytest
import torch
from torch_geometric import nn
from torch_geometric.utils import scatter, segment

from ascend_ragged import Graph, pyg

from . import compare
from .compare import FEATURES, NODES, TARGETS, assert_same, outcome
from .linear_layers import CASES, node_features, weights

pytestmark = [pytest.mark.routes_by_cost, pytest.mark.filterwarnings("ignore")]
LAYERS = [nn.GCNConv, nn.SAGEConv, nn.GraphConv, nn.TAGConv, nn.GATConv, nn.TransformerConv]
SHAPES = {"small": (20, 40, False), "sparse": (5000, 500, False), "dense": (200, 8000, True)}


def runs_ours(out):
    """A dispatch mode would change the route, so this reads the autograd graph."""
    nodes, names = [out.grad_fn], set()
    for node in nodes:
        names.add(type(node).__name__)
        nodes += [each for each, _ in node.next_functions if each and each not in nodes]
    return "ScatterAddBackward0" not in names


@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("make", LAYERS)
def test_layers(make, shape, prepared):
    nodes, edges, is_ours = SHAPES[shape]
    theirs, index = make(16, 16).double(), torch.randint(nodes, (2, edges), dtype=torch.int32)
    x = torch.randn(nodes, 16, dtype=torch.float64, requires_grad=True)
    out = pyg.fuse(copy.deepcopy(theirs))(x, Graph(index, nodes) if prepared else index)
    expected = theirs(x, index.long())
    assert runs_ours(out) == is_ours
    torch.testing.assert_close(out, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (out, expected)))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_a_small_graph_gets_pygs_very_bits(flow, name):
    case, x, index = CASES[name], node_features(), compare.edges()
    for given in [(), (weights(),)][: 1 + case.weighted]:
        ours, theirs = case.twins()
        ours.flow = theirs.flow = flow
        actual = outcome(ours, *case.arguments(x, Graph(index, NODES), *given))
        is_ours = name in ("SAGEConv, max", "SAGEConv, a list", "ARMAConv", "SparseLinear")
        assert_same(actual, outcome(theirs, *case.arguments(x, index, *given)), 1e-9 * is_ours)


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].takes_pairs])
def test_a_small_graph_with_two_node_sets(name):
    x = node_features(), compare.features(TARGETS, FEATURES)
    arguments = CASES[name].arguments(x, compare.edges(TARGETS))
    assert_same(*(outcome(layer, *arguments) for layer in CASES[name].twins()))


@pytest.mark.parametrize("row", [0, 1])
@pytest.mark.parametrize("bad", [-1, NODES])
def test_a_bad_id_in_a_small_graph_gets_pygs_error(bad, row):
    (ours, theirs), x, index = CASES["SAGEConv"].twins(), node_features(), compare.edges()
    index[row, 3] = bad
    with pytest.raises(Exception) as error:
        theirs(x, index)
    with pytest.raises(error.type, match=re.escape(str(error.value))):
        ours(x, index)


def test_a_hook_on_a_small_graph_takes_effect():
    layers, x, index = CASES["GINConv"].twins(), node_features(), compare.edges()
    for layer in layers:
        layer.register_message_forward_hook(lambda _, __, messages: messages.sin())
    assert_same(*(outcome(layer, x, index) for layer in layers))


@pytest.mark.parametrize(("edges", "is_ours"), [(156, False), (1560, True)])
def test_attention_with_many_heads_needs_enough_weights(edges, is_ours):
    layer, index = pyg.fuse(nn.GATConv(4, 8, heads=8)), torch.randint(34, (2, edges))
    assert runs_ours(layer(torch.randn(34, 4), Graph(index, 34))) == is_ours


def test_a_small_graph_of_the_wrong_size_is_still_refused():
    with pytest.raises(ValueError, match="4 sources, expected 5"):
        pyg.fuse(nn.SAGEConv(4, 4))(torch.ones(5, 4), Graph(torch.tensor([[0], [1]]), 4))


@pytest.mark.parametrize("reduce", ["sum", "mean"])
@pytest.mark.parametrize(
    ("rows", "groups", "is_ours"), [(50, 9, False), (9000, 90_000, False), (90_000, 90, True)]
)
def test_scatter(rows, groups, is_ours, reduce):
    src = torch.randn(rows, 2, dtype=torch.float64, requires_grad=True)
    index = torch.randint(groups, (rows,))
    out = pyg.scatter(src, index, 0, groups, reduce)
    assert runs_ours(out) == is_ours
    torch.testing.assert_close(out, scatter(src, index, 0, groups, reduce))
    with pytest.raises(RuntimeError, match="out of bounds"):
        pyg.scatter(src, index - groups, 0, groups, reduce)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("bounds", [[0, 2, 2, 5, 6], [1, 4], [3]])
def test_a_small_segment_gets_pygs_very_bits(bounds, dtype, reduce):
    src, ptr = torch.randn(16, 6).t(), torch.tensor(bounds, dtype=dtype)
    assert torch.equal(pyg.segment(src, ptr, reduce), segment(src, ptr, reduce))


@pytest.mark.parametrize("bounds", [[0, 7], [-1, 6], [0, 9, 6]])
def test_a_small_segment_still_refuses_bad_boundaries(bounds):
    with pytest.raises(ValueError, match=r"segment: ptr\[[01]\] is"):
        pyg.segment(torch.ones(6), torch.tensor(bounds))


def test_a_small_segment_keeps_its_derivatives():
    src, ptr = torch.randn(6, dtype=torch.float64, requires_grad=True), torch.tensor([0, 2, 6])
    assert torch.autograd.gradcheck(pyg.segment, (src, ptr), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(pyg.segment, (src, ptr))


def test_a_compiled_scatter_is_left_to_the_compiler():
    graphs = []
    compiled = torch.compile(
        pyg.scatter, backend=lambda g, _: graphs.append(g) or g, fullgraph=True
    )
    out = compiled(torch.ones(3, 2), torch.tensor([0, 0, 1]), 0, 2)
    assert out.tolist() == [[2, 2], [1, 1]]
    assert "ascend_ragged" not in graphs[0].code
