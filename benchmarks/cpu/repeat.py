"""repeat beside `Tensor.repeat`."""

from functools import partial

import torch

import ascend_ragged
from harness import Contest, Race, Settings, draw, run_races


def _repeat(shape: list[int], multiples: list[int]) -> Contest:
    x = draw(shape, torch.float16)
    ours = partial(ascend_ragged.repeat, x, multiples)
    return Contest(ours, {"PyTorch": partial(x.repeat, multiples)}, (x.nbytes + ours().nbytes) // 2)


def run(settings: Settings) -> None:
    rows = [
        ([1024, 1, 32, 1], [1, 1, 1, 2], 3),
        ([256, 2, 1, 1, 128], [1, 1, 1, 16, 1], 1),
        ([29, 3, 21, 15], [46, 1, 13, 1, 1], 1),
    ]
    races = [
        Race(f"{shape} by {by}", partial(_repeat, shape, by), goal) for shape, by, goal in rows
    ]
    run_races("repeat: float16", races, settings)
