"""Arguments as programs really pass them: taken where the meaning is plain, else named."""

import re

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import ascend_ragged as ragged
from support.compiling import compiled, not_on_torch_2_7

X, INDEX = torch.arange(5.0), torch.tensor([0, 2, 2, 1, 0])
VALUE, MASK = torch.arange(6.0).view(3, 1, 2), torch.tensor([[1, 1, 0], [1, 0, 0]])
LOGITS, STEPS = torch.arange(8.0).view(2, 4).sin(), torch.tensor([3, 3])
ops = torch.ops.ascend_ragged

WITH_A_SIZE = {
    "graph_softmax": lambda size: ragged.graph_softmax(X, INDEX, size(3)),
    "pyg.softmax": lambda size: ragged.pyg.softmax(X, INDEX, num_nodes=size(3)),
    "edge_aggregate": lambda size: ragged.edge_aggregate(X[:, None], VALUE, INDEX, INDEX, size(3)),
    "fast_softmax": lambda size: ragged.fast_softmax(X, [size(2), size(1)], size(1)),
    "fast_softmax, one list": lambda size: ragged.fast_softmax(X, size([2, 1]), 1),
    "torch.ops": lambda size: ops.fast_softmax(X, size([2, 1]), 1),
    "repeat": lambda size: ragged.repeat(X, size([2, 1])),
    "pad_input": lambda size: ragged.pad_input(X[:2], INDEX[:2], size(2), size(3)),
    "unpad_input": lambda size: ragged.unpad_input(
        VALUE.view(2, 3), MASK, total_tokens=size(3), max_seqlen=size(2)
    ),
    "top_k": lambda size: ragged.filter_logits(LOGITS, top_k=size(2), min_tokens_to_keep=size(3)),
}
FORMS = {
    "tensor": torch.tensor,
    "int32 tensor": lambda n: torch.tensor(n, dtype=torch.int32),
    "numpy": np.int32,
    "numpy array": np.array,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", WITH_A_SIZE)
def test_a_size_in_any_form(name, form):
    assert_close(WITH_A_SIZE[name](FORMS[form]), WITH_A_SIZE[name](lambda n: n), rtol=0, atol=0)


def test_the_peers_keywords():
    tokens, indices, *_ = ragged.unpad_input(hidden_states=MASK, attention_mask=MASK)
    assert torch.equal(
        ragged.pad_input(hidden_states=tokens, indices=indices, batch=2, seqlen=3), MASK
    )


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        (dict.fromkeys(["temperature", "top_k", "top_p", "min_p", "min_tokens_to_keep"]), {}),
        ({"top_k": -1}, {}),
        ({"top_k": 2**63}, {}),
        ({"top_k": 1, "min_tokens_to_keep": 2**70}, {}),
        ({"top_k": [None, 2]}, {"top_k": torch.tensor([-1, 2])}),
        ({"top_p": [0.5, 1]}, {"top_p": torch.tensor([0.5, 1])}),
        ({"top_p": np.array([0.5, 1])}, {"top_p": torch.tensor([0.5, 1])}),
        (
            {"top_p": torch.tensor(0.5), "temperature": np.float32(2)},
            {"top_p": 0.5, "temperature": 2},
        ),
    ],
    ids=str,
)
def test_a_setting_in_any_form(given, plain):
    assert torch.equal(ragged.filter_logits(LOGITS, **given), ragged.filter_logits(LOGITS, **plain))
    assert torch.equal(*(ragged.LogitsFilter(**s)(None, LOGITS) for s in (given, plain)))


def test_randomness_in_any_form():
    logits = torch.zeros(2, 1000)
    expected = ragged.sample(logits, seeds=torch.tensor([7, -1]), offsets=STEPS)
    assert torch.equal(ragged.sample(logits, seeds=[7, 2**64 - 1], offsets=3), expected)
    assert ragged.sample(logits, uniform=[0, 0.5005]).tolist() == [0, 500]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: ragged.edge_aggregate(None, VALUE, INDEX, INDEX, 3),
            "weight is None, expected a t",
        ),
        (lambda: ops.edge_aggregate(None, VALUE, INDEX, INDEX, 3), "weight is None, expected a t"),
        (lambda: ops.graph_softmax(X, None), "index is None, expected a tensor"),
        (lambda: ragged.graph_softmax(X, [0, 1]), "index is [0, 1], expected a tensor"),
        (lambda: ragged.graph_softmax(X, INDEX, 3.0), "num_nodes is 3.0, expected an integer"),
        (lambda: ragged.graph_softmax(X, INDEX, 2**63), f"num_nodes is {2**63}, expected a value"),
        (lambda: ragged.fast_softmax(X, [2, 1.5], 1), "q_seq_len[1] is 1.5, expected an integer"),
        (lambda: ragged.fast_softmax(X, [2, 1], 1, scale="2"), "scale is '2', expected a number"),
        (lambda: ragged.repeat(X, 2), "multiples is 2, expected a list of integers"),
        (lambda: ragged.pad_input(X, INDEX, None, 3), "batch is None, expected an integer"),
        (lambda: ragged.unpad_input(VALUE, None), "attention_mask is None, expected a tensor"),
        (lambda: ragged.unpad(MASK, seq_len=[2, 1]), "seq_len is [2, 1], expected a tensor"),
        (lambda: ragged.sample(LOGITS, top_k=0.5), "top_k is 0.5, expected an integer"),
        (lambda: ragged.sample(LOGITS, top_p="0.5"), "top_p is '0.5', expected a number"),
        (lambda: ragged.sample(LOGITS, seeds=2**64, offsets=0), f"seeds holds {2**64}, expected"),
        (lambda: ragged.topp_sample(LOGITS, 0.9), "top_p is 0.9, expected a tensor"),
    ],
)
def test_anything_else_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=rf"^\w+: {re.escape(message)}"):
        call()


def with_sizes_from_data(x, index):
    nodes, ids = index.unique(return_inverse=True)
    value, kept = x[nodes, None], x[index > 0]
    weight = ragged.graph_softmax(ragged.edge_dot(value, value, ids, ids), ids, nodes.shape[0])
    return (
        ragged.edge_aggregate(weight, value, ids, ids, nodes.shape[0]),
        ragged.graph_softmax(kept, index[index > 0], index.max() + 1),
        ragged.pad_input(x[nodes], nodes, 1, index.max() + 1),
        ragged.repeat(kept, [nodes.shape[0], 1]),
        ragged.filter_logits(kept, top_k=2),
    )


@not_on_torch_2_7
def test_sizes_that_depend_on_data_compile_whole(fresh_compiler):
    x = torch.randn(5, 3, requires_grad=True)
    actual, expected = (
        f(x, INDEX) for f in (compiled(with_sizes_from_data)[0], with_sizes_from_data)
    )
    assert_close(actual, expected)
    losses = (sum(t.nan_to_num(neginf=0).square().sum() for t in ts) for ts in (actual, expected))
    assert_close(*(torch.autograd.grad(loss, x) for loss in losses))
