"""`fuse` on layers with a message of their own: they take a Graph, and reduce by its grouping."""

import copy
import pickle

import pytest
import torch
from torch_geometric import nn

import npu_model
from ascend_ragged import Graph, aggregate, pyg

from .compare import EDGES, NODES, Calls, assert_same, edges, features, outcome, randomised

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.one_core_count]


class Differences(nn.MessagePassing):
    def forward(self, x, edges):
        return self.propagate(edges, x=x)

    def message(self, x_i, x_j):
        return (x_j - x_i + 0.1).sin()


class Rewiring(Differences):
    def forward(self, x, edges):
        edges[1, :5] = 0
        return self.propagate(edges, x=x)


class Doubled(nn.GCNConv):
    def forward(self, x, edge_index):
        return 2 * super().forward(x, edge_index)


class WithOurOperators(nn.MessagePassing):
    def forward(self, x, graph):
        return aggregate(x, graph) / graph.num_edges


def pna(**options):
    scalers = ["identity", "amplification", "attenuation"]
    return nn.PNAConv(4, 4, ["mean", "min", "max", "std"], scalers, torch.ones(5), **options)


# A layer, the operator of ours that it must call, and whether it takes edge features.
LAYERS = {
    "PNAConv": (pna, "_grouped_reduce", False),
    "PNAConv with towers": (lambda: pna(towers=2, edge_dim=4), "_grouped_reduce", True),
    "GINEConv": (lambda: nn.GINEConv(nn.Linear(4, 4)), "_grouped_reduce", True),
    "GENConv": (lambda: nn.GENConv(4, 4, norm=None, learn_t=True), "_grouped_reduce", True),
    "EdgeConv": (lambda: nn.EdgeConv(nn.Linear(8, 4)), "_grouped_reduce", False),
    "reversed": (lambda: Differences("max", flow="target_to_source"), "_grouped_reduce", False),
    "changing its edges": (lambda: Rewiring("mean"), None, False),
    "adding loops": (lambda: nn.FeaStConv(4, 4), None, False),
    "a median": (lambda: nn.SAGEConv(4, 4, aggr="median"), None, False),
    "a subclass": (lambda: Doubled(4, 4), "_aggregate", False),
}


@pytest.mark.parametrize("name", LAYERS)
def test_takes_a_graph(name):
    make, operator, has_features = LAYERS[name]
    theirs, index, calls = randomised(make().double()), edges(), Calls()
    ours = pickle.loads(pickle.dumps(pyg.fuse(copy.deepcopy(theirs))))
    x, others = features(NODES, 4), [features(EDGES, 4)] * has_features
    graph = Graph(index, NODES)
    actual = outcome(ours, x, graph, *others, watch=calls)
    with pyg.patch():  # It has the true gradient for ties.
        assert_same(actual, outcome(theirs, x, index.clone(), *others))
    assert calls.ours - {"_order_edges"} == ({operator} if operator else set())
    assert torch.equal(graph.edge_index, index)
    with torch.inference_mode():
        assert_same(ours(x, graph, *others), actual[0])


def test_a_layer_written_for_a_graph_still_gets_it():
    x, graph = features(NODES, 4), Graph(edges(), NODES)
    assert_same(pyg.fuse(WithOurOperators())(x, graph), aggregate(x, graph) / EDGES)


def test_compiles_whole_with_a_graph(fresh_compiler):
    theirs, x, index = pna().double(), features(NODES, 4), edges()
    ours = torch.compile(pyg.fuse(copy.deepcopy(theirs)), backend="aot_eager", fullgraph=True)
    assert_same(outcome(ours, x, Graph(index, NODES)), outcome(theirs, x, index))


def test_the_report_gives_each_route_and_reason():
    layers = (
        nn.GCNConv(4, 4),
        nn.GATConv(4, 4),
        nn.GATConv(4, 4, aggr="max"),
        pna(),
        nn.SAGEConv(4, 4, "lstm"),
    )
    model = pyg.fuse(torch.nn.ModuleList(layers)).append(nn.GINConv(nn.Linear(4, 4)))
    assert str(pyg.report(model)).splitlines() == [
        "Name  Layer     Route                           Reason",
        "0     GCNConv   aggregate",
        "1     GATConv   attention",
        "2     GATConv   PyG                             its aggregation is max",
        "3     PNAConv   PyG's messages, our reductions  it has a message of its own",
        "4     SAGEConv  PyG                             its aggregation, lstm, needs every "
        "message",
        "5     GINConv   PyG                             it is not fused",
    ]


@pytest.mark.backends("model")
def test_pna_groups_nothing_on_a_device(backend):
    theirs, x, index = pna(), torch.randn(NODES, 4), edges()
    ours, graph = pyg.fuse(copy.deepcopy(theirs)).to("npu"), Graph(backend.put(index), NODES)
    with npu_model.record() as record, pyg.patch():
        actual = outcome(ours, backend.put(x), graph)
    assert not any("survey" in launch.name for launch in record.kernels)
    assert_same(actual, outcome(theirs, x, index), 2e-4)
