import pytest
import torch

from ascend_ragged import pad_input
from support.accuracy import INDEX_TYPES
from support.bits import BYTE_TYPES, OTHER_TYPES, random_bits
from support.layouts import LAYOUTS

from .verify import verify_pad_input


def places(count, rows):
    return torch.randperm(rows)[:count]


# name: (tokens, batch, seqlen, a token's shape)
CASES = {
    "no_rows": (0, 0, 5, (3,)),
    "no_columns": (0, 3, 0, (3,)),
    "no_tokens": (0, 7, 70, (3,)),
    "empty_tokens": (4, 3, 5, (2, 0)),
    "no_gaps": (490, 7, 70, (8,)),
    "few_gaps": (2000, 33, 63, (2, 3, 5)),
    "batch_5000": (7001, 5000, 3, ()),
    "long_gaps": (9, 2, 100_003, ()),
    "token_longer_than_ub": (3, 1, 5, (50_003,)),
}


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
@pytest.mark.parametrize("name", CASES)
def test_case(name, order, backend):
    count, batch, seqlen, token = CASES[name]
    indices = places(count, batch * seqlen)
    if order == "sorted":
        indices = indices.sort().values
    verify_pad_input(backend, random_bits((count, *token), torch.float32), indices, batch, seqlen)


@pytest.mark.one_core_count
@pytest.mark.parametrize("element", BYTE_TYPES + OTHER_TYPES)
def test_tokens_of_any_type(element, backend):
    for token in ((), (5,), (32,)):
        verify_pad_input(backend, random_bits((60, *token), element), places(60, 105), 5, 21)


@pytest.mark.backends("model")
@pytest.mark.parametrize("halves", [1, 2, 3, 7, 8])
@pytest.mark.parametrize("order", ["sorted", "repeating", "one_swap"])
def test_narrow_tokens_among_short_gaps(order, halves, backend):
    indices = torch.randint(9000, (5000,)) if order == "repeating" else places(5000, 9000)
    indices = indices.sort().values
    if order == "one_swap":
        indices[[3000, 3001]] = indices[[3001, 3000]]
    verify_pad_input(backend, random_bits((5000, halves), torch.int16), indices, 9, 1010)


@pytest.mark.parametrize("index_dtype", INDEX_TYPES)
@pytest.mark.parametrize("order", ["descending", "sorted_but_the_last", "runs", "repeating"])
def test_order(order, index_dtype, backend):
    indices = {
        "descending": torch.arange(999, 0, -2),
        "sorted_but_the_last": torch.arange(0, 1000, 2).roll(-1),
        "runs": (places(20, 40)[:, None] * 25 + torch.arange(21)).flatten(),
        "repeating": torch.randint(300, (500,)) * 3,  # The last token that names a row is kept.
    }[order]
    verify_pad_input(backend, torch.randn(len(indices), 6), indices.to(index_dtype), 10, 100)


@pytest.mark.one_core_count
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(layout, backend):
    verify_pad_input(backend, layout(torch.randn(40, 2, 3)), layout(places(40, 63)), 7, 9)


@pytest.mark.backends("model")
@pytest.mark.parametrize("at", [0, 1022, 1023, 2045, 2046, 2498])
def test_one_swap_is_noticed_wherever_a_tile_of_indices_ends(at, backend):
    indices = torch.arange(2500) + torch.arange(2500) // 100 * 30
    indices[[at, at + 1]] = indices[[at + 1, at]]
    verify_pad_input(backend, random_bits((2500, 64), torch.float32), indices, 2, 2500)


@pytest.mark.backends("model")
@pytest.mark.parametrize("order", ["shuffled", "repeating", "runs"])
def test_many_narrow_rows_for_each_core(order, backend):
    """With few cores, each clears its share and then writes its tokens as they come."""
    starts, lengths = torch.randint(119_000, (500,)), torch.randint(1, 40, (500,))
    indices = {
        "shuffled": places(10_000, 120_000),
        "repeating": torch.randint(40, (10_000,)) * 2992,
        "runs": torch.cat([s + torch.arange(n) for s, n in zip(starts, lengths, strict=True)] * 2),
    }[order]
    verify_pad_input(backend, random_bits((len(indices),), torch.int16), indices, 4, 30_000)


@pytest.mark.backends("model")
@pytest.mark.parametrize("bad", [-1, 120_000, 2**32])
def test_a_bad_index_among_many_narrow_rows_spoils_them_all(bad, backend):
    indices = places(10_000, 120_000)
    indices[-2] = bad
    assert backend.run(pad_input, torch.ones(10_000).half(), indices, 4, 30_000).isnan().all()
