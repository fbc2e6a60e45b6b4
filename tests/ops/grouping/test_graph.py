import copy
import io
import pickle

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch, Data

from ascend_ragged import Graph, gat_attention
from support.hosts import Calling

pytestmark = pytest.mark.one_core_count
SCORES, VALUE = torch.arange(5.0)[:, None].sin(), torch.arange(10.0).view(5, 1, 2)


def attended(graph, device="cpu"):
    return gat_attention(*(t.to(device) for t in (SCORES, SCORES, VALUE)), graph).cpu()


@pytest.fixture
def index():
    return torch.randint(5, (2, 20))


def test_describes_itself(index):
    graph = Graph(index, (5, 8))
    assert repr(graph) == "Graph(num_edges=20, num_nodes=(5, 8), device='cpu')"
    assert torch.equal(graph.edge_index, index)


def test_later_writes_do_not_reach_it(index, backend):
    placed = backend.put(index)
    graph = Graph(placed, 5)
    placed.zero_()
    graph.edge_index.zero_()
    assert_close(attended(graph, backend.device), attended(index))


def test_moves_between_devices(index, backend):
    assert_close(attended(Graph(index, 5).to(backend.device), backend.device), attended(index))
    assert_close(attended(Graph(backend.put(index), 5).to("cpu")), attended(index))


@pytest.mark.parametrize("move", ["made", "to", "clone", "unpickled"])
def test_one_from_inference_mode_can_be_trained_with(move, index, backend):
    graph = Graph(index, 5)
    with torch.inference_mode():
        graph = {
            "made": lambda: Graph(backend.put(index), 5),
            "to": lambda: graph.to(backend.device),
            "clone": lambda: graph.to(backend.device).clone(),
            "unpickled": lambda: pickle.loads(pickle.dumps(graph)).to(backend.device),
        }[move]()
    assert not any(tensor.is_inference() for tensor in graph.tensors)
    assert_close(attended(graph, backend.device), attended(index))


@pytest.mark.backends("model")
def test_moves_inside_a_data_object(index, backend):
    data = Data(edge_index=index, graph=Graph(index, 5), num_nodes=5)
    assert data.clone().graph.tensors[1].data_ptr() != data.graph.tensors[1].data_ptr()
    assert data.graph.npu().device.type == data.to("npu").graph.device.type == "npu"
    assert all(tensor.is_shared() for tensor in data.cpu().share_memory_().graph.tensors)
    assert_close(attended(data.graph.to(torch.float16)), attended(index))


def test_where_it_cannot_serve_the_error_names_the_cure(index):
    data, cure = Data(x=VALUE, edge_index=Graph(index, 5)), r"pass Graph\(data.edge_index"
    with pytest.raises((TypeError, AttributeError), match=cure):
        data.validate()
    with pytest.raises((TypeError, AttributeError), match=cure):
        data.is_undirected()
    with pytest.raises((TypeError, AttributeError), match=cure):
        attended(Batch.from_data_list([data, data]).edge_index)


def test_a_file_that_cannot_be_opened_says_why(index):
    with pytest.raises(ValueError, match="format version 4, expected at most 3"):
        Graph(index, 5).__setstate__({"version": 4})
    unfilled = Graph(index, 5).__getstate__() | {"edge_index": torch.zeros_like(index)}
    with pytest.raises(ValueError, match="_use_new_zipfile_serialization"):
        Graph(index, 5).__setstate__(unfilled)


def saved_and_loaded(graph):
    torch.save(graph, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda graph: pickle.loads(pickle.dumps(graph)), saved_and_loaded]
)
def test_copies(duplicate, index):
    assert torch.equal(attended(duplicate(Graph(index, 5))), attended(index))


def test_is_an_input_of_an_exported_program(index):
    torch.export.save(
        torch.export.export(Calling(attended), (Graph(index, 5),), strict=False),
        file := io.BytesIO(),
    )
    program, other = torch.export.load(io.BytesIO(file.getvalue())).module(), index.flip(0)
    assert_close(program(Graph(other, 5)), attended(other))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (-1, "num_nodes is -1, expected 0 or more"),
        (0, "num_nodes is 0, expected 1 or more for 20 edges"),
        (5.0, "num_nodes is 5.0, expected an integer"),
        ((5, 5, 5), "expected an integer or a pair of them"),
        (2**31, "expected under 2.31 in all"),
    ],
)
def test_a_bad_node_count_is_named(nodes, message, index):
    with pytest.raises((TypeError, ValueError), match=f"^Graph: .*{message}"):
        Graph(index, nodes)
