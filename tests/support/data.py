"""Real graphs, from the folder that ASCEND_RAGGED_DATA names."""

import os
from pathlib import Path

import pytest


def find_graph(name):
    folder = os.environ.get("ASCEND_RAGGED_DATA")
    return Path(folder) / f"{name}.npz" if folder else None


def require_graph(name):
    return find_graph(name) or pytest.skip(f"set ASCEND_RAGGED_DATA to a folder with {name}.npz")
