import re
from dataclasses import replace

import pytest
import torch

import ascend_ragged as ragged

from .problem import KINDS, Problem

pytestmark = pytest.mark.one_core_count
each_kind = pytest.mark.parametrize("kind", KINDS)


@each_kind
def test_each_float_of_another_shape_or_type_is_named(kind, backend):
    problem = Problem.with_everything(kind)
    floats = {name: backend.put(t) for name, t in problem.floats.items()}
    graph = ragged.Graph(backend.put(problem.edge_index), problem.counts)
    for name, t in floats.items():
        with pytest.raises(ValueError, match=rf"^\w+_attention: {name} has shape .*, expected"):
            problem.call(floats | {name: t[None]}, graph)
        with pytest.raises(ValueError, match=r"^\w+_attention: .*, expected"):
            problem.call(floats | {name: t[1:]}, graph)
        with pytest.raises(TypeError, match=rf"^\w+_attention: {name} has dtype int64, expected"):
            problem.call(floats | {name: t.long()}, graph)
        with pytest.raises(TypeError, match=rf"^\w+_attention: {name} is 1, expected a tensor"):
            problem.call(floats | {name: 1}, graph)


X, INDEX = torch.ones(3, 2, 4), torch.tensor([[0, 1], [2, 1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph": ragged.Graph(INDEX, 4)}, "graph has 4 sources, expected 3 like the features"),
        ({"graph": ragged.Graph(INDEX, (3, 5))}, "graph has 5 targets, expected 3"),
        ({"graph": ragged.Graph(INDEX, 3).to("meta")}, "graph is on meta, expected cpu"),
        ({"graph": INDEX.tolist()}, "graph is [[0, 1], [2, 1]], expected a Graph or a [2, E]"),
        ({"graph": INDEX[:1]}, "edge_index has shape [1, 2], expected [2, E]"),
        ({"graph": INDEX.float()}, "edge_index has dtype float32, expected int32 or int64"),
        ({"dropout_p": 1.5}, "dropout_p is 1.5, expected a value in [0, 1]"),
        ({"return_weights": "no"}, "return_weights is 'no', expected True or False"),
        ({"dropout_mask": torch.ones(2, 2)}, "dropout_mask has dtype float32, expected bool"),
        ({"dropout_mask": torch.ones(2) > 0}, "dropout_mask has shape [2], expected [2, 2]"),
        ({"scale": "1"}, "scale is '1', expected a number"),
        ({"edge_attr": torch.ones(2, 1)}, "got one of edge_attr and a matrix for it"),
        ({"edge_to_key": torch.ones(8, 1)}, "got one of edge_attr and a matrix for it"),
        (
            {"bias": torch.ones(2, 2), "self_loops": True},
            "bias has shape [2, 2], expected [E+L = 5",
        ),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(
        (TypeError, ValueError), match="(graph_attention|Graph): " + re.escape(message)
    ):
        ragged.graph_attention(X, X, X, **{"graph": INDEX} | options)


def with_bad_id(kind, row, bad):
    problem = Problem.with_everything(kind, self_loops=False)
    index = problem.edge_index.clone()
    index[row, 5] = bad
    return problem, replace(problem, edge_index=index)


@pytest.mark.parametrize("prepared", [True, False])
@pytest.mark.parametrize(("row", "bad"), [(0, 9), (0, -1), (1, 7), (1, 2**32)])
def test_an_id_out_of_range_raises(row, bad, prepared, checked):
    with pytest.raises(IndexError, match=re.escape(f"edge_index[{row}][5] is {bad}, expected")):
        with_bad_id("gat", row, bad)[1].outcome(checked, prepared)


@each_kind
@pytest.mark.backends("portable", "model", "npu", "cuda")
@pytest.mark.parametrize("bad", [9, -1, 2**32])
def test_on_a_device_a_bad_source_spoils_its_target_alone(bad, kind, unchecked):
    clean, spoiled = with_bad_id(kind, 0, bad)
    target = clean.edge_index[1, 5]
    (expected, _), (out, weights) = (problem.outcome(unchecked)[0] for problem in (clean, spoiled))
    expected = expected.detach().cpu().index_fill(0, target, torch.nan)
    torch.testing.assert_close(out.cpu(), expected, equal_nan=True)
    assert torch.equal(weights.cpu().isnan().all(1), clean.edge_index[1] == target)


@each_kind
@pytest.mark.backends("portable", "model", "npu", "cuda")
@pytest.mark.parametrize("bad", [7, -1, 2**32])
def test_on_a_device_a_bad_target_spoils_everything(bad, kind, unchecked):
    results, _ = with_bad_id(kind, 1, bad)[1].outcome(unchecked)
    assert all(result.cpu().isnan().all() for result in results)
