import pytest
import torch

from ascend_ragged import unpad_input
from support.bits import BYTE_TYPES, OTHER_TYPES, random_bits
from support.layouts import LAYOUTS

from .verify import verify_unpad_input


def right_padded(batch, seqlen):
    return torch.arange(seqlen) < torch.randint(seqlen + 1, (batch, 1))


def holes(batch, seqlen, share=0.6):
    return torch.rand(batch, seqlen) < share


# name: (the mask, a token's shape)
CASES = {
    "no_rows": (lambda: holes(0, 5), (3,)),
    "no_columns": (lambda: holes(3, 0), (3,)),
    "empty_tokens": (lambda: holes(3, 5), (2, 0)),
    "none_kept": (lambda: holes(7, 70, 0), (3,)),
    "all_kept": (lambda: holes(7, 70, 1), (8,)),
    "right_padding": (lambda: right_padded(65, 67), (24,)),
    "left_padding": (lambda: right_padded(64, 64).flip(1), (2, 3, 5)),
    "holes": (lambda: holes(33, 129), (7,)),
    "batch_5000": (lambda: holes(5000, 3), ()),
    "one_column": (lambda: holes(9001, 1), (1,)),
    "row_longer_than_ub": (lambda: holes(2, 100_003, 0.02), ()),
    "token_longer_than_ub": (lambda: torch.tensor([[0, 1], [1, 1]]), (50_003,)),
}


@pytest.mark.parametrize("name", CASES)
def test_case(name, backend):
    mask, token = CASES[name][0](), CASES[name][1]
    verify_unpad_input(backend, random_bits((*mask.shape, *token), torch.float32), mask)


@pytest.mark.backends("model")
@pytest.mark.parametrize("halves", [1, 2, 3, 7, 8])
def test_narrow_tokens_among_holes(halves, backend):
    mask = torch.cat([holes(9, 500), holes(12, 500, 0.2), right_padded(4, 500)])
    verify_unpad_input(backend, random_bits((*mask.shape, halves), torch.int16), mask)


@pytest.mark.one_core_count
def test_left_padding_and_holes_by_hand(backend):
    ids = torch.tensor([[0, 7, 8], [4, 0, 6]])
    tokens, indices, cu_seqlens, longest, used = unpad_input(*map(backend.put, (ids, ids != 0)))
    assert tokens.tolist() == [7, 8, 4, 6]
    assert (indices.tolist(), cu_seqlens.tolist()) == ([1, 2, 3, 5], [0, 2, 4])
    assert (longest, used.tolist()) == (2, [2, 2])


@pytest.mark.one_core_count
@pytest.mark.parametrize("element", BYTE_TYPES + OTHER_TYPES)
def test_hidden_of_any_type(element, backend):
    for token in ((), (5,), (32,)):
        verify_unpad_input(backend, random_bits((5, 21, *token), element), holes(5, 21))


def awkward_mask(batch, seqlen, dtype):
    """Values that a narrower type, or a look at the bits alone, would misjudge."""
    if dtype.is_complex:
        values = [0, complex(-0.0, -0.0), 1, 1j, -2]
    elif dtype.is_floating_point:
        info = torch.finfo(dtype)
        values = [0, -0.0, -0.0, 1, -0.5, info.smallest_normal * info.eps, info.max, torch.nan]
    elif dtype is torch.bool:
        values = [False, True]
    else:
        info = torch.iinfo(dtype)
        values = [0, 0, 0, 1, 2 ** (info.bits // 2), info.min, info.max]
    picks = torch.randint(len(values), (batch * seqlen,))  # Torch 2.7 cannot index float8.
    return torch.tensor(values, dtype=dtype).index_select(0, picks).view(batch, seqlen)


@pytest.mark.one_core_count
@pytest.mark.parametrize("element", BYTE_TYPES + OTHER_TYPES)
def test_masks_of_any_type(element, backend):
    hidden, mask = torch.randn(9, 75, 2), awkward_mask(9, 75, element)
    verify_unpad_input(backend, hidden, mask)
    verify_unpad_input(backend, hidden, holes(9, 75, 0.3), mask)


@pytest.mark.parametrize("shape", [(5, 40), (700, 3), (2, 20_001)])
def test_unused_mask(shape, backend):
    mask, unused = holes(*shape, 0.1).long(), holes(*shape, 0.1).int()
    verify_unpad_input(backend, torch.randn(shape), mask, unused)


@pytest.mark.one_core_count
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(layout, backend):
    args = torch.randn(6, 19, 2, 3), holes(6, 19).int(), holes(6, 19, 0.2).half()
    verify_unpad_input(backend, *map(layout, args))


@pytest.mark.one_core_count
def test_expanded_inputs(backend):
    verify_unpad_input(backend, torch.randn(19, 1).expand(6, 19, 4), holes(1, 19).expand(6, 19))


@pytest.mark.one_core_count
@pytest.mark.parametrize(
    ("sizes", "longest"),
    [({"total_tokens": 3}, 2), ({"max_seqlen": 9}, 9), ({"total_tokens": 3, "max_seqlen": 9}, 9)],
)
def test_given_sizes(sizes, longest, backend):
    ids = backend.put(torch.tensor([[5, 0, 6], [0, 7, 0]]))
    results = unpad_input(ids, ids, **sizes)
    assert (results[0].tolist(), results[3]) == ([5, 6, 7], longest)
