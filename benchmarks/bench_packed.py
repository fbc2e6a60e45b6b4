"""The packed-sequence operators beside the PyTorch calls that they replace."""

from collections.abc import Callable, Iterator
from functools import partial

from harness import Contest, Settings, Table, milliseconds, verdict
from packed_contests import padding, random_lengths, repeat, softmax


def _rows() -> Iterator[tuple[str, Callable[[], Contest], float]]:
    short, long = random_lengths(32, 16, 127).tolist(), [903, 1692, 719, 140, 401, 823]
    yield "fast_softmax, short", partial(softmax, short, 12), 2.5
    yield "fast_softmax_grad, short", partial(softmax, short, 12, gradient=True), 3
    yield "fast_softmax, long", partial(softmax, long, 8), 2.5
    yield "fast_softmax_grad, long", partial(softmax, long, 8, gradient=True), 2
    yield "repeat [1024,1,32,1]", partial(repeat, [1024, 1, 32, 1], [1, 1, 1, 2]), 3
    yield "repeat [256,2,1,1,128]", partial(repeat, [256, 2, 1, 1, 128], [1, 1, 1, 16, 1]), 1
    yield "repeat [29,3,21,15]", partial(repeat, [29, 3, 21, 15], [46, 1, 13, 1, 1]), 1
    yield "unpad_input", partial(padding, 16, 512, 1024, restore=False), 1.2
    yield "pad_input", partial(padding, 16, 512, 1024, restore=True), 1.5


def run(settings: Settings) -> None:
    table = Table(
        "Packed sequences, half types",
        ["Workload", "Ours", "PyTorch", "Speed-up", "Target", "/ copy"],
    )
    for name, prepare, target in _rows():
        if not settings.wants_row(name):
            continue
        timing = prepare().race(settings.seconds)
        table.add(
            name,
            milliseconds(timing.ours),
            milliseconds(timing.peers["peer"]),
            f"{timing.speedup:.2f}x",
            verdict(timing.speedup, target),
            f"{timing.ours / timing.copy:.1f}",
        )
