"""`fuse` on the layers that run on `aggregate`, beside PyG's own."""

import copy
import io
import pickle

import pytest
import torch
from torch_geometric import EdgeIndex, nn
from torch_geometric.data import Batch, Data
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.utils import to_torch_csr_tensor

import npu_model
from ascend_ragged import Graph, pyg
from ascend_ragged.pyg.table import KINDS
from support.hosts import HOSTS, Calling, assert_serves_other_sizes, in_onnxruntime

from .compare import EDGES, FEATURES, NODES, TARGETS, Calls, assert_same, edges, features, outcome
from .linear_layers import CASES, node_features, weights

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.one_core_count]
each_case = pytest.mark.parametrize("name", CASES)
each_popular = pytest.mark.parametrize("name", ["GCNConv", "SAGEConv"])


def assert_like_pyg(layers, arguments, index, graph=None, fused=True, **keywords):
    """`arguments` makes the call's from its edges."""
    calls = Calls()
    actual = outcome(
        layers[0], *arguments(index if graph is None else graph), watch=calls, **keywords
    )
    assert_same(actual, outcome(layers[1], *arguments(index), **keywords))
    assert ("_aggregate" in calls.ours) == fused
    return calls


def test_the_table_has_every_layer_of_the_kind():
    needing_no_edges = {nn.GravNetConv, nn.LabelPropagation}  # PyG's own tests run these.
    assert {type(case.make()) for case in CASES.values()} == set(KINDS) - needing_no_edges


@each_case
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("prepared", [False, True])
def test_results_and_gradients(prepared, flow, name):
    case, x, index = CASES[name], node_features(), edges()
    index[:, 5] = 2  # A second loop at that node.
    for given in [(), (weights(),)][: 1 + case.weighted]:
        layers = case.twins()
        for layer in layers:
            layer.flow = flow
        graph = Graph(index, NODES) if prepared else None
        assert_like_pyg(layers, lambda e, given=given: case.arguments(x, e, *given), index, graph)


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].takes_pairs])
@pytest.mark.parametrize("prepared", [False, True])
def test_two_node_sets(prepared, name):
    case, index, x = CASES[name], edges(TARGETS), (node_features(), features(TARGETS, FEATURES))
    graph = Graph(index, (NODES, TARGETS)) if prepared else None
    assert_like_pyg(case.twins(), lambda e: case.arguments(x, e), index, graph)


def test_two_node_sets_with_the_other_flow_take_pygs_route():
    x, index = (node_features(), features(TARGETS, FEATURES)), edges(TARGETS)
    layers, graph = (
        CASES["SimpleConv"].twins(flow="target_to_source"),
        Graph(index, (NODES, TARGETS)),
    )
    assert_like_pyg(layers, lambda e: (x, e), index, graph, fused=False)


@pytest.mark.parametrize("size", [None, (NODES, TARGETS), (None, TARGETS)], ids=str)
def test_sources_alone(size):
    x = node_features(), None
    assert_like_pyg(CASES["SAGEConv"].twins(), lambda e: (x, e), edges(TARGETS), size=size)


@pytest.mark.parametrize("name", ["GCNConv", "GraphConv", "SAGEConv, a list"])
def test_a_batch_of_signals_on_one_graph(name):
    x, given = features(2, NODES, FEATURES), [weights()] * CASES[name].weighted
    assert_like_pyg(CASES[name].twins(), lambda e: (x, e, *given), edges())


@pytest.mark.parametrize("name", ["GCNConv", "APPNP", "GCN2Conv", "SGConv"])
def test_cached_layers_keep_their_first_edges_until_reset(name):
    case, x = CASES[name], node_features()
    layers = case.twins(cached=True)
    assert_like_pyg(layers, lambda e: case.arguments(x, e), index := edges(), Graph(index, NODES))
    calls = assert_like_pyg(layers, lambda e: case.arguments(x, e), edges(), fused=name != "SGConv")
    assert "_order_edges" not in calls.ours
    layers[0].reset_parameters()
    layers[1].reset_parameters()
    layers[0].load_state_dict(layers[1].state_dict())
    assert_like_pyg(layers, lambda e: case.arguments(x, e), edges())


@each_popular
@pytest.mark.parametrize(
    ("convert", "fused"),
    [
        (lambda index: index[:, :0], True),
        (lambda index: EdgeIndex(index, sparse_size=(NODES, NODES)).sort_by("col")[0], True),
        (lambda index: to_torch_csr_tensor(index, size=NODES).double(), False),
    ],
    ids=["no edges", "EdgeIndex", "CSR"],
)
def test_adjacency_forms(convert, fused, name):
    x = node_features()
    assert_like_pyg(CASES[name].twins(), lambda e: (x, e), convert(edges()), fused=fused)


@each_popular
def test_autocast_gives_pygs_types(name):
    arguments = node_features(torch.float32), edges()
    ours, theirs = (
        outcome(layer, *arguments, watch=torch.autocast("cpu"))
        for layer in CASES[name].twins(torch.float32)
    )
    assert_same(ours, theirs, 2**-5)


@each_popular
@pytest.mark.parametrize("step", ["propagate", "message", "aggregate"])
def test_a_hook_sees_what_it_sees_in_pyg(step, name):
    layers, x, index, seen = CASES[name].twins(), node_features(), edges(), []
    handles = [
        getattr(layer, f"register_{step}_forward_hook")(lambda _, __, out: seen.append(out))
        for layer in layers
    ]
    assert_like_pyg(layers, lambda e: (x, e), index, Graph(index, NODES), fused=False)
    assert_same(*seen)
    assert pyg.report(layers[0])[0].reason == f"it has a hook on {step}"
    handles[0].remove()
    assert_like_pyg(layers, lambda e: (x, e), index)


@each_popular
def test_an_explainers_mask_takes_effect(name):
    layers, x, index, mask = CASES[name].twins(), node_features(), edges(), torch.randn(EDGES)
    for layer in layers:
        set_masks(layer, mask, index)
    assert_like_pyg(layers, lambda e: (x, e), index, Graph(index, NODES), fused=False)
    for layer in layers:
        clear_masks(layer)
    assert_like_pyg(layers, lambda e: (x, e), index)
    assert_like_pyg((pyg.fuse(copy.deepcopy(layers[1])), layers[1]), lambda e: (x, e), index)


@each_popular
@pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.__name__)
def test_a_layer_serves_other_sizes(host, name):
    def inputs(nodes):
        return features(nodes, FEATURES, dtype=torch.float32), torch.randint(nodes, (2, 3 * nodes))

    # PyG's self-loops do not export with sizes left open.
    fixed = {"add_self_loops": False} if host is in_onnxruntime and name == "GCNConv" else {}
    ours, theirs = CASES[name].twins(torch.float32, **fixed)
    assert_serves_other_sizes(host, Calling(ours), theirs, inputs)


def saved_and_loaded(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


MODELS = [nn.GCN, nn.GraphSAGE, nn.GIN]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.__name__)
@pytest.mark.parametrize(
    "change",
    [
        copy.deepcopy,
        saved_and_loaded,
        lambda m: torch.compile(m, backend="aot_eager", fullgraph=True),
    ],
    ids=["deepcopy", "saved", "compiled"],
)
def test_ready_made_models(change, model, fresh_compiler):
    theirs, x, index = model(FEATURES, 4, 2, 3).double(), node_features(), edges()
    ours = pyg.fuse(copy.deepcopy(theirs))
    assert (str(ours), list(ours.state_dict())) == (str(theirs), list(theirs.state_dict()))
    assert {row.route for row in pyg.report(ours)} == {"aggregate"}
    assert_same(outcome(change(ours), x, Graph(index, NODES)), outcome(theirs, x, index))


def test_torchscript_and_unfuse_give_pygs_layers():
    theirs, x, index = nn.GraphSAGE(FEATURES, 4, 2).double(), node_features(), edges()
    ours = pyg.fuse(copy.deepcopy(theirs))
    assert_same(torch.jit.script(copy.deepcopy(ours))(x, index), theirs(x, index))
    plain = pickle.loads(pickle.dumps(pyg.unfuse(ours)))
    assert [type(layer) for layer in plain.convs] == [nn.SAGEConv] * 2
    assert_like_pyg((plain, theirs), lambda e: (x, e), index, fused=False)
    assert type(pyg.unfuse(pyg.GATConv(2, 2))) is nn.GATConv


@pytest.mark.parametrize("fused_first", [False, True])
def test_to_hetero(fused_first):
    kinds, plain = [("a", "to", "b"), ("b", "to", "a")], nn.GraphSAGE(FEATURES, 4, 2).double()
    theirs = nn.to_hetero(plain, (["a", "b"], kinds))
    ours = (
        nn.to_hetero(pyg.fuse(plain), (["a", "b"], kinds))
        if fused_first
        else pyg.fuse(copy.deepcopy(theirs))
    )
    ours.load_state_dict(theirs.state_dict())
    x, index = {"a": node_features(), "b": features(TARGETS, FEATURES)}, edges(TARGETS)
    indices = dict(zip(kinds, (index, index.flip(0)), strict=True))
    graphs = {
        kind: Graph(each, (len(x[kind[0]]), len(x[kind[2]]))) for kind, each in indices.items()
    }
    assert_like_pyg((ours, theirs), lambda e: (x, e), indices, graphs)


@each_popular
def test_bad_edges_get_an_error_that_pygs_clause_catches(name):
    (ours, theirs), x, index = CASES[name].twins(), node_features(), edges()
    with pytest.raises(Exception) as error:
        theirs(x, index + 3)
    with pytest.raises(error.type):
        ours(x, index + 3)
    with pytest.raises(ValueError, match=f"graph has 12 sources, expected {NODES}"):
        ours(x, Graph(index, 12))
    batch = Batch.from_data_list([Data(x=x, edge_index=Graph(index, NODES))] * 2)
    with pytest.raises(TypeError, match=r"pass Graph\(data.edge_index"):
        ours(batch.x, batch.edge_index)


@pytest.mark.parametrize("name", sorted(set(CASES) - {"GatedGraphConv"}))  # The model has no GRU.
@pytest.mark.backends("model")
def test_on_a_device(name, backend):
    case, x, index = CASES[name], torch.randn(NODES, FEATURES), edges()
    ours, theirs = (layer.eval() for layer in case.twins(torch.float32))
    given = [weights(torch.float32).detach()] * case.weighted
    placed = case.arguments(
        backend.put(x), Graph(backend.put(index), NODES), *map(backend.put, given)
    )
    expected = (
        outcome(theirs, *case.arguments(x.requires_grad_(), index, *given))
        if [*ours.parameters()]
        else None
    )
    if expected is None:
        assert_same(ours.to("npu")(*placed), theirs(*case.arguments(x, index, *given)), 2e-4)
    else:
        actual = outcome(ours.to("npu"), *placed)
        assert_same([actual[0], actual[-1]], [expected[0], expected[-1]], 2e-4)


@pytest.mark.parametrize(
    ("model", "options"),
    [*((model, {}) for model in MODELS), (nn.GraphSAGE, {"aggr": "max"})],
    ids=str,
)
@pytest.mark.backends("model")
def test_a_training_step_on_a_device_is_lean(model, options, backend):
    fused, graph = (
        pyg.fuse(model(FEATURES, 4, 2, **options)).to("npu"),
        Graph(backend.put(edges()), NODES),
    )
    x = backend.put(torch.randn(NODES, FEATURES))
    with npu_model.record() as record:
        fused(x, graph).sum().backward()
    assert record.host_syncs == 0
    assert record.launches <= 14
    names = [*(launch.name for launch in record.kernels), *record.aten_ops]
    assert not [
        name
        for name in names
        if any(word in name for word in ("survey", "index", "gather.", "scatter"))
    ]
