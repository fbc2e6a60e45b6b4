"""The case table. Each case is a function from the kind of attention to a Problem."""

from dataclasses import replace
from functools import partial

import torch

from support.ids import ordered, runs, shuffled, skewed, uniform

from .problem import Problem

EVERYTHING = Problem.with_everything


def _graph(src, dst, counts, **options):
    options = {"extras": ("bias", "edge_term", "edge_to_key", "edge_to_value")} | options
    return lambda kind: Problem.on(kind, torch.stack([src(), dst()]), counts, **options)


def _whole_scores(size):
    """Scores that float32 holds exactly, however large, with ties for the highest."""

    def make(kind):
        problem = Problem.random(kind, 400, depth=2, return_weights=True)
        whole = {name: t.round() for name, t in problem.floats.items()}
        name = {"dot": "query", "gat": "source_score", "gatv2": "att"}[kind]
        zeroed = {"target_score": 0 * whole["target_score"]} if kind == "gat" else {}
        return problem.with_floats(**whole | zeroed | {name: size * whole[name]})

    return make


def _rising_scores(kind):
    """Each edge of a hub outscores all before it."""
    edges = 5000
    index = torch.stack([torch.arange(edges), torch.zeros(edges, dtype=torch.int64)])
    problem = Problem.on(kind, index, (edges, 1), heads=1, depth=1, return_weights=True)
    ramp = torch.arange(edges).view(-1, 1, 1) / 128
    return problem.with_floats(
        **{
            "dot": {"key": ramp, "query": torch.ones(1, 1, 1)},
            "gat": {"source_score": ramp[:, 0], "target_score": torch.zeros(1, 1)},
            "gatv2": {"source": ramp, "target": torch.zeros(1, 1, 1), "att": torch.ones(1, 1)},
        }[kind]
    )


def _int32(kind):
    problem = EVERYTHING(kind)
    return replace(problem, edge_index=problem.edge_index.int())


_HUB = runs(3, 0, 30_000, 1, 2049, 33)
_HUB_EDGES = 32_086

# These also run in the half types and in float64.
TYPED = {
    "plain": Problem.random,
    "everything": partial(EVERYTHING, dropout_p=0.5),
    "8 heads of 16": partial(EVERYTHING, edges=700, counts=(90, 90), heads=8, depth=16, columns=16),
}
# Without edge matrices, the kernels read half-precision rows as they are.
for heads, depth in [(8, 8), (8, 16), (4, 32), (8, 32), (1, 48), (19, 16)]:
    TYPED[f"{heads} heads of {depth}, no matrices"] = partial(
        EVERYTHING, edges=300, counts=(9, 6), heads=heads, depth=depth, extras=["bias", "edge_term"]
    )
# These run at every core count.
SEAMS = {
    "a hub of targets": _graph(
        uniform(_HUB_EDGES, 500), shuffled(_HUB), (500, 6), return_weights=True
    ),
    "a hub of sources": _graph(_HUB, uniform(_HUB_EDGES, 500), (6, 500), self_loops=True),
    "skewed": _graph(skewed(6000, 900), skewed(6000, 700), (900, 700), heads=8, depth=8),
}
CASES = (
    TYPED
    | SEAMS
    | {
        "int32": _int32,
        "no edges": partial(EVERYTHING, edges=0, self_loops=False),
        "loops alone": partial(EVERYTHING, edges=0),
        "no nodes": partial(EVERYTHING, edges=0, counts=(0, 0)),
        "no sources": partial(EVERYTHING, edges=0, counts=(0, 4)),
        "no targets": partial(EVERYTHING, edges=0, counts=(4, 0)),
        "no heads": partial(EVERYTHING, heads=0),
        "no depth": partial(EVERYTHING, depth=0, value_depth=2),
        "no value depth": partial(EVERYTHING, value_depth=0),
        "no edge features": partial(EVERYTHING, columns=0),
        "one edge": partial(EVERYTHING, edges=1, counts=(1, 1), heads=1, depth=1, self_loops=False),
        "one loop many times": partial(EVERYTHING, edges=2500, counts=(1, 1)),
        "repeated edges": partial(EVERYTHING, edges=300, counts=(2, 3), self_loops=False),
        "mostly isolated": partial(EVERYTHING, edges=150, counts=(4000, 3000), self_loops=False),
        "more targets than loops": partial(EVERYTHING, edges=90, counts=(5, 200)),
        "sorted": _graph(uniform(900, 50), ordered(uniform(900, 70)), (50, 70)),
        "falling": _graph(
            ordered(uniform(900, 50), True), ordered(uniform(900, 70), True), (50, 70)
        ),
        "degrees around a block": _graph(uniform(192, 9), runs(31, 32, 33, 0, 96), (9, 5)),
        "wide edge features": partial(EVERYTHING, edges=20, columns=50, dropout_p=0.3),
        "a key matrix alone": partial(Problem.random, extras=["edge_to_key"]),
        "a value matrix alone": partial(Problem.random, extras=["edge_to_value"], dropout_p=0.3),
        "every weight dropped": partial(EVERYTHING, dropout_p=1.0),
        "a factor of 0": partial(EVERYTHING, factor=0.0),
        "a negative factor": partial(EVERYTHING, factor=-1.5),
        "scores of 100": _whole_scores(128),
        "scores of 1e30": _whole_scores(2.0**100),
        "rising scores": _rising_scores,
    }
)
for heads, depth, wide, columns in [
    (1, 1, 1, 1), (1, 64, 3, 128), (2, 24, 72, 70), (4, 32, 8, 8), (8, 8, 8, 3), (9, 7, 17, 9),
    (16, 16, 16, 24), (70, 3, 2, 2), (300, 1, 1, 1), (8, 128, 128, 300), (1, 900, 900, 5),
    (2, 2500, 2100, 4), (2, 4, 4, 2100),
]:  # fmt: skip
    CASES[f"{heads} heads of {depth} and {wide}, {columns} features"] = partial(
        EVERYTHING, heads=heads, depth=depth, value_depth=wide, columns=columns, dropout_p=0.25
    )
