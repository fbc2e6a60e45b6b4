"""The sampling operators beside Hugging Face, `topk` and `searchsorted`."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import TopPLogitsWarper

import ascend_ragged
import ascend_ragged.hf
from harness import Call, Contest, Race, Settings, draw, run_races
from workloads import TOP_K, TOP_P, VOCABULARY, sampling_extras, zipf_logits

from . import scores


def _topk_first(logits: Tensor) -> tuple[Tensor, Tensor | None]:
    """The filtered logits, and their token ids unless they are still in id order."""
    ranked, ids = logits.topk(TOP_K)
    shares = ranked.softmax(1)
    return ranked.masked_fill(shares.cumsum(1) - shares >= TOP_P, -math.inf), ids


def _hugging_face(logits: Tensor) -> tuple[Tensor, Tensor | None]:
    return TopPLogitsWarper(TOP_P)(None, logits), None


def _sample(rows: int, top_k: int) -> Contest:
    logits = zipf_logits(rows)
    name, peer = ("topk first", _topk_first) if top_k else ("Hugging Face", _hugging_face)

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
    return Contest(ours, {name: theirs}, logits.nbytes // 2, tolerance=math.inf)


def _topp_sample(rows: int, vocabulary: int, searches: bool) -> Contest:
    sums = torch.linspace(0, 1, vocabulary).repeat(rows, 1)
    p = torch.full((rows, 1), TOP_P)
    u = torch.rand(rows, 1, generator=torch.Generator().manual_seed(0))
    peers = {"(c < p).sum(1)": lambda: (sums < p).sum(1).int()}
    if searches:
        peers = {"searchsorted": lambda: torch.searchsorted(sums, p, out_int32=True)[:, 0]}
    return Contest(lambda: ascend_ragged.topp_sample(sums, p, u)[1], peers)


def _processor(rows: int, dtype: torch.dtype) -> Contest:
    logits = zipf_logits(rows).to(dtype)
    ours = partial(ascend_ragged.LogitsFilter(temperature=0.7, top_p=TOP_P), logits, logits)
    plain = partial(ascend_ragged.filter_logits, logits, temperature=0.7, top_p=TOP_P)
    return Contest(ours, {"our filter_logits": plain}, tolerance=math.inf)


def _inside_generate(dtype: torch.dtype) -> Contest:
    """A bfloat16 model's rows often have ties at the cut, and then go through both filters."""
    logits, ids = zipf_logits(32).to(dtype).float(), torch.zeros(32, 1, dtype=torch.int64)
    ours: Any = ascend_ragged.hf._Warpers([TopPLogitsWarper(TOP_P)])
    theirs = {"Hugging Face": partial(ours.warpers, ids, logits)}
    return Contest(partial(ours, ids, logits), theirs, tolerance=math.inf)


def _beside_top_p(rows: int, call: Callable[..., Any]) -> Contest:
    logits = zipf_logits(rows)
    top_p = partial(ascend_ragged.sample, logits, top_p=TOP_P)
    return Contest(partial(call, logits), {"our top-p": top_p}, tolerance=math.inf)


def _short_rows() -> Contest:
    logits = draw([262_144, 2])
    peers = {
        "multinomial": lambda: torch.multinomial(logits.softmax(1), 1),
        "cumsum": lambda: (logits.softmax(1).cumsum(1) < torch.rand(len(logits), 1)).sum(1),
    }
    return Contest(partial(ascend_ragged.sample, logits), peers, tolerance=math.inf)


def _many_seeds() -> Contest:
    def call(rows: int) -> Call:
        sums, p = torch.linspace(0, 1, 64).repeat(rows, 1), torch.full((1, 1), TOP_P)
        return partial(
            lambda seeds: ascend_ragged.topp_sample(sums, p, rand_seed=seeds)[0], list(range(rows))
        )

    return Contest(call(5_120), {"our 512 seeds": call(512)}, tolerance=math.inf)


def _races() -> Iterator[Race]:
    for rows in (1, 32):
        yield Race(f"top-p {TOP_P}, B={rows}", partial(_sample, rows, 0), 60)
        yield Race(f"top-k {TOP_K}, top-p {TOP_P}, B={rows}", partial(_sample, rows, TOP_K), 3)
        for name, call in sampling_extras(rows, "cpu").items():
            yield Race(f"{name}, B={rows}", partial(_beside_top_p, rows, call), 0.667)


def run(settings: Settings) -> None:
    run_races(f"sample: float32, shuffled Zipf(1.1) rows of {VOCABULARY:,}", _races(), settings)
    races = [
        Race(f"topp_sample, [32, {v}]", partial(_topp_sample, 32, v, True), None)
        for v in (2**10, 2**18)
    ]
    races.append(
        Race(
            f"topp_sample, [32, {2**18}], beside a count",
            partial(_topp_sample, 32, 2**18, False),
            20,
        )
    )
    for dtype in (torch.float32, torch.bfloat16):
        name = f"LogitsFilter, {str(dtype).removeprefix('torch.')}, B=32"
        races.append(Race(name, partial(_processor, 32, dtype), 1 / 1.3))
        name = name.replace("LogitsFilter", "hf.fuse's top-p")
        races.append(Race(name, partial(_inside_generate, dtype), 0.95))
    races.append(Race("topp_sample, 5,120 seeds", _many_seeds, 0.1))
    races.append(Race("sample, [262144, 2]", _short_rows, 1))
    run_races("Sampling, other calls: float32 unless named", races, settings)
    scores.run(settings)
