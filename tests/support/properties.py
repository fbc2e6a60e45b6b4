import torch
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from .accuracy import FLOAT_TYPES, INDEX_TYPES
from .bits import BYTE_TYPES


def seeded(examples):
    """The same examples on every run."""
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


length_lists = st.lists(st.integers(0, 9) | st.integers(0, 80), max_size=12)
index_types, byte_types = st.sampled_from(INDEX_TYPES), st.sampled_from(BYTE_TYPES)


def draw_seed(data):
    torch.default_generator.manual_seed(data.draw(st.integers(0, 2**32), label="seed"))


def draw_float_type(data, backend):
    return data.draw(st.sampled_from([t for t in FLOAT_TYPES if backend.supports(t)]))
