"""transformers and distilgpt2, for the tests that can do without them only by skipping."""

import functools

import pytest

NAME = "distilbert/distilgpt2"


def require_transformers():
    return pytest.importorskip("transformers", reason="pip install transformers")


@functools.cache
def _load(transformers):
    try:
        return (
            transformers.AutoModelForCausalLM.from_pretrained(NAME),
            transformers.AutoTokenizer.from_pretrained(NAME),
        )
    except OSError as error:
        return error


def require_distilgpt2():
    """The model and its tokenizer."""
    loaded = _load(require_transformers())
    if isinstance(loaded, OSError):
        pytest.skip(f"{NAME} is neither cached nor downloadable: {loaded}")
    return loaded
