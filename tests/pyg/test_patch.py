import importlib
import re
import sys
from pathlib import Path

import pytest
import torch
import torch_geometric
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn
from torch_geometric.nn.models.attentive_fp import GATEConv
from torch_geometric.nn.models.lpformer import LPAttLayer
from torch_geometric.nn.pool.select import SelectTopK
from torch_geometric.utils import softmax as original

from ascend_ragged import pyg

from .compare import EDGES, NODES, Calls, assert_same, edges, features, outcome, randomised

ORIGINAL_MODULE = original.__module__


@pytest.fixture(autouse=True)
def _unpatched_afterwards():
    yield
    pyg.unpatch()


@pytest.fixture
def third_party(tmp_path, monkeypatch):
    """Imports a new module that takes `softmax` by name from `source`."""
    names = []

    def load(source="torch_geometric.utils"):
        names.append(f"third_party_{len(names)}")
        (tmp_path / f"{names[-1]}.py").write_text(f"from {source} import softmax\n")
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module(names[-1])

    yield load
    for name in names:
        del sys.modules[name]


def is_ours(function):
    return function.__code__ is pyg.softmax.__code__


def holders(function):
    modules = list(sys.modules.items())
    return {n for n, m in modules if getattr(m, "__dict__", {}).get("softmax") is function}


def test_swaps_every_holder_and_restores_it():
    theirs, ours = holders(original), holders(pyg.softmax)
    assert {"torch_geometric.utils", ORIGINAL_MODULE} < theirs
    pyg.patch()
    pyg.patch()
    assert holders(original) == set()
    assert holders(torch_geometric.utils.softmax) == theirs
    for _ in range(2):
        pyg.unpatch()
        assert (holders(original), holders(pyg.softmax)) == (theirs, ours)


def test_reaches_other_projects_imported_before_and_after(third_party):
    before, our_user = third_party(), third_party("ascend_ragged.pyg")
    with pyg.patch():
        after, our_later_user = third_party(), third_party("ascend_ragged.pyg")
        assert is_ours(before.softmax) and is_ours(after.softmax)
    assert before.softmax is after.softmax is original
    assert our_user.softmax is our_later_user.softmax is pyg.softmax


def test_only_the_outermost_block_undoes_it():
    with pyg.patch():
        with pyg.patch():
            assert is_ours(torch_geometric.utils.softmax)
        assert is_ours(torch_geometric.utils.softmax)
    assert torch_geometric.utils.softmax is original


def test_an_error_in_the_block_undoes_it():
    with pytest.raises(KeyError), pyg.patch():
        raise KeyError
    assert torch_geometric.utils.softmax is original


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_made_in_the_block_is_recomputed_after_it(reentrant):
    layer, x, index = nn.GCNConv(4, 3).double(), features(NODES, 4), edges()
    (expected,) = torch.autograd.grad(layer(x, index).square().sum(), x)
    with pyg.patch():
        out = checkpoint(layer, x, index, use_reentrant=reentrant)
    out.square().sum().backward()
    assert_same(x.grad, expected)
    assert torch_geometric.utils.softmax is original


def _users():
    """Each of PyG's modules that calls softmax, with layers from it and their arguments."""
    x, index, attributes = features(NODES, 4), edges(), features(EDGES, 2)
    graph, kinds = (x, index), torch.randint(2, (EDGES,))
    batch = torch.arange(NODES) // 3
    metadata = (["a"], [("a", "to", "a")])
    hetero = ({"a": x}, {("a", "to", "a"): index})
    return {
        "aggr.attention": lambda: [(nn.AttentionalAggregation(nn.Linear(4, 1)), x, batch)],
        "aggr.basic": lambda: [
            (nn.SoftmaxAggregation(learn=True), x, batch),
            (nn.SoftmaxAggregation(semi_grad=True), x, batch),
            (nn.SoftmaxAggregation(), x, None, torch.tensor([0, 4, NODES])),
            (nn.GENConv(4, 4), *graph),
        ],
        "aggr.set2set": lambda: [(nn.Set2Set(4, 2), x, batch)],
        "conv.agnn_conv": lambda: [(nn.AGNNConv(), *graph)],
        "conv.gat_conv": lambda: [(nn.GATConv(4, 3, heads=2), *graph)],
        "conv.gatv2_conv": lambda: [(nn.GATv2Conv(4, 3, heads=2), *graph)],
        "conv.general_conv": lambda: [(nn.GeneralConv(4, 3, heads=2, attention=True), *graph)],
        "conv.han_conv": lambda: [(nn.HANConv(4, 6, metadata, heads=2), *hetero)],
        "conv.heat_conv": lambda: [
            (nn.HEATConv(4, 3, 3, 2, 2, 2, 2, heads=2), *graph, batch, kinds, attributes)
        ],
        "conv.hgt_conv": lambda: [(nn.HGTConv(4, 6, metadata, heads=2), *hetero)],
        "conv.hypergraph_conv": lambda: [
            (nn.HypergraphConv(4, 3, True, mode, 2), *graph, None, features(NODES, 4))
            for mode in ("node", "edge")
        ],
        "conv.point_transformer_conv": lambda: [
            (nn.PointTransformerConv(4, 3), x, features(NODES, 3), index)
        ],
        "conv.rgat_conv": lambda: [
            (nn.RGATConv(4, 3, 2, attention_mechanism=f"{scope}-relation"), *graph, kinds)
            for scope in ("within", "across")
        ],
        "conv.supergat_conv": lambda: [(nn.SuperGATConv(4, 3, heads=2).eval(), *graph)],
        "conv.transformer_conv": lambda: [(nn.TransformerConv(4, 3, heads=2), *graph)],
        "models.attentive_fp": lambda: [(GATEConv(4, 4, 2), *graph, attributes)],
        "models.lpformer": lambda: [
            (LPAttLayer(4, 3, None, 1, 0.0), index, features(NODES, 8), x, features(EDGES, 4))
        ],
        "pool.asap": lambda: [(nn.ASAPooling(4), features(NODES, 4, dtype=torch.float32), index)],
        "pool.edge_pool": lambda: [(nn.EdgePooling(4), *graph, batch * 0)],
        "pool.select.topk": lambda: [
            (SelectTopK(4, min_score=0.1), x, batch),
            (nn.TopKPooling(4, min_score=0.1), *graph),
            (nn.SAGPooling(4, min_score=0.1), *graph),
        ],
    }


def test_the_table_has_every_module_that_calls_softmax():
    root = Path(torch_geometric.__file__).parent
    callers = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for path in root.rglob("*.py")
        if re.search(r"(?<![\w.])softmax\(", path.read_text(encoding="utf-8"))
    }
    assert callers - {ORIGINAL_MODULE} == {f"torch_geometric.nn.{name}" for name in _users()}


@pytest.mark.parametrize("name", _users())
def test_layers_built_earlier_call_our_op_and_agree(name):
    for layer, *args in _users()[name]():
        single = name == "pool.asap"  # It makes float32 edge weights of its own.
        randomised(layer if single else layer.double())

        def call(*args, layer=layer):
            result = layer(*args)
            return vars(result) if isinstance(layer, SelectTopK) else result

        before, patched = Calls(), Calls()
        expected = outcome(layer, *args, call=call, watch=before)
        with pyg.patch():
            actual = outcome(layer, *args, call=call, watch=patched)
        assert_same(actual, expected, 2e-5 if single else 1e-9)
        assert not before.ours
        assert patched.ours & {"graph_softmax", "segment_softmax"}
