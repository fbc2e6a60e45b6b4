import pytest
import torch


def assert_raises_exactly(error, message, call):
    """In inference mode too, where a call takes another way through the dispatcher."""
    for inference in (False, True):
        with torch.inference_mode(inference), pytest.raises(error) as caught:
            call()
        assert str(caught.value).splitlines()[0] == message
