"""The page's two layers equal the formula for each edge, biases included."""

import pytest
import torch
from torch_geometric.utils import scatter, softmax

from ascend_ragged import Graph
from support.processes import ROOT

from .test_docs import samples


@pytest.fixture(scope="module")
def page():
    names = {}
    for sample in samples(ROOT / "docs" / "trajectory-models.md"):
        exec(sample, names)
    return names


def per_edge(query, keys, values, dst, heads):
    query, keys, values = (rows.unflatten(1, (heads, -1)) for rows in (query, keys, values))
    weights = softmax((query[dst] * keys).sum(2) / keys.shape[2] ** 0.5, dst, num_nodes=len(query))
    return scatter(weights[..., None] * values, dst, dim_size=len(query)).flatten(1)


@pytest.mark.one_core_count
@pytest.mark.parametrize("edges", [12, 200], ids=["at the edges", "at the nodes"])
@pytest.mark.parametrize("kind", ["RelativeAttention", "NeighbourAttention"])
def test_equals_the_formula(kind, edges, page, backend):
    layer, (src, dst) = page[kind](16, 2).eval(), (torch.randint(n, (edges,)) for n in (30, 8))
    sources, targets, r = (torch.randn(rows, 16) for rows in (30, 8, edges))
    assert all(module.bias.all() for module in layer.children())
    wide = layer.double()
    if kind == "RelativeAttention":
        rows = [wide.to_k(sources.double())[src], wide.to_v(sources.double())[src]]
        rows = rows[0] + wide.to_k_r(r.double()), rows[1] + wide.to_v_r(r.double())
        expected, inputs = (
            per_edge(wide.to_q(targets.double()), *rows, dst, 2),
            (sources, targets, r),
        )
    else:
        rows = wide.lin_k(r.double()), wide.lin_v(r.double())
        expected, inputs = per_edge(wide.lin_q(targets.double()), *rows, dst, 2), (targets, r)

    def outcome(out):
        gradients = torch.autograd.grad(out.square().sum(), list(layer.parameters()))
        return [tensor.cpu().double() for tensor in (out, *gradients)]

    expected, graph = outcome(expected), Graph(backend.put(torch.stack([src, dst])), (30, 8))
    actual = outcome(layer.float().to(backend.device)(*map(backend.put, inputs), graph))
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
