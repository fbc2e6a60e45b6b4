import re

import numpy as np
import pytest
import torch

import graph_data
import train_gat
from support.data import find_graph, require_graph


def printed_accuracy(output):
    return float(re.search(r"test accuracy: ([\d.]+)%", output)[1])


def test_learns_the_karate_club(capsys):
    train_gat.main([])
    output = capsys.readouterr().out
    assert printed_accuracy(output) >= 60  # From one labelled member in each of four factions.
    assert "backend: cpu" in output
    assert "epoch  200" in output
    assert re.search(r"ascend_ragged [\d.]+ ms, PyG [\d.]+ ms", output)


def test_reaches_80_percent_on_cora(capsys):
    train_gat.main([str(require_graph("cora"))])
    assert printed_accuracy(capsys.readouterr().out) >= 80


def training_step(graph, device):
    torch.default_generator.manual_seed(1)
    model = train_gat.GAT(graph).to(device)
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


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": None, "y": None}, "lacks x, y; expected x, y, edge_index, train, test"),
        ({"x": np.ones(3)}, "x is float64 of shape [3], expected numbers of shape [nodes, "),
        ({"x": np.full((3, 2), np.nan)}, "x holds NaN or infinity"),
        ({"y": [0, 1]}, "y is int64 of shape [2], expected integers of shape [3]"),
        ({"edge_index": [[0, 1]] * 3}, "edge_index is int64 of shape [3, 2], expected"),
        ({"edge_index": [[0], [3]]}, "edge_index holds 3, expected values in [0, 3)"),
        ({"train": [True, False, True]}, "train is bool of shape [3], expected a list of node"),
    ],
)
def test_explains_bad_arrays(change, message, tmp_path, capsys):
    arrays = {name: array for name, array in (TRIANGLE | change).items() if array is not None}
    np.savez(tmp_path / "bad.npz", **arrays)
    assert message in error_for(tmp_path / "bad.npz", capsys)


def test_explains_an_unreadable_file(tmp_path, capsys):
    path = tmp_path / "graph.npz"
    assert "No such file" in error_for(path, capsys)
    path.write_text("0 1\n1 2\n")
    assert "not an .npz archive" in error_for(path, capsys)
