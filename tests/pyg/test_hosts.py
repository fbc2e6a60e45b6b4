"""The drop-ins beside PyG, under what host programs do to a layer."""

import copy
import random
import sys

import pytest
import torch
import torch_geometric
from torch_geometric import EdgeIndex
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import to_hetero
from torch_geometric.utils import softmax as pyg_softmax

from ascend_ragged import pyg
from support.compiling import not_on_torch_2_7
from support.hosts import HOSTS, Calling, assert_serves_other_sizes, compiled_whole, in_onnxruntime
from support.processes import run

from .compare import (
    EDGES,
    FEATURES,
    LAYERS,
    NODES,
    TARGETS,
    assert_like_pyg,
    assert_same,
    edges,
    features,
    outcome,
    twins,
)

pytestmark = pytest.mark.filterwarnings("ignore")
each_layer = pytest.mark.parametrize("name", LAYERS)
each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.__name__)


def graph_of(nodes):
    return features(nodes, FEATURES, dtype=torch.float32), torch.randint(nodes, (2, 3 * nodes))


@each_layer
@each_host
def test_a_layer_serves_other_sizes(name, host):
    # PyG's self-loops do not export with sizes left open.
    fixed = host is in_onnxruntime and name != "TransformerConv"
    ours, theirs = twins(name, dtype=torch.float32, **({"add_self_loops": False} if fixed else {}))
    assert_serves_other_sizes(host, Calling(ours), theirs, graph_of)


@each_layer
def test_onnx_export_with_default_options(name):
    (ours, theirs), arguments = twins(name, dtype=torch.float32), graph_of(5)
    (actual,) = in_onnxruntime(Calling(ours), arguments, any_sizes=False)(*arguments)
    assert_same(actual, theirs(*arguments), 1e-4)


@each_host
def test_a_patched_layer_serves_other_sizes(host):
    _, theirs = twins("TransformerConv", dtype=torch.float32)

    def unpatched(*args):
        pyg.unpatch()
        result = theirs(*args)
        pyg.patch()
        return result

    with pyg.patch():
        assert_serves_other_sizes(host, Calling(theirs), unpatched, graph_of)


@each_host
@pytest.mark.parametrize("groups", ["index", "ptr"])
def test_softmax_serves_other_sizes(groups, host):
    def inputs(n):
        given = torch.randint(n, (2 * n,)) if groups == "index" else 2 * torch.arange(n + 1)
        return features(2 * n, 2, dtype=torch.float32), given

    ours, theirs = (lambda x, g, f=f: f(x, **{groups: g}) for f in (pyg.softmax, pyg_softmax))
    assert_serves_other_sizes(host, Calling(ours), theirs, inputs)


@each_layer
@not_on_torch_2_7
def test_the_fallback_compiles_whole(name):
    ours, theirs = twins(name, dtype=torch.float32, aggr="mean")
    assert_serves_other_sizes(compiled_whole, ours, theirs, graph_of)


@each_layer
@not_on_torch_2_7
def test_nodes_chosen_by_data_compile_whole(name):
    def on_the_nodes_in_use(layer):
        def call(x, index):
            nodes, renumbered = index.unique(return_inverse=True)
            return layer(x[nodes], renumbered)

        return call

    ours, theirs = map(on_the_nodes_in_use, twins(name, dtype=torch.float32))
    assert_serves_other_sizes(compiled_whole, ours, theirs, graph_of)


def random_call(name, dice):
    """Options, arguments and keywords."""
    bipartite, edge_dim = dice.random() < 0.4, dice.choice([None, None, 1, 3])
    options = {"heads": dice.choice([1, 3]), "dropout": dice.choice([0, 0.3]), "edge_dim": edge_dim}
    flags = ["beta", "root_weight"] if name == "TransformerConv" else ["add_self_loops", "residual"]
    options |= {flag: dice.random() < 0.6 for flag in ("concat", "bias", *flags)}
    if name != "TransformerConv":
        options["fill_value"] = dice.choice(["mean", "add", "max", 0.5])
    x = features(NODES, FEATURES)
    index = edges(TARGETS if bipartite else NODES)[:, : dice.choice([EDGES, EDGES, 1])]
    shapes = [(edge_dim,), (edge_dim,), (1, edge_dim)]
    attributes = features(index.shape[1], *dice.choice(shapes)) if edge_dim else None
    arguments = ((x, features(TARGETS, FEATURES)) if bipartite else x), index, attributes
    return options, arguments, {"return_attention_weights": dice.choice([None, True, False])}


@each_layer
def test_random_options(name):
    dice = random.Random(0)
    for _ in range(60):
        options, arguments, keywords = random_call(name, dice)
        ours, theirs = twins(name, **options)
        try:
            expected = outcome(theirs, *arguments, **keywords)
        except RuntimeError:  # PyG refuses a few, and then so may we.
            continue
        assert_same(outcome(ours, *arguments, **keywords), expected)


_PYGS_LAYER_FIRST = """
import torch, torch_geometric.nn
from torch_geometric.explain.algorithm.utils import set_masks
from ascend_ragged import pyg
torch_geometric.nn.GATConv(4, 3)
ours, index = pyg.GATConv(4, 3, add_self_loops=False), torch.randint(5, (2, 20))
set_masks(ours, torch.zeros(20), index, apply_sigmoid=False)
print("largest", ours(torch.randn(5, 4), index).abs().max().item())
"""


def test_a_mask_holds_whichever_class_was_built_first():
    assert "largest 0.0" in run(sys.executable, "-c", _PYGS_LAYER_FIRST)


@each_layer
def test_an_explainer_finds_the_same_mask(name):
    arguments, masks = (torch.randn(NODES, FEATURES), edges()), []
    for layer in twins(name, dtype=torch.float32):
        config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
        explainer = Explainer(layer, GNNExplainer(3), "model", config, edge_mask_type="object")
        torch.default_generator.manual_seed(1)
        masks.append(explainer(*arguments, index=2).edge_mask)
    assert_same(*masks, 1e-4)


class Network(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


@each_layer
def test_to_hetero(name):
    kinds = [("a", "to", "b"), ("b", "to", "a")]
    options = {} if name == "TransformerConv" else {"add_self_loops": False}
    ours, theirs = (
        to_hetero(Network(layer), (["a", "b"], kinds)) for layer in twins(name, **options)
    )
    ours.load_state_dict(theirs.state_dict())
    x, index = {"a": features(NODES, FEATURES), "b": features(TARGETS, FEATURES)}, edges(TARGETS)
    assert_like_pyg(
        ours, theirs, x, dict(zip(kinds, (index, index.flip(0)), strict=True)), fused=True
    )


def test_torchscript_shares_the_parameters():
    ours, theirs = twins("TransformerConv")  # TorchScript refuses PyG 2.8's own GATConv.
    scripted, arguments = torch.jit.script(Network(ours)), (features(NODES, FEATURES), edges())
    assert_same(outcome(ours, *arguments, call=scripted), outcome(theirs, *arguments))


@each_layer
def test_prints_as_pygs_does(name):
    assert len(set(map(str, twins(name)))) == 1


@each_layer
def test_meta(name):
    ours, theirs = twins(name, **({} if name == "TransformerConv" else {"add_self_loops": False}))
    arguments = features(NODES, FEATURES).to("meta"), edges().to("meta")
    assert_same(ours.to("meta")(*arguments), theirs.to("meta")(*arguments))


@each_layer
def test_vmap_over_features_and_edges(name):
    options = {} if name == "TransformerConv" else {"add_self_loops": False}
    ours, theirs = twins(name, **options)
    x, index = features(2, NODES, FEATURES), torch.stack([edges(), edges()])
    assert_same(torch.vmap(ours)(x, index), torch.stack([*map(theirs, x, index)]))


@pytest.mark.filterwarnings("error")
def test_per_sample_gradients_with_a_batched_index():
    def loss(softmax):
        return lambda x, index: softmax(x, index, num_nodes=3).square().sum()

    x, index = torch.randn(4, 7, 2).double(), torch.randint(3, (4, 7))
    expected = torch.stack([*map(torch.func.grad(loss(pyg_softmax)), x, index)])
    assert_same(torch.vmap(torch.func.grad(loss(pyg.softmax)))(x, index), expected)
    assert_same(torch.vmap(pyg.softmax)(x, index), torch.stack([*map(pyg_softmax, x, index)]))


def test_dropout_in_place_on_the_softmax():
    def dropped(softmax):
        return Calling(lambda *args: torch.dropout_(softmax(*args), 0.5, True))

    arguments = features(EDGES, 2), edges()[1]
    assert_same(*(outcome(dropped(f), *arguments) for f in (pyg.softmax, pyg_softmax)))


@each_layer
def test_int32_edges_on_the_fallback_route(name):
    (ours, theirs), x, index = twins(name, aggr="mean"), features(NODES, FEATURES), edges()
    assert_same(outcome(ours, x, index.int()), outcome(theirs, x, index))


def hook_every_module(layers, patch):
    def doubled(module, _, out):
        return None if module in layers else 2 * out

    return torch.nn.modules.module.register_module_forward_hook(doubled)


def hook_the_sum(layers, patch):
    for layer in layers:
        layer.aggr_module.register_forward_hook(lambda _, __, out: out.tanh())


def replace_each_projection(layers, patch):
    for module in (module for layer in layers for module in layer.children()):
        if isinstance(module, torch_geometric.nn.Linear):
            module.forward = lambda x, plain=module.forward: plain(x).tanh()


def replace_linear_itself(layers, patch):
    plain = torch_geometric.nn.Linear.forward
    patch.setattr(torch_geometric.nn.Linear, "forward", lambda self, x: plain(self, x).tanh())


def replace_the_softmax(layers, patch):
    patch.setattr(sys.modules[type(layers[1]).__module__], "softmax", lambda x, *_: x.sigmoid())


def replace_a_step_of_pygs_class(layers, patch):
    patch.setattr(type(layers[1]), "update", lambda self, inputs: inputs.tanh())


@each_layer
@pytest.mark.parametrize(
    "change",
    [
        hook_every_module,
        hook_the_sum,
        replace_each_projection,
        replace_linear_itself,
        replace_the_softmax,
        replace_a_step_of_pygs_class,
    ],
    ids=lambda change: change.__name__,
)
def test_what_a_host_changes_takes_effect(name, change, monkeypatch):
    layers = twins(name, edge_dim=2)
    arguments = features(NODES, FEATURES), edges(), features(EDGES, 2)
    before = outcome(copy.deepcopy(layers[1]), *arguments)[0]
    handle = change(layers, monkeypatch)
    try:
        actual, expected = (outcome(layer, *arguments) for layer in layers)
    finally:
        if handle:
            handle.remove()
    assert_same(actual, expected)
    assert not torch.allclose(expected[0], before)


@each_layer
def test_target_features_of_three_dimensions(name):
    options = {"root_weight": False} if name == "TransformerConv" else {}
    x = features(NODES, FEATURES), features(2, TARGETS // 2, FEATURES)
    assert_like_pyg(*twins(name, **options), x, edges(TARGETS), fused=False)


def test_an_edge_index_of_another_size_is_refused_as_by_pyg():
    index = EdgeIndex(edges(), sparse_size=(NODES, NODES + 1))
    for layer in twins("TransformerConv"):
        with pytest.raises(ValueError, match="Encountered tensor with size"):
            layer(features(NODES, FEATURES), index)
