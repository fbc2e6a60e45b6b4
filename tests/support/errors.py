import pytest
import torch


def assert_raises_exactly(error, message, call):
    """Inference mode skips the Python checks, and so shows the native guard's wording."""
    for inference in (False, True):
        with torch.inference_mode(inference), pytest.raises(error) as caught:
            call()
        assert str(caught.value).splitlines()[0] == message
