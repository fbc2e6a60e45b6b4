"""What users stored with a release opens, and gives the results that it gave then."""

from pathlib import Path

import pytest
import torch

from ascend_ragged import pyg

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("stored/v*")), ids=lambda folder: folder.name
)


def assert_recorded_result(call, name, release):
    args, result = torch.load(release / "results.pt")[name]
    torch.testing.assert_close(call(*args), result)


@pytest.mark.parametrize("name", ["gat", "transformer", "filter"])
def test_pickle(name, release):
    assert_recorded_result(
        torch.load(release / f"{name}.pickle", weights_only=False), name, release
    )


@pytest.mark.parametrize("name", ["gat", "transformer"])
def test_state_dict(name, release):
    layer = (
        pyg.GATConv(4, 3, heads=2)
        if name == "gat"
        else pyg.TransformerConv(4, 3, heads=2, beta=True)
    )
    layer.load_state_dict(torch.load(release / f"{name}.state"))
    assert_recorded_result(layer, name, release)


@pytest.mark.skipif(torch.__version__ < "2.13", reason="torch cannot open a newer torch's programs")
@pytest.mark.parametrize("name", ["operators", "layer"])
def test_exported_program(name, release):
    assert_recorded_result(torch.export.load(release / f"{name}.pt2").module(), name, release)
