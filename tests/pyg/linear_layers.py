"""The table of PyG layers whose message is `x_j` or a weight times it, and how to call each."""

import copy
from dataclasses import dataclass, field

import torch
from torch_geometric import nn
from torch_geometric.nn.models.linkx import SparseLinear

from ascend_ragged import pyg

from .compare import EDGES, FEATURES, NODES, features, randomised

F = FEATURES


@dataclass
class Case:
    make: object
    weighted: bool = True
    takes_pairs: bool = False
    arguments: object = field(default=lambda x, edges, *weight: (x, edges, *weight))

    def twins(self, dtype=torch.float64, **options):
        theirs = randomised(self.make(**options).to(dtype))
        return pyg.fuse(copy.deepcopy(theirs)), theirs


def of(layer, *args, **fixed):
    return lambda **options: layer(*args, **fixed | options)


def weights(dtype=torch.float64):
    return (torch.rand(EDGES, dtype=dtype) + 0.5).requires_grad_()


CASES = {
    "APPNP": Case(of(nn.APPNP, 2, 0.1)),
    "APPNP, dropout": Case(of(nn.APPNP, 2, 0.1, dropout=0.3)),
    "ARMAConv": Case(of(nn.ARMAConv, F, 3, num_stacks=2, num_layers=2)),
    "ChebConv": Case(of(nn.ChebConv, F, 3, K=3)),
    "ClusterGCNConv": Case(of(nn.ClusterGCNConv, F, 3, diag_lambda=0.5), weighted=False),
    "GatedGraphConv": Case(of(nn.GatedGraphConv, 6, 2)),
    "GCN2Conv": Case(of(nn.GCN2Conv, F, 0.1), arguments=lambda x, *rest: (x, x.cos(), *rest)),
    "GCNConv": Case(of(nn.GCNConv, F, 3)),
    "GCNConv, improved": Case(of(nn.GCNConv, F, 3, improved=True)),
    "GCNConv, no loops": Case(of(nn.GCNConv, F, 3, add_self_loops=False)),
    "GCNConv, raw": Case(of(nn.GCNConv, F, 3, normalize=False)),
    "GCNConv, mean": Case(of(nn.GCNConv, F, 3, aggr="mean")),
    "GINConv": Case(lambda **o: nn.GINConv(nn.Linear(F, 3), train_eps=True, **o), False, True),
    "GraphConv": Case(of(nn.GraphConv, F, 3), takes_pairs=True),
    "GraphConv, mean": Case(of(nn.GraphConv, F, 3, aggr="mean"), takes_pairs=True),
    "LGConv": Case(nn.LGConv),
    "MFConv": Case(of(nn.MFConv, F, 3), False, True),
    "MixHopConv": Case(of(nn.MixHopConv, F, 3)),
    "PDNConv": Case(
        of(nn.PDNConv, F, 3, 1, 4),
        False,
        arguments=lambda x, e: (x, e, torch.linspace(0, 1, EDGES)[:, None].to(x)),
    ),
    "SAGEConv": Case(of(nn.SAGEConv, F, 3), False, True),
    "SAGEConv, max": Case(of(nn.SAGEConv, F, 3, aggr="max"), False, True),
    "SAGEConv, a list": Case(of(nn.SAGEConv, F, 3, aggr=["mean", "min", "std"]), False, True),
    "SGConv": Case(of(nn.SGConv, F, 3, K=2)),
    "SignedConv": Case(of(nn.SignedConv, F, 3, True), False, True, lambda x, e: (x, e, e)),
    "SimpleConv": Case(of(nn.SimpleConv, "mean"), takes_pairs=True),
    "SimpleConv, loops": Case(of(nn.SimpleConv, "sum", "self_loop")),
    "SSGConv": Case(of(nn.SSGConv, F, 3, 0.1, K=2)),
    "TAGConv": Case(of(nn.TAGConv, F, 3, K=2)),
    "WLConvContinuous": Case(nn.WLConvContinuous),
    "SparseLinear": Case(lambda: SparseLinear(NODES, 3), arguments=lambda x, *rest: rest),
}


def node_features(dtype=torch.float64):
    return features(NODES, FEATURES, dtype=dtype)
