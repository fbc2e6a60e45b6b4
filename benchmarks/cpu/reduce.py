"""The reductions beside PyG's `scatter` and `segment`, and torch-scatter where it is installed."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial

import torch
from torch import Tensor
from torch_geometric.utils import scatter, segment

import workloads
from ascend_ragged import graph_log_softmax, graph_reduce, graph_softmax, segment_reduce
from harness import Contest, Race, Settings, draw, optional_module, run_races, with_backward
from workloads import Grouping

Reduce = Callable[[Tensor], Tensor]
Graphs = Callable[[str], Grouping]
torch_scatter = optional_module("torch_scatter")


def _calls(groups: Grouping, reduce: str, compiled: bool) -> tuple[Reduce, dict[str, Reduce]]:
    index, nodes, ptr = groups.index, groups.num_nodes or 0, groups.ptr
    if ptr is not None:  # PyG itself calls torch-scatter here, where that is installed.
        return partial(segment_reduce, ptr=ptr, reduce=reduce), {
            "PyG": lambda x: segment(x, ptr, reduce)
        }
    peers: dict[str, Reduce] = {"PyG": lambda x: scatter(x, index, 0, nodes, reduce)}
    if compiled:
        peers["compiled"] = torch.compile(peers["PyG"], dynamic=False)
    if torch_scatter:
        peers["torch-scatter"] = lambda x: torch_scatter.scatter(x, index, 0, None, nodes, reduce)
    return partial(graph_reduce, index=index, num_nodes=nodes, reduce=reduce), peers


def _contest(
    groups: Grouping, reduce: str, width: int, dtype: torch.dtype, compiled: bool = False
) -> Contest:
    src = draw([len(groups.index), width], dtype)
    grad = draw([groups.num_nodes or 0, width], dtype, seed=2)
    ours, peers = _calls(groups, reduce, compiled)
    return Contest(
        with_backward(ours, grad, src),
        {name: with_backward(peer, grad, src) for name, peer in peers.items()},
        (src.nbytes + grad.nbytes) * (2 if reduce == "max" else 1),
        # The half types have many ties, whose gradient some peers give to one row.
        tolerance=1e-3 if dtype.itemsize > 2 else 0.02 if reduce != "max" else 0.3,
    )


def _main_races(graphs: Graphs) -> Iterator[Race]:
    for graph in ("PubMed", "Tolokers"):
        for reduce in ("sum", "mean", "max"):
            for width, least in ((8, 3), (64, 2)):
                target = {"PyG": 6, "compiled": 3} if reduce == "max" else least
                prepare = partial(_contest, graphs(graph), reduce, width, torch.float32, True)
                yield Race(f"{reduce}, {width} columns, {graph}", prepare, target)


def _other_races(pubmed: Grouping) -> Iterator[Race]:
    shapes = [(width, torch.float32) for width in (1, 3, 16, 256)]
    shapes += [(8, dtype) for dtype in (torch.float16, torch.bfloat16, torch.float64)]
    for form, groups in (("index", pubmed), ("ptr", pubmed.as_ptr())):
        for reduce in ("sum", "max"):
            for width, dtype in shapes:
                name = f"{reduce}, {form}, {width} x {str(dtype).removeprefix('torch.')}"
                yield Race(name, partial(_contest, groups, reduce, width, dtype), 1)
    pooled = Grouping(torch.arange(200).repeat_interleave(200), 200)
    name = "sum, pooling 200 graphs of 200 nodes, 256 x float32"
    yield Race(name, partial(_contest, pooled, "sum", 256, torch.float32), 1)


def _beside_softmax(groups: Grouping, op: str) -> Contest:
    index, nodes = groups.index, groups.num_nodes or 0
    src, grad = (draw([len(index), 8], seed=seed) for seed in (1, 2))

    def with_pyg(x: Tensor) -> Tensor:
        maxima = scatter(x.detach(), index, 0, nodes, "max")
        shifted = x - maxima.index_select(0, index)
        logs = scatter(shifted.exp(), index, 0, nodes).log()
        return logs + maxima if op == "logsumexp" else shifted - logs.index_select(0, index)

    softmax = with_backward(lambda x: graph_softmax(x, index, nodes), grad, src)
    if op == "logsumexp":
        grad = grad[:nodes]
        ours = with_backward(lambda x: graph_reduce(x, index, nodes, op), grad, src)
    else:
        ours = with_backward(lambda x: graph_log_softmax(x, index, nodes), grad, src)
    theirs = with_backward(with_pyg, grad, src)
    torch.testing.assert_close(ours(), theirs(), rtol=1e-3, atol=1e-4)
    return Contest(ours, {"our softmax": softmax, "PyG": theirs}, tolerance=math.inf)


def run(settings: Settings) -> None:
    graphs = cache(lambda name: workloads.real(name, settings.data))
    run_races("Reductions: float32, with backward", _main_races(graphs), settings)
    races = [
        Race(f"{op}, {graph}", partial(_beside_softmax, graphs(graph), op), {"our softmax": 0.667})
        for graph in ("PubMed", "Tolokers")
        for op in ("graph_log_softmax", "logsumexp")
    ]
    run_races("Logarithms: float32, 8 columns, with backward", races, settings)
    run_races(
        "Reductions, other shapes: on PubMed unless it says otherwise, with backward",
        _other_races(graphs("PubMed")),
        settings,
    )
