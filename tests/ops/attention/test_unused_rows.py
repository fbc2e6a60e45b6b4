"""What takes no part in a result changes neither it nor a gradient, whatever it holds."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import ascend_ragged as ragged
from support.properties import draw_seed, seeded
from support.unused import not_among, spoiled

from .problem import KINDS, Problem

pytestmark = pytest.mark.one_core_count
OF_TARGETS = {"query", "target_score", "target"}
OF_SOURCES = {"key", "value", "source_score", "source"}
OF_EDGES = {"bias", "edge_term", "edge_attr"}


@pytest.mark.parametrize("kind", KINDS)
@seeded(8)
@given(
    counts=st.tuples(st.integers(1, 30), st.integers(1, 30)),
    columns=st.sampled_from([1, 60]),
    self_loops=st.booleans(),
    data=st.data(),
)
def test_attention(counts, columns, self_loops, data, kind, backend):
    draw_seed(data)
    clean = Problem.with_everything(
        kind, edges=25, counts=counts, columns=columns, self_loops=self_loops
    )
    clean.edge_index[:, 3] = 0
    src, dst = torch.cat(
        [clean.edge_index, torch.arange(min(counts) * self_loops).expand(2, -1)], 1
    )
    replaced = (src == dst) & (torch.arange(len(src)) < 25) & self_loops
    unused = (
        dict.fromkeys(OF_SOURCES, not_among(src, counts[0]))
        | dict.fromkeys(OF_TARGETS, lonely := not_among(dst, counts[1]))
        | dict.fromkeys(OF_EDGES, replaced)
    )
    dirty = replace(
        clean.with_floats(
            **{n: spoiled(t, unused[n]) for n, t in clean.floats.items() if n in unused}
        ),
        grads=(spoiled(clean.grads[0], lonely), spoiled(clean.grads[1], replaced)),
    )
    assert_close(dirty.outcome(backend), clean.outcome(backend), rtol=0, atol=0)


@seeded(8)
@given(depth=st.integers(1, 20), data=st.data())
def test_edge_operators(depth, data, backend):
    draw_seed(data)
    src, dst = torch.randint(20, (2, 15))
    clean = [torch.randn(20, 2, depth) for _ in range(4)]
    unused = [not_among(ids, 20) for ids in (dst, src, src, dst)]

    def outcome(tensors):
        *leaves, grad = map(backend.put, tensors)
        query, key, value = (leaf.requires_grad_() for leaf in leaves)
        ends = backend.put(src), backend.put(dst)
        out = ragged.edge_aggregate(ragged.edge_dot(query, key, *ends), value, *ends, 20)
        return out, torch.autograd.grad(out, leaves, grad)

    assert_close(outcome(map(spoiled, clean, unused)), outcome(clean), rtol=0, atol=0)
