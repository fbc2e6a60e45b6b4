"""The sampling operators beside a sort, `topk` and `searchsorted`."""

import math
from collections.abc import Callable
from functools import partial

import torch
from harness import Contest, Settings, Table, Timing, milliseconds, optional_module, race, verdict
from torch import Tensor

import ascend_ragged

VOCABULARY = 151_936
TOP_K, TOP_P = 50, 0.9

# Gives filtered logits, and their token ids unless they are still in id order.
Filter = Callable[[Tensor], tuple[Tensor, Tensor | None]]


def zipf_logits(rows: int, vocabulary: int = VOCABULARY) -> Tensor:
    """Each row is Zipf(1.1) in an order of its own."""
    generator = torch.Generator().manual_seed(0)
    ranked = -1.1 * torch.arange(1.0, vocabulary + 1).log()
    orders = [torch.randperm(vocabulary, generator=generator) for _ in range(rows)]
    return ranked[torch.stack(orders)]


def _cut_ranked(ranked: Tensor) -> Tensor:
    shares = ranked.softmax(1)
    return ranked.masked_fill(shares.cumsum(1) - shares >= TOP_P, -math.inf)


def _sort_first(logits: Tensor) -> tuple[Tensor, Tensor]:
    ranked, ids = logits.sort(descending=True)
    return _cut_ranked(ranked), ids


def _topk_first(logits: Tensor) -> tuple[Tensor, Tensor]:
    ranked, ids = logits.topk(TOP_K)
    return _cut_ranked(ranked), ids


def _nucleus_peer() -> tuple[str, Filter]:
    transformers = optional_module("transformers")
    if transformers is None:
        return "sort (no transformers)", _sort_first
    warper = transformers.TopPLogitsWarper(TOP_P)
    return "Hugging Face", lambda logits: (warper(None, logits), None)


def _race_sample(logits: Tensor, top_k: int, peer: Filter, seconds: float) -> Timing:
    def theirs() -> Tensor:
        filtered, ids = peer(logits)
        drawn = torch.multinomial(filtered.softmax(1), 1)
        return (drawn if ids is None else ids.gather(1, drawn)).squeeze(1)

    # The two draw differently, so the kept tokens are compared here, and nothing in the race.
    filtered, ids = peer(logits)
    if ids is not None:
        filtered = torch.full_like(logits, -math.inf).scatter(1, ids, filtered)
    kept = ascend_ragged.filter_logits(logits, top_k=top_k, top_p=TOP_P)
    disputed_mass = (logits.softmax(1) * (kept != filtered)).sum(1).max()
    if not disputed_mass <= 1e-4:
        raise AssertionError(f"the kept sets differ by a mass of {disputed_mass:.2g}")
    ours = partial(ascend_ragged.sample, logits, top_k=top_k, top_p=TOP_P)
    return race(
        ours, {"peer": theirs}, copy_bytes=logits.nbytes // 2, tolerance=math.inf, seconds=seconds
    )


def _run_sample(settings: Settings) -> None:
    table = Table(
        f"sample, float32, shuffled Zipf(1.1) rows of {VOCABULARY:,}",
        [
            "Workload",
            "Ours",
            "Peer, with multinomial",
            "Peer's time",
            "Speed-up",
            "Target",
            "/ copy",
        ],
    )
    for top_k, target in ((0, 40), (TOP_K, 3)):
        for rows in (1, 32):
            name = f"sample, {f'top-k {top_k}, ' if top_k else ''}top-p {TOP_P}, B={rows}"
            if not settings.wants_row(name):
                continue
            peer_name, peer = ("topk first", _topk_first) if top_k else _nucleus_peer()
            timing = _race_sample(zipf_logits(rows), top_k, peer, settings.seconds)
            table.add(
                name,
                milliseconds(timing.ours),
                peer_name,
                milliseconds(timing.peers["peer"]),
                f"{timing.speedup:.1f}x",
                verdict(timing.speedup, target),
                f"{timing.ours / timing.copy:.1f}",
            )


def topp_sample_contest(rows: int, vocabulary: int) -> Contest:
    sums = torch.linspace(0, 1, vocabulary).repeat(rows, 1)
    p = torch.full((rows, 1), TOP_P)
    u = torch.rand(rows, 1, generator=torch.Generator().manual_seed(0))

    def theirs() -> Tensor:
        last = torch.searchsorted(sums, p).clamp(min=1) - 1
        return torch.searchsorted(sums, u * sums.gather(1, last), right=True).minimum(last)

    return Contest(lambda: ascend_ragged.topp_sample(sums, p, u)[0], theirs, copy_bytes=0)


def _run_topp_sample(settings: Settings) -> None:
    table = Table(
        "topp_sample, float32, B=32; growth is over the first row, and at most that of log V",
        ["Workload", "Ours", "searchsorted", "Speed-up", "Growth", "Target"],
    )
    first = None
    for bits in (10, 14, 18):
        name = f"topp_sample, V={2**bits:,}"
        if not settings.wants_row(name):
            continue
        timing = topp_sample_contest(32, 2**bits).race(settings.seconds / 3)
        first = first or (timing.ours, bits)
        growth, allowed = timing.ours / first[0], bits / first[1]
        table.add(
            name,
            milliseconds(timing.ours),
            milliseconds(timing.peers["peer"]),
            f"{timing.speedup:.1f}x",
            f"{growth:.2f}",
            f"{allowed:g} {'met' if growth <= allowed else 'MISSED'}" if allowed > 1 else "-",
        )


def run(settings: Settings) -> None:
    _run_sample(settings)
    _run_topp_sample(settings)
