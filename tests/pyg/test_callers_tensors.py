"""The drop-ins treat the caller's tensors as PyG does: what it drops, copies, saves and returns."""

import copy

import pytest
import torch
import torch_geometric

from ascend_ragged import Graph, pyg

from .compare import (
    EDGES,
    FEATURES,
    LAYERS,
    NODES,
    assert_like_pyg,
    assert_same,
    edges,
    features,
    outcome,
    twins,
)

pytestmark = pytest.mark.one_core_count
each_layer = pytest.mark.parametrize("name", LAYERS)
each_additive = pytest.mark.parametrize("name", LAYERS[:2])


def on(backend, layer, *args, **kwargs):
    placed = [backend.put(arg).requires_grad_(arg.requires_grad) for arg in args]
    return outcome(copy.deepcopy(layer).to(backend.device), *placed, **kwargs)


@each_additive
@pytest.mark.parametrize("fill_value", ["mean", "max", 0.5])
@pytest.mark.parametrize("special", [torch.inf, torch.nan])
def test_a_removed_loop_reaches_no_gradient(special, fill_value, name, backend):
    ours, theirs = twins(name, dtype=torch.float32, edge_dim=2, fill_value=fill_value)
    x, index, attributes = torch.randn(NODES, FEATURES), edges(), torch.randn(EDGES, 2)
    attributes[index[0] == index[1]] = special
    args = x, index, attributes.requires_grad_()
    assert_same(on(backend, ours, *args), outcome(theirs, *args), 2e-4)


@each_additive
def test_a_projection_that_mixes_rows_sees_pygs_rows(name):
    layers = twins(name, edge_dim=2)
    for layer in layers:
        layer.lin_edge = torch.nn.Sequential(layer.lin_edge, torch.nn.BatchNorm1d(12).double())
    assert_like_pyg(*layers, features(NODES, FEATURES), edges(), features(EDGES, 2), fused=True)


@each_layer
@pytest.mark.parametrize("dropout", [0, 0.4])
@pytest.mark.parametrize("edge_dim", [None, 2])
def test_returned_weights_lie_on_the_path_of_the_loss(edge_dim, dropout, name, backend):
    args = [torch.randn(NODES, FEATURES), edges(), edge_dim and torch.randn(EDGES, 2)]

    def gradient(layer, put):
        torch.default_generator.manual_seed(1)
        out, (_, weights) = layer(*map(put, args), return_attention_weights=True)
        weights.retain_grad()
        out.square().sum().backward()
        return weights.grad

    ours, theirs = twins(name, dtype=torch.float32, edge_dim=edge_dim, dropout=dropout)
    actual = gradient(ours.to(backend.device), backend.put)
    if backend.device == "cpu" or not dropout:
        assert_same(actual, gradient(theirs, lambda t: t), 2e-4)
    assert actual.cpu().any()


@each_layer
def test_asking_for_the_weights_changes_no_bit(name):
    layer = twins(name, dtype=torch.float32, edge_dim=2)[0]
    args = torch.randn(NODES, FEATURES), edges(), torch.randn(EDGES, 2)
    assert torch.equal(layer(*args, return_attention_weights=True)[0], layer(*args))


@each_layer
@pytest.mark.parametrize("prepared", [False, True])
def test_an_index_from_inference_mode(prepared, name, backend):
    (ours, theirs), x, index = (
        twins(name, dtype=torch.float32),
        torch.randn(NODES, FEATURES),
        edges(),
    )
    with torch.inference_mode():
        cached = backend.put(index)
        cached = Graph(cached, NODES) if prepared else cached
    actual = outcome(ours.to(backend.device), backend.put(x), cached)
    assert_same(actual, outcome(theirs, x, index), 2e-4)


@each_additive
def test_the_index_may_change_before_backward(name):
    x, index, attributes = features(NODES, FEATURES), edges(), features(EDGES, 2)

    def overwriting(layer):
        def call(x, attributes):
            buffers = index.clone(), attributes.clone()
            out = layer(x, *buffers)
            for buffer in buffers:
                buffer.zero_()
            return out

        return outcome(layer, x, attributes, call=call)

    assert_same(*map(overwriting, twins(name, edge_dim=2)))


@each_layer
def test_a_graph_with_the_reversed_flow_between_two_sets(name):
    ours, theirs = twins(name, flow="target_to_source")
    x, index = (features(4, FEATURES), features(2, FEATURES)), torch.tensor([[0, 1, 1], [1, 0, 1]])
    graph = Graph(index, (2, 4) if name == "TransformerConv" else (4, 2))
    assert_same(outcome(ours, x, graph), outcome(theirs, x, index))


@pytest.mark.parametrize("shape", [(0,), (0, 2)])
def test_no_edges_leave_the_edge_parameters_without_a_gradient(shape):
    x, index, results = features(NODES, FEATURES), edges()[:, :0], []
    for layer in twins("GATConv", edge_dim=2, add_self_loops=False):
        (out := layer(x, index, torch.empty(shape).double())).square().sum().backward()
        results.append([out, *(parameter.grad for parameter in layer.parameters())])
        assert layer.att_edge.grad is None
    assert_same(*results)


X, INDEX = torch.ones(3, FEATURES).double(), torch.tensor([[0, 1], [1, 2]])
BAD_CALLS = {
    "softmax, an id": lambda f: f.softmax(X, torch.tensor([0, 1, 3]), num_nodes=3),
    "softmax, too few ids": lambda f: f.softmax(X, INDEX[0]),
    "softmax, float ids": lambda f: f.softmax(X, X[:, 0]),
    "softmax, a short ptr": lambda f: f.softmax(X, ptr=torch.tensor([0, 2])),
    "scatter, an id": lambda f: f.scatter(X, torch.tensor([0, 1, 3]), dim_size=3),
    "scatter, a negative size": lambda f: f.scatter(X, torch.tensor([0, 1, 2]), dim_size=-1),
}


@pytest.mark.parametrize("call", BAD_CALLS)
def test_a_clause_for_the_functions_error_catches_ours(call):
    with pytest.raises(Exception) as theirs:
        BAD_CALLS[call](torch_geometric.utils)
    with pytest.raises(theirs.type):
        BAD_CALLS[call](pyg)


@each_layer
@pytest.mark.parametrize("args", [(INDEX + 1, X[:2]), (INDEX, X)], ids=["an id", "edge features"])
def test_a_clause_for_the_layers_error_catches_ours(args, name):
    ours, theirs = twins(name, edge_dim=FEATURES)
    with pytest.raises(Exception) as error:
        theirs(X, *args)
    with pytest.raises(error.type):
        ours(X, *args)


def test_results_have_pygs_types_where_autocast_widens_exp():
    """As it does on an NPU and on a GPU."""

    def wide_exp(x):
        with torch.autocast("cpu", enabled=False):
            return x.float().exp()

    x, index = torch.randn(NODES, FEATURES), edges()
    scores, layers = torch.randn(EDGES).bfloat16(), twins("TransformerConv", dtype=torch.float32)
    with torch.library._scoped_library("aten", "IMPL") as library, torch.autocast("cpu"):
        library.impl("exp", wide_exp, "AutocastCPU")
        for softmax in (torch_geometric.utils.softmax, pyg.softmax):
            assert softmax(scores, index[1]).dtype is torch.float32
        assert [layer(x, index).dtype for layer in layers] == [torch.float32] * 2
