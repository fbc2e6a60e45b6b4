import re

import numpy as np
import pytest
import torch

import graph_data
import train_gat
from support.data import find_graph, require_graph


def printed_accuracy(output):
    return float(re.search(r"test accuracy: ([\d.]+)%", output)[1])


@pytest.mark.parametrize("model", ["gat", "gcn"])
def test_learns_the_karate_club(model, capsys):
    train_gat.main(["--model", model])
    output = capsys.readouterr().out
    assert printed_accuracy(output) >= 60  # From one labelled member in each of four factions.
    assert "backend: cpu" in output
    assert "epoch  200" in output
    assert re.search(r"ascend_ragged [\d.]+ ms, PyG [\d.]+ ms", output)


@pytest.mark.routes_by_cost
def test_graphsage_learns_what_it_learns_on_pygs_route(capsys, monkeypatch):
    """Its root weights memorise the four labelled members, so it does worse than the others."""
    train_gat.main(["--model", "sage"])  # So small a graph takes PyG's route.
    expected = printed_accuracy(capsys.readouterr().out)
    monkeypatch.setattr("ascend_ragged.pyg.costs.DEVICES_WITH_A_CHOICE", ())
    train_gat.main(["--model", "sage"])
    assert printed_accuracy(capsys.readouterr().out) == expected > 25


def test_reaches_80_percent_on_cora(capsys):
    train_gat.main([str(require_graph("cora"))])
    assert printed_accuracy(capsys.readouterr().out) >= 80


def training_step(graph, device):
    torch.default_generator.manual_seed(1)
    model = train_gat.GAT(graph, device)
    loss = train_gat.training_loss(model, graph)
    return [loss, *torch.autograd.grad(loss, list(model.parameters()))]


@pytest.mark.backends("model", "npu", "cuda")
@pytest.mark.one_core_count
def test_training_step_on_the_device_equals_the_cpu(backend):
    cora = find_graph("cora")
    graph = graph_data.load(cora) if cora else graph_data.karate_club()
    on_cpu = training_step(graph, "cpu")
    for actual, expected in zip(training_step(graph, backend.device), on_cpu, strict=True):
        assert (actual.cpu() - expected).abs().max() < 1e-4 * expected.abs().max()


@pytest.mark.backends("model")  # A real device draws other dropout masks.
@pytest.mark.one_core_count
def test_epochs_on_the_device_give_the_cpus_losses(backend, capsys):
    data = [str(cora)] if (cora := find_graph("cora")) else []

    def losses(device, runs):
        train_gat.main([*data, "--epochs", "3", "--device", device])
        output = capsys.readouterr().out
        assert f"backend: {runs}" in output
        return [float(loss) for loss in re.findall(r"loss (\S+)", output)]

    on_cpu = losses("cpu", "cpu")
    assert len(on_cpu) == 3
    assert losses("npu", "ascendc") == pytest.approx(on_cpu, abs=1.5e-4)  # The last digit printed.


def test_explains_an_unusable_device(capsys):
    with pytest.raises(SystemExit, match="2"):
        train_gat.main(["--device", "abacus"])
    assert "cannot use 'abacus'" in capsys.readouterr().err


TRIANGLE = {
    "x": np.eye(3),
    "y": [0, 1, 1],
    "edge_index": [[0, 1, 2], [1, 2, 0]],
    "train": [0, 1],
    "test": [2],
}


def error_for(path, capsys):
    with pytest.raises(SystemExit) as stop:
        train_gat.main([str(path)])
    assert stop.value.code == 2
    return capsys.readouterr().err


def test_reads_a_graph_from_a_file(tmp_path, capsys):
    np.savez(tmp_path / "triangle.npz", **TRIANGLE)
    train_gat.main([str(tmp_path / "triangle.npz"), "--epochs", "2"])
    assert "triangle: 3 nodes, 3 edges" in capsys.readouterr().out


def saved(tmp_path, **changes):
    arrays = {name: array for name, array in (TRIANGLE | changes).items() if array is not None}
    np.savez(tmp_path / "graph.npz", **arrays)
    return tmp_path / "graph.npz"


@pytest.mark.parametrize(
    "change",
    [
        {"train": [1, 1, 0], "test": [0, 0, 1]},
        {"train": [True, True, False], "test": [[False], [False], [True]]},
        {"train": None, "test": None, "train_mask": [1.0, 1, 0], "test_mask": [False, False, True]},
        {"y": [[0], [1], [1]]},
        {"y": [7, 2**62, 2**62]},
        {"y": [False, True, True]},
        {"y": [0.0, 1, 1], "edge_index": [[0.0, 1, 2], [1, 2, 0]], "test": [2.0]},
        {"edge_index": [[0, 1], [1, 2], [2, 0]]},
        {"x": np.eye(3, dtype=">f2"), "train": np.array([0, 1], dtype=np.uint8)},
    ],
    ids=str,
)
def test_a_file_as_users_save_it_equals_the_clean_one(change, tmp_path):
    clean = vars(graph_data.load(saved(tmp_path)))
    for name, value in vars(graph_data.load(saved(tmp_path, **change))).items():
        if name != "name":
            torch.testing.assert_close(value, clean[name], rtol=0, atol=0)


@pytest.mark.parametrize("mark", [-1, np.nan])
def test_unlabelled_nodes_are_no_class(mark, tmp_path):
    graph = graph_data.load(saved(tmp_path, y=[5, mark, 9], train=[0]))
    assert graph.y.tolist() == [0, -1, 1]


def test_learns_from_one_column_that_holds_the_label(tmp_path, capsys):
    y, nodes = np.arange(60) % 2, np.arange(60)
    edges = np.stack([nodes, (nodes + 2) % 60])
    path = saved(
        tmp_path, x=1.0 + y[:, None], y=y, edge_index=edges, train=nodes < 40, test=nodes[40:]
    )
    train_gat.main([str(path)])
    assert printed_accuracy(capsys.readouterr().out) == 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": None, "y": None}, "lacks x, y; expected x, y, edge_index, train, test"),
        ({"x": np.ones((3, 1, 1))}, "x is float64 of shape [3, 1, 1], expected numbers of shape"),
        ({"x": np.full((3, 2), np.nan)}, "x holds nan, expected finite numbers"),
        ({"x": np.eye(3) * 1e39}, "x holds 1e+39, expected finite numbers that float32 can hold"),
        ({"x": np.array({}, dtype=object)}, "x holds Python objects, as a sparse matrix does"),
        ({"format": b"csr", "shape": [3, 3], "data": [1]}, "one SciPy sparse matrix"),
        ({"y": [0, 1]}, "y is int64 of shape [2], expected a class for each of the 3 nodes"),
        ({"y": [0, 0.5, 1]}, "y holds 0.5, expected whole numbers"),
        ({"y": [0, -1, 1]}, "train selects node 1, which has no label"),
        ({"edge_index": [[0, 1, 2]] * 3}, "edge_index is int64 of shape [3, 3], expected"),
        ({"edge_index": [[0], [3]]}, "edge_index holds 3, expected whole numbers in [0, 3)"),
        ({"train": [True, False]}, "train is bool of shape [2], expected node ids, or one mask"),
        ({"train": np.ones((3, 10), bool)}, "train is bool of shape [3, 10], expected node ids"),
        ({"train_mask": [1, 0, 0]}, "both train and train_mask"),
        ({"test": [0, 0, 0]}, "test selects no node"),
        ({"x": np.eye(2), "y": [0, 1]}, "train could be a mask or node ids"),
    ],
)
def test_explains_bad_arrays(change, message, tmp_path, capsys):
    assert message in error_for(saved(tmp_path, **change), capsys)


def test_explains_an_unreadable_file(tmp_path, capsys):
    path = tmp_path / "graph.npz"
    assert "No such file" in error_for(path, capsys)
    path.write_text("0 1\n1 2\n")
    assert "not an .npz archive" in error_for(path, capsys)
    for zipped in (True, False):
        torch.save(TRIANGLE, path, _use_new_zipfile_serialization=zipped)
        assert "torch.save" in error_for(path, capsys)
    whole = saved(tmp_path).read_bytes()
    for damaged in (whole[:300], whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]):
        path.write_bytes(damaged)
        assert "the archive is damaged" in error_for(path, capsys)
