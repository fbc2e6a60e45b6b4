"""Graphs with labelled nodes, for the examples."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

_ARRAYS = ("x", "y", "edge_index", "train", "test")
_CURE = "save dense arrays with numpy.savez"


class BadGraphError(ValueError):
    pass


@dataclass(frozen=True)
class Dataset:
    name: str
    x: Tensor  # [nodes, features]
    y: Tensor  # [nodes] classes from 0 on, or -1
    edge_index: Tensor  # [2, edges]: sources, then targets
    train: Tensor  # Node ids, as is test.
    test: Tensor


def karate_club() -> Dataset:
    from torch_geometric.datasets import KarateClub

    club = KarateClub()[0]
    train, test = (mask.nonzero().flatten() for mask in (club.train_mask, ~club.train_mask))
    return Dataset("Zachary's karate club", club.x, club.y, club.edge_index, train, test)


def _read(path: Path) -> dict[str, np.ndarray]:
    """Each array under its short name, though PyG's `train_mask` and `test_mask` serve too."""
    with path.open("rb") as file:
        start = file.read(2)
    if start[:1] == b"\x80":
        raise BadGraphError(f"it is a pickle, as torch.save may write; {_CURE}")
    if start != b"PK":
        raise BadGraphError("it is not an .npz archive")
    with zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        if any(name.endswith("/data.pkl") for name in members):
            raise BadGraphError(f"it was written by torch.save; {_CURE}")
        if {"format", "shape", "data"} <= set(members):
            raise BadGraphError(f"it holds one SciPy sparse matrix; {_CURE}")
        arrays = {}
        for name in _ARRAYS:
            keys = [key for key in (name, f"{name}_mask") if key in members]
            if len(keys) > 1:
                raise BadGraphError(f"it has both {' and '.join(keys)}, expected one of them")
            if keys:
                arrays[name] = _read_array(archive, members[keys[0]])
    if missing := [name for name in _ARRAYS if name not in arrays]:
        raise BadGraphError(f"it lacks {', '.join(missing)}; expected {', '.join(_ARRAYS)}")
    return arrays


def _read_array(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    try:
        with archive.open(member) as file:
            return np.lib.format.read_array(file)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise zipfile.BadZipFile(error) from error
        name = member.removesuffix(".npy")
        raise BadGraphError(
            f"{name} holds Python objects, as a sparse matrix does; {_CURE}"
        ) from error


def _require(name: str, array: np.ndarray, holds: bool, expected: str) -> None:
    if not holds or array.dtype.kind not in "biuf":
        found = f"{array.dtype} of shape {list(array.shape)}"
        raise BadGraphError(f"{name} is {found}, expected {expected}")


def _refuse_any(name: str, bad: np.ndarray, expected: str) -> None:
    if bad.size:
        raise BadGraphError(f"{name} holds {bad.flat[0]}, expected {expected}")


def _flat(array: np.ndarray) -> np.ndarray:
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def _features(x: np.ndarray) -> Tensor:
    x = x[:, None] if x.ndim == 1 else x
    _require("x", x, x.ndim == 2 and x.size > 0, "numbers of shape [nodes, features]")
    with np.errstate(over="ignore"):
        single = x.astype(np.float32)
    _refuse_any("x", x[~np.isfinite(single)], "finite numbers that float32 can hold")
    return torch.from_numpy(single)


def _classes(y: np.ndarray, nodes: int) -> Tensor:
    """Codes of any size become 0, 1, 2 and so on. -1 or NaN marks a node without a label."""
    _require("y", y, y.shape == (nodes,), f"a class for each of the {nodes} nodes")
    labelled = ~np.isnan(y) & (y.astype(np.float64) != -1)
    codes = y[labelled]
    _refuse_any("y", codes[codes % 1 != 0], "whole numbers")
    classes = np.full(nodes, -1)
    classes[labelled] = np.unique(codes, return_inverse=True)[1]
    return torch.from_numpy(classes)


def _ids(name: str, ids: np.ndarray, nodes: int) -> Tensor:
    wide = ids.astype(np.float64)
    sound = (wide >= 0) & (wide < nodes) & (wide == wide.round())
    _refuse_any(name, ids[~sound], f"whole numbers in [0, {nodes})")
    return torch.from_numpy(np.ascontiguousarray(ids, dtype=np.int64))


def _edges(edges: np.ndarray, nodes: int) -> Tensor:
    _require("edge_index", edges, edges.ndim == 2 and 2 in edges.shape, "[2, edges] or [edges, 2]")
    return _ids("edge_index", edges if len(edges) == 2 else edges.T, nodes)


def _split(name: str, given: np.ndarray, y: Tensor) -> Tensor:
    nodes = len(y)
    fits = given.ndim == 1 and (given.dtype.kind != "b" or len(given) == nodes)
    _require(name, given, fits, f"node ids, or one mask of shape [{nodes}]")
    if len(given) == nodes and np.isin(given, (0, 1)).all():
        if given.dtype.kind != "b" and len(np.unique(given)) == nodes:
            raise BadGraphError(f"{name} could be a mask or node ids; save a mask as bool")
        given = given.nonzero()[0]
    ids = _ids(name, given, nodes)
    if len(ids) == 0:
        raise BadGraphError(f"{name} selects no node")
    if len(unlabelled := ids[y[ids] < 0]):
        raise BadGraphError(f"{name} selects node {unlabelled[0]}, which has no label")
    return ids


def load(path: Path) -> Dataset:
    try:
        arrays = _read(path)
        x = _features(arrays["x"])
        y = _classes(_flat(arrays["y"]), len(x))
        train, test = (_split(name, _flat(arrays[name]), y) for name in ("train", "test"))
        return Dataset(path.stem, x, y, _edges(arrays["edge_index"], len(x)), train, test)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise BadGraphError(f"{path}: the archive is damaged ({error})") from error
    except (OSError, BadGraphError) as error:
        raise BadGraphError(f"{path}: {error}") from error
