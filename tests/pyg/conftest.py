import pytest


@pytest.fixture(autouse=True)
def _our_route_at_every_size(request, monkeypatch):
    """The tests' graphs are so small that PyG's route would often be the quicker one."""
    if not request.node.get_closest_marker("routes_by_cost"):
        monkeypatch.setattr("ascend_ragged.pyg.costs.DEVICES_WITH_A_CHOICE", ())
