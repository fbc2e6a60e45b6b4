"""Trains our layers on two gloo ranks, a graph each, and PyG's on both graphs in one process."""

import multiprocessing
import sys
import warnings
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from .compare import EDGES, FEATURES, NODES, assert_same, edges, features, twins


class Network(torch.nn.ModuleList):
    def forward(self, x, index, edge_attr):
        for layer in self:
            x = layer(x, index, edge_attr).tanh()
        return x.square().mean()


def train(network, graphs):
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        (sum(network(*graph) for graph in graphs) / len(graphs)).backward()
        optimizer.step()
    return list(network.parameters())


def run_rank(rank, store):
    torch.default_generator.manual_seed(0)
    warnings.filterwarnings("error", "Grad strides")
    pairs = [
        twins("GATConv", edge_dim=2),
        twins("GATConv", 12, edge_dim=2, heads=1),
        twins("GATv2Conv", 4, edge_dim=2),
        twins("GATConv", (12, 12), edge_dim=2),
        twins("TransformerConv", 12, edge_dim=2),
    ]
    ours, theirs = map(Network, zip(*pairs, strict=True))
    graphs = [(features(NODES, FEATURES), edges(), features(EDGES, 2)) for _ in range(2)]
    dist.init_process_group(
        "gloo", f"file://{store}", timedelta(seconds=120), world_size=2, rank=rank
    )
    assert_same(train(DistributedDataParallel(ours), [graphs[rank]]), train(theirs, graphs))
    dist.barrier()
    dist.destroy_process_group()
    print(f"rank {rank} matches one process", flush=True)


if __name__ == "__main__":
    # Nothing has computed yet, so forking is safe, and it spares importing everything twice.
    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=run_rank, args=(rank, sys.argv[1])) for rank in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))
