import pytest
import torch


@pytest.fixture(autouse=True, scope="package")
def _lazy_views_on_the_model():
    """The model copies through `_copy_from`, before which torch would resolve a view by a copy."""
    with torch.library._scoped_library("aten", "IMPL") as library:
        for key in ("Negative", "Conjugate"):
            library.impl("_copy_from", torch.library.fallthrough_kernel, key)
        yield
