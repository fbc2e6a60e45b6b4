"""Graphs with labelled nodes, for the examples."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

_ARRAYS = ("x", "y", "edge_index", "train", "test")


class BadGraphError(ValueError):
    pass


@dataclass(frozen=True)
class Graph:
    name: str
    x: Tensor  # [nodes, features]
    y: Tensor  # [nodes] classes
    edge_index: Tensor  # [2, edges]: sources, then targets
    train: Tensor  # Node ids, as is test.
    test: Tensor


def karate_club() -> Graph:
    from torch_geometric.datasets import KarateClub

    club = KarateClub()[0]
    train, test = (mask.nonzero().flatten() for mask in (club.train_mask, ~club.train_mask))
    return Graph("Zachary's karate club", club.x, club.y, club.edge_index, train, test)


def _read(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            if not zipfile.is_zipfile(file):
                raise ValueError("it is not an .npz archive")
        with np.load(path) as archive:
            arrays = {name: archive[name] for name in _ARRAYS if name in archive}
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise BadGraphError(f"cannot read {path}: {error}") from error
    if missing := [name for name in _ARRAYS if name not in arrays]:
        raise BadGraphError(f"{path} lacks {', '.join(missing)}; expected {', '.join(_ARRAYS)}")
    return arrays


def load(path: Path) -> Graph:
    arrays = _read(path)

    def require(name: str, holds: bool, kinds: str, expected: str) -> None:
        array = arrays[name]
        if not holds or array.dtype.kind not in kinds:
            found = f"{array.dtype} of shape {list(array.shape)}"
            raise BadGraphError(f"{path}: {name} is {found}, expected {expected}")

    x, edges = arrays["x"], arrays["edge_index"]
    require("x", x.ndim == 2 and x.size > 0, "biuf", "numbers of shape [nodes, features]")
    if not np.isfinite(x).all():
        raise BadGraphError(f"{path}: x holds NaN or infinity, expected finite numbers")
    nodes = len(x)
    require("y", arrays["y"].shape == (nodes,), "iu", f"integers of shape [{nodes}]")
    require("edge_index", edges.ndim == 2 and len(edges) == 2, "iu", "integers of shape [2, edges]")
    for name in ("train", "test"):
        require(name, arrays[name].ndim == 1 and arrays[name].size > 0, "iu", "a list of node ids")
    integers = {name: torch.from_numpy(arrays[name].astype(np.int64)) for name in _ARRAYS[1:]}
    for name, values in integers.items():
        if len(bad := values[(values < 0) | (values >= nodes)]):
            raise BadGraphError(f"{path}: {name} holds {bad[0]}, expected values in [0, {nodes})")
    return Graph(path.stem, torch.from_numpy(x.astype(np.float32)), **integers)
