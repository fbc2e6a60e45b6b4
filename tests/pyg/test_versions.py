import pytest

from ascend_ragged.pyg.versions import check_pyg_version


@pytest.mark.parametrize("version", ["2.6.1", "2.9.0", "2.70.0"])
def test_an_untried_pyg_is_refused(version, monkeypatch):
    check_pyg_version()
    monkeypatch.setattr("torch_geometric.__version__", version)
    with pytest.raises(ImportError, match=rf"torch_geometric is {version}, expected 2\.7 or 2\.8"):
        check_pyg_version()
