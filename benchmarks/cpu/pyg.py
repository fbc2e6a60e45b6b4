"""Whole PyG models under `fuse()`, and a sweep for the shapes at which a layer loses to PyG's."""

import copy
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn
from torch_geometric.utils import scatter, segment, to_torch_csr_tensor

from ascend_ragged import Graph, pyg
from harness import Call, Contest, Race, Settings, draw, measure_memory, run_races, with_backward
from workloads import molecules, real_edges, uniform_edges

MODELS = {"GCN": nn.GCN, "GraphSAGE": nn.GraphSAGE, "GIN": nn.GIN}


def _step(module: Any, *args: Any, trains_input: bool = False) -> Call:
    x = args[0].requires_grad_(trains_input)
    leaves = [*module.parameters(), *[x] * trains_input]

    def run() -> Tensor:
        out = module(*args)
        torch.autograd.grad(out, leaves, out.detach(), allow_unused=True)
        return out

    return run


def model_step(model: str, graph: str, data: Path | None, kind: str) -> Call:
    index, nodes = real_edges(graph, data)
    torch.default_generator.manual_seed(0)
    module, edges = MODELS[model](64, 64, 2, 8), index
    if kind == "ours":
        module, edges = pyg.fuse(module), Graph(index, nodes)  # type: ignore[assignment]
    elif kind == "compiled":
        module = torch.compile(module, dynamic=False)
    elif kind == "CSR":
        edges = to_torch_csr_tensor(index.flip(0), size=nodes)
    return _step(module, draw([nodes, 64]), edges)


def _model_races(data: Path | None) -> Iterator[Race]:
    def contest(model: str, graph: str) -> Contest:
        step = partial(model_step, model, graph, data)
        return Contest(
            step("ours"), {peer: step(peer) for peer in ("PyG", "compiled", "CSR")}, tolerance=1e-4
        )

    for (graph, eager, best), model in itertools.product(
        (("PubMed", 1.6, 1.3), ("Tolokers", 10, 3)), MODELS
    ):
        yield Race(
            f"{model}, {graph}",
            partial(contest, model, graph),
            {"PyG": eager, "compiled": best, "CSR": best},
        )
    for model in MODELS:
        make = partial(MODELS[model], 64, 64, 4, 8)
        yield Race(
            f"{model}, 4 layers, 128 molecules, index",
            partial(_beside_pyg, make, 64, partial(molecules, 128)),
            1,
        )


def _beside_pyg(
    make: Callable[[], Any],
    width: int,
    edges: Callable[[], tuple[Tensor, int]],
    edge_dim: int = 0,
    prepared: bool = False,
) -> Contest:
    (index, nodes), theirs = edges(), make()
    ours, graph = pyg.fuse(copy.deepcopy(theirs)), Graph(index, nodes) if prepared else index
    x, features = draw([nodes, width]), [draw([index.shape[1], edge_dim])] if edge_dim else []
    steps = [
        _step(layer, x, given, *features, trains_input=True)
        for layer, given in ((ours, graph), (theirs, index))
    ]
    return Contest(steps[0], {"PyG": steps[1]}, tolerance=1e-4)


def _second_derivative(edges: int) -> Contest:
    (index, nodes), theirs = uniform_edges(edges // 10, 10), nn.GATv2Conv(32, 32, heads=4)
    x = draw([nodes, 32]).requires_grad_()

    def penalty(layer: Any) -> Tensor:
        (slope,) = torch.autograd.grad(layer(x, index).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), x)[0]

    return Contest(
        partial(penalty, pyg.fuse(copy.deepcopy(theirs))),
        {"PyG": partial(penalty, theirs)},
        tolerance=1e-3,
    )


def _scatter(rows: int, groups: int, is_sorted: bool) -> Contest:
    index = torch.arange(rows) if is_sorted else torch.randint(groups, (rows,))
    calls = [
        with_backward(partial(f, index=index, dim_size=groups), draw([groups, 1]), draw([rows, 1]))
        for f in (pyg.scatter, scatter)
    ]
    return Contest(calls[0], {"PyG": calls[1]})


def _small_segment() -> Contest:
    arguments = draw([200, 16]), torch.arange(9) * 25
    return Contest(partial(pyg.segment, *arguments), {"PyG": partial(segment, *arguments)})


def _hard_cases() -> Iterator[Race]:
    layers: dict[str, tuple[Any, ...]] = {
        "TransformerConv, edge_dim=768, degree 2": (
            partial(nn.TransformerConv, 16, 8, 8, edge_dim=768),
            16,
            partial(uniform_edges, 20_000, 2),
            768,
        ),
        "TransformerConv, edge_dim=128, molecules": (
            partial(nn.TransformerConv, 128, 16, 8, edge_dim=128),
            128,
            partial(molecules, 128),
            128,
        ),
        "TransformerConv(16, 1)": (
            partial(nn.TransformerConv, 16, 1),
            16,
            partial(uniform_edges, 100_000, 5),
        ),
        "GATv2Conv(16, 1)": (partial(nn.GATv2Conv, 16, 1), 16, partial(uniform_edges, 100_000, 5)),
        "GATConv, 1 M nodes, 1,000 edges": (
            partial(nn.GATConv, 16, 4, 2, add_self_loops=False),
            16,
            partial(uniform_edges, 10**6, 0.001),
        ),
    }
    for name, arguments in layers.items():
        yield Race(name, partial(_beside_pyg, *arguments), 0.95)
    for edges in (20_000, 200_000):
        yield Race(
            f"GATv2Conv's second derivative, {edges:,} edges",
            partial(_second_derivative, edges),
            0.95,
        )
    yield Race(
        "scatter, 1,000 rows into 5 M groups", partial(_scatter, 1_000, 5 * 10**6, False), 0.95
    )
    yield Race("scatter, 1 M sorted rows into as many", partial(_scatter, 10**6, 10**6, True), 0.95)
    yield Race("segment, 200 rows, no gradient", _small_segment, 0.95)


def _sweep() -> Iterator[Race]:
    layers: dict[str, Callable[[int], Any]] = {
        "GCNConv": lambda width: nn.GCNConv(width, width),
        "SAGEConv": lambda width: nn.SAGEConv(width, width),
        "GINConv": lambda width: nn.GINConv(nn.Linear(width, width)),
        **{
            name: partial(
                lambda layer, width: layer(width, min(width, 16), max(width // 16, 1)),
                getattr(nn, name),
            )
            for name in ("GATConv", "GATv2Conv", "TransformerConv")
        },
    }
    graphs = {"1 molecule": partial(molecules, 1), "32 molecules": partial(molecules, 32)}
    for nodes, degree in ((2_000, 4), (2_000, 32), (50_000, 0.1), (50_000, 1), (50_000, 4)):
        graphs[f"{nodes:,} nodes of degree {degree}"] = partial(uniform_edges, nodes, degree)
    for name, width, graph, form in itertools.product(
        layers, (1, 4, 16, 64), graphs, ("index", "Graph")
    ):
        contest = partial(
            _beside_pyg,
            partial(layers[name], width),
            width,
            graphs[graph],
            prepared=form == "Graph",
        )
        yield Race(f"{name}, {width} wide, {graph}, {form}", contest, 0.95)


def run(settings: Settings) -> None:
    run_races(
        "Whole models: (64, 64, 2, 8), a training step with a Graph",
        _model_races(settings.data),
        settings,
    )
    steps = {
        f"{model}, {graph}": (partial(model_step, model, graph, settings.data), least)
        for graph, least in (("PubMed", 1), ("Tolokers", 5))
        for model in MODELS
    }
    measure_memory("Whole models", steps, "ours", "PyG", settings)
    run_races(
        "Shapes that are hard for us: with backward and a plain index", _hard_cases(), settings
    )


def sweep(settings: Settings) -> None:
    run_races(
        "PyG's layers over width, degree, size and batching: with backward", _sweep(), settings
    )
