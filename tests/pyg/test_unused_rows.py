"""NaN and infinities in a node that sends no message spoil nothing that they leave alone in PyG."""

import pytest
import torch
from torch_geometric import nn

from ascend_ragged import Graph
from support.unused import not_among, spoiled

from .compare import EDGES, FEATURES, NODES, assert_same, outcome
from .linear_layers import CASES, Case, of, weights

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.one_core_count]
ONLY_NEIGHBOURS = {
    "var": Case(of(nn.SimpleConv, "var"), weighted=False),
    "max and std": Case(of(nn.SimpleConv, ["max", "std"]), weighted=False),
    "LGConv": CASES["LGConv"],
}
LAYERS = CASES | ONLY_NEIGHBOURS


def with_silent_nodes(flow, dtype):
    """The last node has no edges, and the one before it only receives."""
    index = torch.randint(NODES - 2, (2, EDGES))
    index[1, :3] = NODES - 2
    x = spoiled(torch.randn(NODES, FEATURES), not_among(index[0], NODES)).to(dtype)
    return x, index if flow == "source_to_target" else index.flip(0)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("trains_x", [False, True])
def test_what_is_finite_in_pyg_is_the_same(trains_x, flow, name):
    case, (x, index) = LAYERS[name], with_silent_nodes(flow, torch.float64)
    x.requires_grad_(trains_x or not case.weighted)
    given, outcomes = [weights()] * case.weighted, []
    for layer in case.twins():
        layer.flow = flow
        outcomes.append(outcome(layer, *case.arguments(x, index, *given)))
    for ours, theirs in zip(*outcomes, strict=True):
        assert_same(ours[theirs.isfinite()], theirs[theirs.isfinite()])


@pytest.mark.parametrize("name", ONLY_NEIGHBOURS)
@pytest.mark.backends("cpu", "model")
def test_results_and_gradients_are_finite(name, backend):
    case, (x, index) = LAYERS[name], with_silent_nodes("source_to_target", torch.float32)
    given = [x, *[weights(torch.float32).detach()] * case.weighted]
    placed = [backend.put(each).detach().requires_grad_() for each in given]
    wide = [each.double().requires_grad_() for each in given]
    ours, theirs = case.twins()
    actual = outcome(ours, placed[0], Graph(backend.put(index), NODES), *placed[1:])
    expected = outcome(theirs, wide[0], index, *wide[1:])
    assert_same([each.cpu().double() for each in actual], expected, 2e-4)
