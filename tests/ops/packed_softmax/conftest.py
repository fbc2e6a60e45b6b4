import pytest

from .verify import FORMS


@pytest.fixture(params=FORMS, ids=str)
def form(request):
    return request.param
