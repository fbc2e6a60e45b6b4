"""What hostile calls have found, one test for each fault."""

import pytest
import torch
from torch import inf, nan

from ops.packed_softmax import oracle
from ops.packed_softmax.verify import FORMS, Scores
from ops.padding.verify import verify_pad_input
from support.bits import assert_same_bits, random_bits
from support.errors import assert_raises_exactly

from .verdicts import assert_equal, close_to

ops = torch.ops.ascend_ragged
pytestmark = pytest.mark.one_core_count


def integers(*values):
    return torch.tensor(values, dtype=torch.int64)


@pytest.mark.parametrize(
    ("message", "shape", "call"),
    [
        ("unpad_input: attention_mask", [2**62, 0], lambda x: ops._mask_sizes(x, None)),
        ("sample: logits", [1, 2**62], lambda x: ops.sample(x, 1.0, 40)),
        ("filter_logits: logits", [0, 2**63 - 1], ops.filter_logits),
        ("repeat: x", [2**25, 0, 2**25], lambda x: ops.repeat(x, [1, 1, 1])),
    ],
)
def test_size_whose_byte_count_would_wrap_is_refused(message, shape, call, backend):
    x = backend.put(torch.zeros(())).expand(shape)
    message += f" has shape {shape}, expected nonzero sizes that multiply to under 2^50"
    assert_raises_exactly(ValueError, message, lambda: call(x))


def test_edge_dot_of_no_heads_and_vast_depth_ends(backend):
    features = torch.zeros(2, 0, 2**48)
    dots = ops.edge_dot(*map(backend.put, (features, features, integers(0, 1), integers(1, 1))))
    assert dots.shape == (2, 0)


@pytest.mark.backends("portable", "model", "npu", "cuda")
def test_edge_dot_of_no_depth_spoils_a_bad_edge(unchecked):
    features = torch.zeros(2, 1, 0)
    dots = unchecked.run(ops.edge_dot, features, features, integers(0, 5), integers(0, 1))
    assert_equal(dots, torch.tensor([[0], [nan]]))


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("scale", [1e200, -1e200, 1e-60])
def test_softmax_with_a_scale_beyond_float32(form, scale, backend):
    x = Scores.random([3, 5], 2).x
    y = backend.run(form.softmax, x, form.lengths([3, 5]), 2, scale=scale, causal=True)
    close_to(oracle.softmax(x, [3, 5], 2, scale, True), x.dtype).verify(y)


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize(
    ("scale", "y", "g"), [(1e200, 0, 1), (1e-60, 0.5, inf), (1e30, 1e-42, 0.3)]
)
def test_softmax_gradient_with_an_extreme_scale(form, scale, y, g, backend):
    y, g = torch.tensor([y, 0.5, 0.5, 0.5]), torch.tensor([1.0, g, 1, 1])
    gradient = backend.run(form.gradient, y, g, form.lengths([2]), 1, scale=scale)
    close_to(oracle.softmax_grad(y, g, [2], 1, scale), y.dtype).verify(gradient)


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
def test_rows_of_one_wide_unsigned_integer(dtype, backend):
    tokens = random_bits((3,), dtype)
    verify_pad_input(backend, tokens, integers(4, 0, 2), 2, 3)
    assert_same_bits(backend.run(ops._gather_rows, tokens, integers(1, 2)), tokens[1:])


def test_sum_of_integer_copies_is_refused(backend):
    copies = backend.put(torch.ones(4, dtype=torch.int16))
    message = "_sum_repeats: copies has dtype int16, expected a floating or complex type"
    assert_raises_exactly(TypeError, message, lambda: ops._sum_repeats(copies, [2], [2]))


def test_sum_of_complex_copies_keeps_an_infinity_to_its_part(backend):
    total = backend.run(ops._sum_repeats, torch.tensor([1 + 1j, complex(inf, 2)]), [1], [2])
    assert torch.view_as_real(total).tolist() == [[inf, 3]]


def test_absurd_count_of_glibc_draws_fails_at_once():
    with pytest.raises(RuntimeError, match="allocate"):
        ops._glibc_uniform([1], 2**48)


def test_lone_row_with_a_stride_that_overflows_in_bytes(backend):
    """Only UBSan sees the overflow."""
    row = torch.tensor([1.0, 2.0]).as_strided((1, 2), (2**62, 1))
    assert backend.run(ops._gather_rows, row, integers(0, 0)).tolist() == [[1, 2], [1, 2]]


@pytest.mark.backends("cpu", "portable")
def test_gather_from_over_2_to_the_32_empty_rows(backend):
    assert ops._gather_rows(torch.empty(2**32 + 1, 0), integers(4, 2**32)).shape == (2, 0)
