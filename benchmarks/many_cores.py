"""How many cores the CPU kernels could use, measured on a machine with any number.

With threads that sleep when idle, each one's CPU time can be read. The time that one thread needs
alone, over that of the busiest of many, bounds the speed-up.
"""

import multiprocessing
import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor

import ascend_ragged as ops
import workloads
from harness import Settings, draw, with_backward
from tables import Table, judged, milliseconds

ROWS, THREADS = 2_000_000, 64
LEAST_BOUND, MOST_WORK = 12, 3
Workloads = Iterator[tuple[str, Callable[[], Callable[[], Any]]]]


def _ids(nodes: int, order: str = "unsorted") -> Tensor:
    index = workloads.uniform(ROWS, nodes).index
    if order == "one hub":
        index[::2] = 7
    return index.sort().values if order == "sorted" else index


def _over_groups(
    op: Callable[..., Tensor], nodes: int, order: str, *reduce: str
) -> Callable[[], Tensor]:
    index, src = _ids(nodes, order), draw([ROWS, 8])
    grad = src[:nodes] if reduce else src
    return with_backward(lambda x: op(x, index, nodes, *reduce), grad, src)


def _aggregate(order: str, heads: int, depth: int, nodes: int = 200_000) -> Callable[[], Tensor]:
    weight, value = draw([ROWS, heads]), draw([nodes, heads, depth])
    return partial(
        ops.edge_aggregate, weight, value, _ids(nodes).flip(0), _ids(nodes, order), nodes
    )


def _edges(order: str = "unsorted") -> Tensor:
    return torch.stack([_ids(100_000).flip(0), _ids(100_000, order)])


def _attention(op: Callable[..., Tensor], order: str, *shapes: list[int]) -> Callable[[], Tensor]:
    graph = ops.Graph(_edges(order), 100_000)
    return with_backward(lambda *x: op(*x, graph), draw([100_000, 4, 8]), *map(draw, shapes))


def _graph_workloads() -> Workloads:
    softmaxes = {
        "sorted": (200_000, "sorted"),
        "mean degree 3": (666_667, "unsorted"),
        "mean degree 1.5": (1_333_333, "unsorted"),
        "sparse ids": (2**40, "unsorted"),
    }
    for name, args in softmaxes.items():
        yield f"graph_softmax, {name}", partial(_over_groups, ops.graph_softmax, *args)
    yield "graph_log_softmax", partial(_over_groups, ops.graph_log_softmax, 666_667, "unsorted")
    for reduce, order in (
        ("sum", "sorted"),
        ("sum", "one hub"),
        ("mean", "unsorted"),
        ("max", "unsorted"),
        ("logsumexp", "unsorted"),
    ):
        yield (
            f"graph_reduce, {reduce}, {order}",
            partial(_over_groups, ops.graph_reduce, 200_000, order, reduce),
        )
    for order in ("sorted", "unsorted", "one hub"):
        yield f"edge_aggregate, 8 x 2, {order}", partial(_aggregate, order, 8, 2)
    yield "edge_aggregate, 1 x 1", partial(_aggregate, "unsorted", 1, 1)
    features, scores = [100_000, 4, 8], [100_000, 4]
    yield "edge_dot", lambda: partial(ops.edge_dot, draw(features), draw(features), *_edges())
    yield "group_index", lambda: partial(ops.group_index, _ids(200_000), 200_000)
    yield "Graph", lambda: partial(ops.Graph, _edges(), 100_000)
    for order in ("unsorted", "one hub"):
        yield (
            f"gat_attention, {order}",
            partial(_attention, ops.gat_attention, order, scores, scores, features),
        )
    yield (
        "gatv2_attention",
        partial(_attention, ops.gatv2_attention, "unsorted", features, features, [4, 8]),
    )
    yield "graph_attention", partial(_attention, ops.graph_attention, "unsorted", *[features] * 3)


def _other_workloads() -> Workloads:
    yield (
        "fast_softmax",
        lambda: partial(ops.fast_softmax, draw([ROWS * 50]).half(), [50] * 5_000, 8),
    )
    yield "repeat", lambda: partial(ops.repeat, draw([ROWS, 8]), [1, 2])
    yield (
        "unpad_input",
        lambda: partial(ops.unpad_input, draw([2_000, 1_000, 16]), draw([2_000, 1_000]) > 0),
    )
    yield (
        "pad_input, shuffled",
        lambda: partial(ops.pad_input, draw([ROWS, 8]), torch.randperm(ROWS), 2_000, 1_000),
    )
    yield (
        "sample_with_logprobs, 128 rows",
        lambda: partial(ops.sample_with_logprobs, workloads.zipf_logits(128), top_n=5, top_p=0.9),
    )
    yield (
        "token_logprobs, one row",
        lambda: partial(ops.token_logprobs, draw([50_000_000]), torch.tensor(0)),
    )


def _thread_seconds() -> dict[str, float]:
    tasks = Path("/proc/self/task").iterdir()
    return {t.name: int((t / "schedstat").read_text().split()[0]) / 1e9 for t in tasks}


def _busiest_and_total(call: Callable[[], Any], threads: int) -> tuple[float, float]:
    torch.set_num_threads(threads)
    call()
    runs = []
    for _ in range(5):
        before, start = _thread_seconds(), time.thread_time()
        call()
        own = time.thread_time() - start  # Without the time that reading the others takes.
        after = _thread_seconds()
        del after[str(threading.get_native_id())]
        times = [own, *(seconds - before.get(name, 0) for name, seconds in after.items())]
        runs.append((max(times), sum(times)))
    busiest, total = map(statistics.median, zip(*runs, strict=True))
    return busiest, total


def _measure(settings: Settings) -> list[tuple[str, float, float, float]]:
    results = []
    for name, prepare in (*_graph_workloads(), *_other_workloads()):
        if settings.wants_row(f"many cores, {name}"):
            torch.set_num_threads(1)
            call = prepare()
            results.append(
                (name, _busiest_and_total(call, 1)[1], *_busiest_and_total(call, THREADS))
            )
    return results


def run(settings: Settings) -> None:
    table = Table(
        f"Many cores: 2 M edges or rows on {THREADS} threads; softmaxes, reductions and attention "
        "with backward",
        ["Workload", "One thread, ms", "Bound on the speed-up", "Total work, in one thread's"],
    )
    # OpenMP reads its policy as it starts, so this takes a process of its own.
    with (
        mock.patch.dict(os.environ, OMP_WAIT_POLICY="passive"),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        results = process.submit(_measure, settings).result()
    for name, alone, busiest, total in results:
        bound = judged(alone / busiest, LEAST_BOUND if alone >= 0.05 else None, at_least=True)
        table.add(name, milliseconds(alone), bound, judged(total / alone, MOST_WORK))
