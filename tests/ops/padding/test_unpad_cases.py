import pytest
import torch

from ascend_ragged import unpad
from support.bits import random_bits
from support.layouts import LAYOUTS

from .verify import assert_unpadded, unpad_arguments, verify_unpad


def mixed(batch, width):
    return width, lambda: torch.randint(width + 1, (batch,)).tolist()


# name: (S, the lengths)
CASES = {
    "no_rows": (5, lambda: []),
    "no_columns": (0, lambda: [0, 0, 0]),
    "one_token": (1, lambda: [1]),
    "all_padding": (9, lambda: [0] * 11),
    "no_padding": (9, lambda: [9] * 11),
    "every_length": (70, lambda: list(range(71))),
    "batch_64": mixed(64, 128),
    "batch_65": mixed(65, 33),
    "batch_5000": mixed(5000, 7),
    "batch_30000_width_1": mixed(30_000, 1),
    "mostly_empty": (3, lambda: [0] * 4000 + [2] + [0] * 5000 + [3, 0]),
    "width_4097": (4097, lambda: [4096, 0, 4097, 1]),
    "row_longer_than_ub": (30_001, lambda: [29_999, 30_001]),
}


@pytest.mark.parametrize("name", CASES)
def test_case(name, backend):
    width, lengths = CASES[name][0], CASES[name][1]()
    verify_unpad(backend, random_bits((len(lengths), width), torch.int64), lengths)


@pytest.mark.one_core_count
def test_known_results(backend):
    args = unpad_arguments(torch.tensor([[1, 2, 0], [3, 0, 0], [4, 5, 6]]), [2, 1, 3])
    assert [result.tolist() for result in backend.run(unpad, *args)] == [
        [[1, 2, 3, 4, 5, 6, 0, 0, 0]],
        [[0], [1], [3]],
        [[0, 0, 1, 3, 3, 3, 0, 0, 0]],
    ]


@pytest.mark.one_core_count
@pytest.mark.parametrize("ids_dtype", [torch.int64, torch.int32])
@pytest.mark.parametrize("dtype", [torch.int64, torch.int32])
@pytest.mark.parametrize("flat", [False, True])
def test_other_widths_and_flat_forms(flat, dtype, ids_dtype, backend):
    ids, lengths = random_bits((70, 37), ids_dtype), mixed(70, 37)[1]()
    verify_unpad(backend, ids, lengths, dtype=dtype, token_dtype=ids_dtype, flat=flat)


@pytest.mark.one_core_count
def test_results_follow_the_offsets_not_the_lengths(backend):
    ids, lengths = random_bits((9, 6), torch.int64), mixed(9, 6)[1]()
    _, offsets, tokens, seq_len = unpad_arguments(ids, lengths)
    for args in (
        (offsets.flatten().long(), tokens.sum(), seq_len),
        (offsets, tokens, seq_len.flatten().long()),
    ):
        assert_unpadded(backend.run(unpad, ids, *args), ids, lengths, args[0])


@pytest.mark.backends("cpu", "portable")
def test_one_input_left_out(backend):
    ids, offsets, tokens, seq_len = unpad_arguments(random_bits((3, 4), torch.int64), [4, 0, 2])
    for args in ((None, tokens), (offsets, None)):
        assert_unpadded(backend.run(unpad, ids, *args, seq_len), ids, [4, 0, 2], offsets)


@pytest.mark.one_core_count
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(layout, backend):
    ids, lengths = random_bits((21, 13), torch.int64), mixed(21, 13)[1]()
    args = unpad_arguments(ids, lengths)
    assert_unpadded(backend.run(unpad, *map(layout, args)), ids, lengths, args[1])
