"""What users stored with a release opens, and gives the results that it gave then."""

import pickle
from pathlib import Path

import pytest
import torch

from ascend_ragged import pyg

from .stored.write import Attention, gradients, schemas

STORED = Path(__file__).parent / "stored"
LAYERS = {
    "gat": lambda: pyg.GATConv(4, 3, heads=2),
    "gatv2": lambda: pyg.GATv2Conv(4, 3, heads=2),
    "transformer": lambda: pyg.TransformerConv(4, 3, heads=2, beta=True),
}
opens_programs = pytest.mark.skipif(
    torch.__version__ < "2.13", reason="torch cannot open a newer torch's programs"
)


def each_file(*patterns):
    paths = sorted(path for pattern in patterns for path in STORED.glob(f"v*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def recorded(path, name=None):
    """The arguments, and the result."""
    return torch.load(path.with_name("results.pt"))[name or path.name.partition(".")[0]]


def assert_recorded_result(call, path, name=None):
    args, result = recorded(path, name)
    torch.testing.assert_close(call(*args), result)


@each_file("filter.pickle", *(f"{name}.pickle" for name in LAYERS))
def test_pickle(path):
    assert_recorded_result(torch.load(path, weights_only=False), path)


@each_file("*.state")
def test_state_dict(path):
    layer = LAYERS[path.stem]()
    layer.load_state_dict(torch.load(path))
    assert_recorded_result(layer, path)


@each_file("graph.*")
def test_graph(path):
    is_torchs = path.suffix == ".pt"
    graph = torch.load(path, weights_only=True) if is_torchs else pickle.loads(path.read_bytes())
    assert graph.num_nodes == (6, 6)
    assert torch.equal(graph.edge_index, recorded(path, "takes_index")[0][2])
    assert_recorded_result(Attention(graph), path, "holds_graph")


@opens_programs
@each_file("*.pt2")
def test_exported_program(path):
    program = torch.export.load(path).module()
    assert_recorded_result(program, path)
    if path.stem.startswith(("takes", "holds")):
        expected = torch.load(path.with_name("gradients.pt"))[path.stem]
        torch.testing.assert_close(gradients(program, recorded(path)[0]), expected)


@each_file("schemas.txt")
def test_every_operator_still_takes_the_calls_that_it_took(path):
    current = {schema.name: schema for schema in schemas()}
    for old in map(torch._C.parse_schema, path.read_text().splitlines()):
        assert current[old.name].is_backward_compatible_with(old), old
