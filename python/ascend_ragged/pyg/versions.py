"""The releases of PyG that the drop-ins were compared with. setup.py's extra allows the same."""

_TRIED = ("2.7.", "2.8.")


def check_pyg_version() -> None:
    """The drop-ins repeat steps of PyG's own, so another release could differ in silence."""
    import torch_geometric

    if not (version := torch_geometric.__version__).startswith(_TRIED):
        raise ImportError(
            f"ascend_ragged.pyg: torch_geometric is {version}, expected 2.7 or 2.8; "
            'pip install "torch_geometric>=2.7,<2.9"'
        )
