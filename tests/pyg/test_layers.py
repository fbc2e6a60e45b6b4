import copy
import pickle

import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.utils import to_torch_coo_tensor, to_torch_csr_tensor

import npu_model
from ascend_ragged import Graph, pyg

from .compare import (
    EDGES,
    FEATURES,
    LAYERS,
    NODES,
    TARGETS,
    Calls,
    assert_like_pyg,
    assert_same,
    edges,
    features,
    outcome,
    twins,
)

each_layer = pytest.mark.parametrize("name", LAYERS)

SHARED_OPTIONS = [{}, {"heads": 1}, {"concat": False}, {"bias": False}, {"dropout": 0.4}]
OPTIONS = [
    *((name, options) for name in LAYERS for options in SHARED_OPTIONS),
    ("GATConv", {"add_self_loops": False}),
    ("GATConv", {"negative_slope": 0.0}),
    ("GATConv", {"negative_slope": -0.5}),
    ("GATConv", {"residual": True}),
    ("GATConv", {"residual": True, "concat": False}),
    ("GATv2Conv", {"add_self_loops": False}),
    ("GATv2Conv", {"negative_slope": -0.5}),
    ("GATv2Conv", {"residual": True}),
    ("GATv2Conv", {"share_weights": True, "dropout": 0.4}),
    ("TransformerConv", {"beta": True}),
    ("TransformerConv", {"beta": True, "concat": False}),
    ("TransformerConv", {"root_weight": False}),
]


@pytest.mark.parametrize("form", ["one set", "pair", "pair of widths", "one set, two weights"])
@pytest.mark.parametrize(("name", "options"), OPTIONS, ids=str)
def test_constructor_options_are_fused(name, options, form):
    x = features(NODES, FEATURES)
    widths, x, index = {
        "one set": (FEATURES, x, edges()),
        "pair": (FEATURES, (x, features(TARGETS, FEATURES)), edges(TARGETS)),
        "pair of widths": ((FEATURES, 2), (x, features(TARGETS, 2)), edges(TARGETS)),
        "one set, two weights": ((FEATURES, FEATURES), x, edges()),
    }[form]
    if "share_weights" in options and form == "pair of widths":
        widths, x = FEATURES, (x[0], x[0][:TARGETS])
    layers = twins(name, widths, **options)
    assert_like_pyg(*layers, x, index, return_attention_weights=True, fused=True)


@each_layer
@pytest.mark.parametrize("wanted", [None, False, True])
def test_returned_weights_in_evaluation(name, wanted):
    layers = (layer.eval() for layer in twins(name, dropout=0.5))
    x = features(NODES, FEATURES)
    assert_like_pyg(*layers, x, edges(), return_attention_weights=wanted, fused=True)


@pytest.mark.parametrize("shape", [(EDGES,), (EDGES, 2)])
@pytest.mark.parametrize("fill_value", ["mean", "max", 0.5, torch.tensor([0.25])], ids=str)
@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv"])
def test_gat_edge_features_are_fused(name, fill_value, shape):
    layers = twins(name, edge_dim=len(shape), fill_value=fill_value)
    assert_like_pyg(*layers, features(NODES, FEATURES), edges(), features(*shape), fused=True)


@pytest.mark.parametrize(("edge_dim", "given"), [(None, True), (2, False)])
def test_gat_ignores_edge_features_that_lack_their_other_half(edge_dim, given):
    arguments = (features(NODES, FEATURES), edges(), features(EDGES, 2) if given else None)
    assert_like_pyg(*twins("GATConv", edge_dim=edge_dim), *arguments, fused=True)


def test_transformer_edge_features_are_fused():
    arguments = (features(NODES, FEATURES), edges(), features(EDGES, 2))
    assert_like_pyg(*twins("TransformerConv", edge_dim=2), *arguments, fused=True)


@pytest.mark.parametrize("has_targets", [True, False])
def test_gat_size(has_targets):
    x = (features(NODES, FEATURES), features(TARGETS, FEATURES) if has_targets else None)
    assert_like_pyg(*twins("GATConv"), x, edges(TARGETS), size=(NODES, TARGETS), fused=has_targets)


@pytest.mark.parametrize("change", ["wide", "hooked", "reparametrised"])
def test_gat_with_a_projection_that_cannot_be_folded(change):
    width = 20 if change == "wide" else FEATURES
    layers = twins("GATConv", width)
    for layer in layers:
        if change == "hooked":
            layer.lin.register_forward_hook(lambda _, __, out: out.tanh())
        if change == "reparametrised":
            torch.nn.utils.parametrize.register_parametrization(
                layer.lin, "weight", torch.nn.Tanh()
            )
    assert_like_pyg(*layers, features(NODES, width), edges(), fused=True)


@each_layer
@pytest.mark.parametrize("widths", [-1, (-1, -1)], ids=str)
def test_lazy_sizes(name, widths):
    ours = getattr(pyg, name)(widths, 4, heads=3).double()
    arguments = (features(NODES, FEATURES), edges())
    first = outcome(ours, *arguments)
    _, theirs = twins(name, FEATURES if widths == -1 else (FEATURES, FEATURES))
    theirs.load_state_dict(ours.state_dict())
    assert_same(first, outcome(theirs, *arguments))
    assert_like_pyg(ours, theirs, *arguments, fused=True)


ADJACENCIES = {
    "no edges": (lambda index: index[:, :0], True),
    "EdgeIndex": (lambda index: EdgeIndex(index, sparse_size=(NODES, NODES)), True),
    "sorted EdgeIndex": (
        lambda index: EdgeIndex(index, sparse_size=(NODES, NODES)).sort_by("col")[0],
        True,
    ),
    "COO": (lambda index: to_torch_coo_tensor(index, size=NODES), False),
    "CSR": (lambda index: to_torch_csr_tensor(index, size=NODES), False),
}


@pytest.mark.parametrize(
    ("name", "options"),
    [("GATConv", {"add_self_loops": False}), *((name, {}) for name in LAYERS)],
    ids=str,
)
@pytest.mark.parametrize("adjacency", ADJACENCIES)
def test_adjacency_forms(adjacency, name, options):
    convert, fused = ADJACENCIES[adjacency]
    x = features(NODES, FEATURES)
    assert_like_pyg(*twins(name, **options), x, convert(edges()), fused=fused)


@each_layer
def test_int32_edges(name):
    (ours, theirs), x, index = twins(name), features(NODES, FEATURES), edges()
    # PyG gets int64: its gradient goes through torch.gather, which misreads expanded int32 ids.
    assert_same(outcome(ours, x, index.int()), outcome(theirs, x, index))


@each_layer
@pytest.mark.parametrize("options", [{"aggr": "max"}, {"flow": "target_to_source"}], ids=str)
def test_other_message_passing_falls_back(name, options):
    assert_like_pyg(*twins(name, **options), features(NODES, FEATURES), edges(), fused=False)


@each_layer
@pytest.mark.parametrize("kind", ["hook", "pre_hook"])
@pytest.mark.parametrize("step", ["propagate", "message", "aggregate", "edge_update"])
def test_falls_back_while_a_step_is_hooked(name, step, kind):
    layers, seen = twins(name), []
    register = f"register_{step}_forward_{kind}"
    handles = [getattr(layer, register)(lambda by, *_: seen.append(by)) for layer in layers]
    arguments = (features(NODES, FEATURES), edges())
    assert_like_pyg(*layers, *arguments, fused=False)
    assert seen == ([] if (name, step) == ("TransformerConv", "edge_update") else list(layers))
    handles[0].remove()
    assert_like_pyg(*layers, *arguments, fused=True)


@each_layer
def test_falls_back_while_explained(name):
    layers, arguments = twins(name), (features(NODES, FEATURES), edges())
    mask = torch.randn(EDGES).double()
    for layer in layers:
        set_masks(layer, mask, arguments[1])
    assert_like_pyg(*layers, *arguments, fused=False)
    for layer in layers:
        clear_masks(layer)
    assert_like_pyg(*layers, *arguments, fused=True)


class DoubledUpdate(pyg.GATConv):
    def update(self, inputs):
        return 2 * inputs


class DoubledPropagate(pyg.GATConv):
    def propagate(self, edge_index, size=None, **kwargs):
        return 2 * super().propagate(edge_index, size=size, **kwargs)


@pytest.mark.parametrize("subclass", [DoubledUpdate, DoubledPropagate])
def test_a_subclass_keeps_its_own_steps(subclass):
    _, theirs = twins("GATConv", bias=False)
    ours = subclass(FEATURES, 4, heads=3, bias=False).double()
    ours.load_state_dict(theirs.state_dict())
    arguments = (features(NODES, FEATURES), edges())
    assert_same(ours(*arguments), 2 * theirs(*arguments))


@each_layer
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_stay_fused(name, duplicate):
    ours, theirs = twins(name)
    assert isinstance(ours, type(theirs))
    assert_like_pyg(duplicate(ours), theirs, features(NODES, FEATURES), edges(), fused=True)


@each_layer
def test_no_tensor_has_features_for_each_edge(name):
    count, largest = 500, []
    for layer in twins(name):
        with Calls() as calls:
            outcome(layer, features(NODES, FEATURES), torch.randint(NODES, (2, count)))
        largest.append(calls.largest)
    assert largest[0] <= (count + NODES) * 3 < largest[1]


@each_layer
@pytest.mark.parametrize("options", [{}, {"edge_dim": 2, "dropout": 0.3}, {"aggr": "max"}], ids=str)
def test_a_graph_in_place_of_the_index(name, options):
    (ours, theirs), index = twins(name, **options), edges(TARGETS)
    x = features(NODES, FEATURES), features(TARGETS, FEATURES)
    attributes = features(EDGES, 2) if "edge_dim" in options else None
    actual, expected = (
        outcome(layer, x, given, attributes, return_attention_weights=True)
        for layer, given in ((ours, Graph(index, (NODES, TARGETS))), (theirs, index))
    )
    assert_same(actual, expected)
    with pytest.raises(ValueError, match=f"graph has {NODES} targets, expected {TARGETS}"):
        ours(x, Graph(index, NODES), attributes)


@each_layer
@pytest.mark.backends("model")
@pytest.mark.one_core_count
def test_a_step_needs_no_sync(name, backend):
    layer = twins(name, dtype=torch.float32, dropout=0.3)[0].to("npu")
    x, index = backend.put(torch.randn(NODES, FEATURES)), backend.put(edges())
    with npu_model.record() as record:
        layer(x, index).sum().backward()
    assert record.launches > 0
    assert record.host_syncs == 0


def test_fuse_converts_in_place_and_keeps_the_parameters():
    layers = [twins(name, heads=1)[1] for name in LAYERS]
    subclass = type("Subclass", (type(layers[0]),), {})(FEATURES, 4)
    model = torch.nn.ModuleList([torch.nn.ModuleList(layers), subclass])
    before, parameters = copy.deepcopy(layers), list(model.parameters())
    assert pyg.fuse(model) is model
    assert list(map(id, model.parameters())) == list(map(id, parameters))
    assert type(subclass).__name__ == "Subclass"
    for name, ours, theirs in zip(LAYERS, layers, before, strict=True):
        assert type(ours) is getattr(pyg, name)
        assert_like_pyg(ours, theirs, features(NODES, FEATURES), edges(), fused=True)
