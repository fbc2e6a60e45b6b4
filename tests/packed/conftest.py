import pytest

from .verify import FORMS


@pytest.fixture(params=FORMS, ids=str)
def form(request):
    return request.param


@pytest.fixture
def unchecked(backend, monkeypatch):
    """A backend that cannot raise on bad values. The portable form acts as it does on a device."""
    if backend.kind == "portable":
        for module in ("masks", "rows", "score_rows", "token_ids"):
            name = f"ascend_ragged.packed.{module}.raises_on_bad_values"
            monkeypatch.setattr(name, lambda _: False)
    return backend
