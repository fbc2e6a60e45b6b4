"""The drop-ins treat the caller's tensors as their peers do.

flash-attn's `unpad_input` and `pad_input` and Hugging Face's warpers all return a new tensor, save
neither it nor their input for the backward pass, and give a dense gradient.
"""

import pytest
import torch

from ascend_ragged import LogitsFilter, pad_input, unpad_input

pytestmark = pytest.mark.one_core_count

MASKS = {"holes": torch.tensor([[0, 1, 1], [1, 0, 0]]), "full": torch.ones(2, 3, dtype=torch.int64)}
ROWS = torch.arange(6)


def warp(x, temperature):
    dropped = x < x.topk(2).values[:, -1:]
    return (x / temperature[:, None]).masked_fill(dropped, -torch.inf)


# Ours, what the peer computes, the input's shape, and the other tensor that both take.
DROP_INS = {
    **{
        f"unpad_input-{name}": (
            lambda x, mask: unpad_input(x, mask)[0],
            lambda x, mask: x[mask.bool()],
            (2, 3, 4),
            mask,
        )
        for name, mask in MASKS.items()
    },
    **{
        f"pad_input-{len(rows)}": (
            lambda x, rows: pad_input(x, rows, 2, 3),
            lambda x, rows: x.new_zeros(6, 4).index_put((rows,), x).view(2, 3, 4),
            (len(rows), 4),
            rows,
        )
        for rows in (ROWS, ROWS[1::2])
    },
    "LogitsFilter": (
        lambda x, temperature: LogitsFilter(temperature=temperature, top_k=2)(None, x),
        warp,
        (2, 5),
        torch.tensor([0.5, 1.0]),
    ),
    "LogitsFilter-off": (lambda x, _: LogitsFilter()(None, x), lambda x, _: x / 1, (2, 5), ROWS),
}
each_drop_in = pytest.mark.parametrize(
    ("ours", "peer", "shape", "other"), DROP_INS.values(), ids=DROP_INS
)


@each_drop_in
@pytest.mark.parametrize("transposed", [False, True])
def test_input_and_result_may_be_changed_afterwards(transposed, ours, peer, shape, other, backend):
    values = torch.randn(shape)
    if transposed:
        values = values.transpose(0, 1).contiguous().transpose(0, 1)

    def outcome(function, put):
        x = put(values).requires_grad_() * 1
        out = function(x, put(other))
        out.mul_(2)
        x_before = x.detach().clone()
        edge = torch.autograd.graph.get_gradient_edge(x)
        x.zero_()
        (gradient,) = torch.autograd.grad(out, edge, torch.full_like(out, 3))
        return out.cpu(), x_before.cpu(), gradient.cpu()

    torch.testing.assert_close(outcome(ours, backend.put), outcome(peer, torch.clone))


@each_drop_in
def test_the_gradient_has_memory_of_its_own(ours, peer, shape, other, backend):
    x = backend.put(torch.randn(shape)).requires_grad_()
    out = ours(x, backend.put(other))
    pull = torch.ones_like(out)
    (gradient,) = torch.autograd.grad(out, x, pull)
    assert gradient.is_contiguous()
    gradient.zero_()
    assert pull.cpu().all()


@each_drop_in
def test_an_input_made_in_inference_mode(ours, peer, shape, other, backend):
    values = torch.randn(shape)
    with torch.inference_mode():
        x, given = backend.put(values), backend.put(other)
    out = ours(x, given)
    assert not out.is_inference()
    torch.testing.assert_close(out.cpu(), peer(values, other))


@pytest.mark.parametrize("name", ["unpad_input-holes", "LogitsFilter"])
def test_a_mask_or_setting_is_not_saved(name, backend):
    """So it may come from a validation pass, and its buffer may be used again."""
    ours, peer, shape, other = DROP_INS[name]
    values = torch.randn(shape, requires_grad=True)
    with torch.inference_mode():
        given = backend.put(other)
    x = backend.put(values).requires_grad_()
    out, expected = ours(x, given), peer(values, other)
    with torch.inference_mode():
        given.zero_()
    for result in (out, expected):
        result.backward(torch.ones_like(result))
    torch.testing.assert_close(x.grad.cpu(), values.grad)


def test_indices_made_in_inference_mode(backend):
    with torch.inference_mode():
        indices = backend.put(ROWS[1::2].clone())
    x = backend.put(torch.randn(3, 4)).requires_grad_()
    pull = torch.randn(2, 3, 4)
    pad_input(x, indices, 2, 3).backward(backend.put(pull))
    assert torch.equal(x.grad.cpu(), pull.view(6, 4)[1::2])


@pytest.mark.parametrize(
    ("call", "peers_error"),
    [
        (lambda: unpad_input(torch.ones(2, 3, 4), torch.ones(2, 9)), RuntimeError),
        (lambda: pad_input(torch.ones(2, 4), ROWS, 2, 3), RuntimeError),
        (lambda: pad_input(torch.ones(6, 4), ROWS.float(), 2, 3), IndexError),
        (lambda: LogitsFilter(top_k=1.5)(None, torch.ones(2, 5)), ValueError),
        (lambda: LogitsFilter(top_p=0.5)(None, torch.ones(())), IndexError),
    ],
)
def test_a_clause_for_the_peers_error_catches_ours(call, peers_error):
    with pytest.raises(peers_error, match="expected"):
        call()
