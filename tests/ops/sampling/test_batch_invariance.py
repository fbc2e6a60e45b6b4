"""A row's results have the same bits in any batch, on any number of threads or cores."""

import pytest
import torch

import npu_model
from ascend_ragged import filter_logits, sample, sample_with_logprobs
from support.backends import same_bits, with_threads

pytestmark = pytest.mark.one_core_count


def test_a_draw_near_a_boundary(backend):
    row = (torch.randn(1, 49152) * 2).bfloat16()
    alone, among_many = (
        backend.run(sample, row.repeat(rows, 1), seeds=[49] * rows, offsets=3) for rows in (1, 64)
    )
    assert among_many.tolist() == alone.tolist() * 64


@pytest.mark.parametrize(
    ("vocabulary", "dtype"),
    [(1001, torch.float32), (9001, torch.float32), (20_003, torch.bfloat16)],
)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"temperature": 0.7, "top_p": 0.9},
        {"top_k": 5000, "top_p": 0.95, "min_p": 1e-4},
        {"top_k": 20, "top_p": 0.8},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_a_row_is_the_same_in_any_batch(settings, vocabulary, dtype, backend):
    logits = (2 * torch.randn(7, vocabulary)).to(dtype)

    def results(rows):
        x, draws = backend.put(logits[rows]), {"seeds": rows, "offsets": 0}
        found = [
            filter_logits(x, **settings),
            *sample_with_logprobs(x, top_n=3, **settings, **draws),
            *sample_with_logprobs(x, top_n=3, raw=True, **settings, **draws),
        ]
        return [result.cpu() for result in found]

    expected = results(list(range(7)))
    for rows, threads, cores in (([3], 1, 48), ([5, 0], 3, 7), ([6, 2, 1], 2, 1)):
        if backend.kind == "model":
            npu_model.enable(cores=cores)
        with with_threads(threads):
            for actual, whole in zip(results(rows), expected, strict=True):
                assert same_bits(actual, whole[rows])
