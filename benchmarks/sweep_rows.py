"""The sweep's workloads. Each builds a contest whose work is proportional to a scale."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import graphs
import packed_contests as packed
import torch
from bench_sampling import topp_sample_contest, zipf_logits
from graphs import Grouping
from harness import Contest, draw, with_backward
from torch import Tensor
from torch_geometric.utils import softmax as pyg_softmax

import ascend_ragged

Rows = Iterator[tuple[str, Callable[[int], Contest]]]

OTHER_TYPES = {"float16": torch.float16, "bfloat16": torch.bfloat16, "float64": torch.float64}
EDGES, NODES = 100_000, 20_000


def _hub(edges: int, nodes: int) -> Grouping:
    index = graphs.uniform(edges, 10 * nodes).index
    return Grouping(index.masked_fill(index >= nodes, 7), nodes)


def _sorted_then_loops(edges: int, nodes: int) -> Grouping:
    index = graphs.sorted_without_count(edges - nodes, nodes).index
    return Grouping(torch.cat([index, torch.arange(nodes)]), nodes)


# Each takes the number of edges and the usual number of nodes for it.
GROUPINGS: dict[str, Callable[[int, int], Grouping]] = {
    "random": graphs.uniform,
    "sorted": graphs.sorted_without_count,
    "ptr": lambda edges, nodes: graphs.uniform(edges, nodes).as_ptr(),
    "sorted, then loops": _sorted_then_loops,
    "skewed": graphs.skewed,
    "hub": _hub,
    "ptr, hub": lambda edges, nodes: _hub(edges, nodes).as_ptr(),
    "degree 1": lambda edges, _: graphs.uniform(edges, edges),
    "degree 500": lambda edges, _: graphs.uniform(edges, edges // 500),
    "ptr, degree 500": lambda edges, _: graphs.uniform(edges, edges // 500).as_ptr(),
    "sparse": lambda edges, _: graphs.uniform(edges, 10 * edges),
    "ptr, mostly empty": lambda edges, _: graphs.uniform(edges, 10 * edges).as_ptr(),
}


def _graph_softmax(
    scale: int,
    *,
    grouping: str,
    heads: int = 8,
    dtype: torch.dtype = torch.float32,
    spread: float = 1,
    transposed: bool = False,
) -> Contest:
    shrink = math.ceil(heads / 64)
    edges = EDGES * scale // shrink
    groups = GROUPINGS[grouping](edges, NODES * scale // shrink)
    src, grad = (draw((edges, heads), dtype, seed) for seed in (1, 2))
    src = src.T.contiguous().T * spread if transposed else src * spread
    if groups.ptr is None:
        arguments: dict[str, Any] = {"index": groups.index, "num_nodes": groups.num_nodes}
        ours: Callable[..., Tensor] = partial(ascend_ragged.graph_softmax, **arguments)
    else:
        arguments = {"ptr": groups.ptr}
        ours = partial(ascend_ragged.segment_softmax, **arguments)
    return Contest(
        with_backward(ours, grad, src),
        with_backward(partial(pyg_softmax, **arguments), grad, src),
        int(2.5 * src.nbytes),
        tolerance=0.05,
    )


def _graph_rows() -> Rows:
    """Forward with backward, beside eager PyG."""
    for grouping in GROUPINGS:
        for heads in (1, 8):
            yield (
                f"{grouping}, heads={heads}",
                partial(_graph_softmax, grouping=grouping, heads=heads),
            )
    for grouping in ("random", "ptr"):
        contest = partial(_graph_softmax, grouping=grouping)
        for heads in (2, 3, 6, 12, 16, 24, 32, 100, 512):
            yield f"{grouping}, heads={heads}", partial(contest, heads=heads)
        for name, dtype in OTHER_TYPES.items():
            yield f"{grouping}, {name}", partial(contest, dtype=dtype)
        yield f"{grouping}, large logits", partial(contest, spread=30)
        yield f"{grouping}, transposed", partial(contest, transposed=True)


def _edge_op(
    scale: int,
    *,
    dot: bool,
    grouping: str = "random",
    heads: int = 8,
    depth: int = 16,
    dtype: torch.dtype = torch.float32,
) -> Contest:
    shrink = math.ceil(heads * depth / 64)
    edges, nodes = EDGES * scale // shrink, NODES * scale // shrink
    dst = GROUPINGS[grouping](edges, nodes).index
    src = torch.randint(nodes, (edges,), generator=torch.Generator().manual_seed(1))
    rows = draw((nodes, heads, depth), dtype)
    moved = edges * heads * depth * rows.element_size() // 2
    if dot:
        return Contest(
            partial(ascend_ragged.edge_dot, rows, rows, src, dst),
            lambda: (rows.index_select(0, dst) * rows.index_select(0, src)).sum(2),
            moved,
            tolerance=0.02,
        )
    weight = draw((edges, heads), dtype)
    return Contest(
        partial(ascend_ragged.edge_aggregate, weight, rows, src, dst, nodes),
        lambda: torch.zeros_like(rows).index_add_(
            0, dst, weight[..., None] * rows.index_select(0, src)
        ),
        moved,
        tolerance=0.02,
    )


def _edge_rows() -> Rows:
    """Beside `index_select`, a product, and `index_add_` or `sum`."""
    for op in ("edge_aggregate", "edge_dot"):
        contest = partial(_edge_op, dot=op == "edge_dot")
        for heads, depth in ((1, 1), (8, 1), (3, 5), (8, 8), (1, 64), (4, 100), (1, 1024)):
            yield f"{op} [{heads},{depth}]", partial(contest, heads=heads, depth=depth)
        for grouping in ("random", "sorted", "hub", "degree 500"):
            yield f"{op}, {grouping}", partial(contest, grouping=grouping)
        for name, dtype in OTHER_TYPES.items():
            yield f"{op}, {name}", partial(contest, dtype=dtype)


def _scores(
    scale: int,
    *,
    lengths: list[int],
    heads: int = 12,
    dtype: torch.dtype = torch.float16,
    gradient: bool,
) -> Contest:
    return packed.softmax(lengths * scale, heads, dtype, gradient=gradient)


def _taller(
    scale: int, *, contest: Callable[..., Contest], shape: list[int], **options: Any
) -> Contest:
    return contest([shape[0] * scale, *shape[1:]], **options)


def _larger_batch(
    scale: int, *, contest: Callable[..., Contest], batch: int, **options: Any
) -> Contest:
    return contest(batch * scale, **options)


REPEATS = [
    ([1000], [1000]),
    ([300_000, 1], [1, 3]),
    ([10_000, 1], [1, 100]),
    ([30_000, 3], [2, 5]),
    ([256, 2, 1, 128], [1, 1, 16, 1]),
    ([1000, 512], [2, 1]),
    ([40, 5, 7, 3], [3, 4, 2, 6]),
]


def _packed_rows() -> Rows:
    short = packed.random_lengths(32, 16, 127).tolist()
    for op in ("fast_softmax", "fast_softmax_grad"):
        contest = partial(_scores, gradient=op.endswith("grad"))
        yield f"{op}, tiny", partial(contest, lengths=packed.random_lengths(300, 1, 8).tolist())
        yield f"{op}, L=4, 8192 heads", partial(contest, lengths=[4], heads=8192)
        yield f"{op}, L=33", partial(contest, lengths=[33], heads=1024)
        yield f"{op}, L=512", partial(contest, lengths=[512], heads=8)
        yield f"{op}, one long", partial(contest, lengths=[*short[:8], 2048], heads=1)
        for name, dtype in {"float32": torch.float32, **OTHER_TYPES}.items():
            yield f"{op}, {name}", partial(contest, lengths=short, dtype=dtype)
    for shape, multiples in REPEATS:
        label = f"{shape} by {multiples}".replace(", ", ",")
        for dtype in (torch.float16, torch.float32):
            repeat = partial(_taller, shape=shape, multiples=multiples, dtype=dtype)
            bits = 8 * dtype.itemsize
            yield f"repeat {label}, {bits}-bit", partial(repeat, contest=packed.repeat)
            yield (
                f"its gradient {label}, {bits}-bit",
                partial(repeat, contest=packed.repeat_gradient),
            )
    for batch, seqlen, width in ((16, 512, 1024), (256, 512, 1), (256, 512, 24), (4096, 16, 64)):
        for op in ("unpad_input", "pad_input"):
            yield (
                f"{op} [{batch},{seqlen},{width}]",
                partial(
                    _larger_batch,
                    contest=packed.padding,
                    batch=batch,
                    seqlen=seqlen,
                    width=width,
                    restore=op == "pad_input",
                ),
            )
    for batch, seqlen in ((64, 4096), (512, 512), (30_000, 8)):
        yield (
            f"unpad [{batch},{seqlen}]",
            partial(_larger_batch, contest=packed.unpad, batch=batch, seqlen=seqlen),
        )


LOGITS: dict[str, Callable[[int, int], Tensor]] = {
    "Zipf": zipf_logits,
    "normal": lambda rows, size: 2 * draw((rows, size)),
    "flat": torch.zeros,
    "rising": lambda rows, size: torch.linspace(-9, 0, size).repeat(rows, 1),
}


def _sample(
    scale: int,
    *,
    kind: str = "Zipf",
    rows: int = 4,
    size: int = 32_000,
    dtype: torch.dtype = torch.float32,
    wider: bool = True,
    **settings: Any,
) -> Contest:
    """The peer takes the fewest steps that the settings allow. Its draws are not comparable."""
    logits = LOGITS[kind](*((rows, size * scale) if wider else (rows * scale, size))).to(dtype)

    def theirs() -> Tensor:
        if settings.get("temperature") == 0:
            return logits.argmax(1)
        if "top_k" in settings:
            kept = logits.topk(settings["top_k"]).values
        else:
            kept = logits.sort(descending=True).values if "top_p" in settings else logits
        shares = kept.float().softmax(1)
        if "top_p" in settings:
            shares.masked_fill_(shares.cumsum(1) - shares >= settings["top_p"], 0)
        if "min_p" in settings:
            shares.masked_fill_(shares < settings["min_p"] * shares.amax(1, True), 0)
        return torch.multinomial(shares, 1).squeeze(1)

    ours = partial(ascend_ragged.sample, logits, **settings)
    return Contest(lambda: ours() + 1, theirs, logits.nbytes // 2, tolerance=math.inf)


def _topp_sample(scale: int, *, rows: int, size: int) -> Contest:
    return topp_sample_contest(rows * scale, size)


def _sampling_rows() -> Rows:
    for kind in LOGITS:
        yield f"sample, {kind}, top-p", partial(_sample, kind=kind, top_p=0.9)
        yield f"sample, {kind}, top-k 50", partial(_sample, kind=kind, top_k=50, top_p=0.9)
    yield "sample, greedy", partial(_sample, temperature=0)
    yield "sample, unfiltered", _sample
    yield "sample, min-p", partial(_sample, min_p=0.05)
    for top_k in (1, 2000):
        yield f"sample, top-k {top_k}", partial(_sample, top_k=top_k)
    for name, dtype in OTHER_TYPES.items():
        yield f"sample, {name}, top-k 50", partial(_sample, dtype=dtype, top_k=50, top_p=0.9)
    for size in (16, 256):
        many = partial(_sample, rows=1024, size=size, wider=False)
        yield f"sample, V={size}, top-p", partial(many, top_p=0.9)
        yield f"sample, V={size}, top-k 5", partial(many, top_k=5)
    for rows, size in ((32, 32_000), (4096, 64)):
        yield f"topp_sample [{rows},{size}]", partial(_topp_sample, rows=rows, size=size)


FAMILIES: dict[str, Callable[[], Rows]] = {
    "graph": _graph_rows,
    "edges": _edge_rows,
    "packed": _packed_rows,
    "sampling": _sampling_rows,
}
