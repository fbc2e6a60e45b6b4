"""`token_logprobs` with its backward, beside `cross_entropy` and `log_softmax`: time and memory."""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

import ascend_ragged
from harness import Call, Contest, Race, Settings, draw, run_races, scratch_bytes, with_backward
from tables import Table, judged

ROWS, VOCABULARY = 512, 49_152
TITLE = f"token_logprobs with backward: bfloat16 [{ROWS}, {VOCABULARY}]"


def _logits() -> Tensor:
    return 3 * draw([ROWS, VOCABULARY], torch.bfloat16)


def _contest(with_entropy: bool) -> Contest:
    logits, tokens = _logits(), torch.arange(ROWS) * (VOCABULARY // ROWS)

    def ours(x: Tensor) -> Tensor:
        if with_entropy:
            return torch.add(*ascend_ragged.token_logprobs(x, tokens, return_entropy=True))
        return ascend_ragged.token_logprobs(x, tokens)

    def theirs(x: Tensor) -> Tensor:
        if not with_entropy:
            return -cross_entropy(x, tokens, reduction="none").float()
        logs = x.log_softmax(1)
        return (logs.gather(1, tokens[:, None])[:, 0] - (logs.exp() * logs).sum(1)).float()

    mine, peer = (with_backward(f, draw([ROWS]), logits) for f in (ours, theirs))
    name = "log_softmax" if with_entropy else "cross_entropy"
    # The peers round every step to bfloat16.
    return Contest(mine, {name: peer}, logits.nbytes, tolerance=0.05)


def _sampler(raw: bool) -> Call:
    def logprobs(x: Tensor) -> Tensor:
        return ascend_ragged.sample_with_logprobs(x, top_n=5, raw=raw, top_p=0.9)[1]

    return with_backward(logprobs, draw([ROWS]), _logits())


def _measure_memory(settings: Settings) -> None:
    table = Table(
        f"{TITLE}; peak memory beyond the gradient, over the logits' size",
        ["Workload".ljust(44), "Ours", "Peer"],
    )

    def held(call: Call) -> float:
        return scratch_bytes(call) / (2 * ROWS * VOCABULARY)

    for with_entropy in (False, True):
        if settings.wants_row(name := "memory, token_logprobs" + " with entropy" * with_entropy):
            contest = _contest(with_entropy)
            (peer,) = contest.peers.values()
            table.add(name, judged(held(contest.ours), 0.1), f"{held(peer):.2f}")
    for raw in (True, False):
        if settings.wants_row(name := f"memory, sample_with_logprobs, {'raw' if raw else 'top-p'}"):
            table.add(name, judged(held(_sampler(raw)), 0.1), "")


def run(settings: Settings) -> None:
    races = [
        Race("token_logprobs", partial(_contest, False), 2.5),
        Race("token_logprobs with entropy", partial(_contest, True), 5),
    ]
    run_races(TITLE, races, settings)
    _measure_memory(settings)
