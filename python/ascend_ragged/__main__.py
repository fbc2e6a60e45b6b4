"""The command line: python -m ascend_ragged check [--device npu] [--bench]"""

import argparse
import importlib.util
import sys
from collections.abc import Sequence

import torch

from ._core.registry import operators
from .check import check, training


def _device(name: str) -> torch.device:
    if name.startswith("npu") and not hasattr(torch, "npu"):
        if importlib.util.find_spec("torch_npu") is None:
            raise argparse.ArgumentTypeError(
                "the device npu needs torch_npu, which is not installed"
            )
        importlib.import_module("torch_npu")
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise argparse.ArgumentTypeError(f"cannot use {name!r}: {error}") from error


def _seconds(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10**6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 1000000")
    return int(text)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m ascend_ragged")
    command = parser.add_subparsers(dest="command", required=True).add_parser(
        "check", help="report the set-up, and compare every operator and a training with float64"
    )
    command.add_argument("--device", type=_device, default="cpu", help="default: cpu")
    command.add_argument(
        "--bench", action="store_true", help="also time each operator beside its portable form"
    )
    command.add_argument(
        "--skip",
        action="append",
        default=[],
        choices=[*operators, training.NAME],
        metavar="OP",
        help="leave out an operator, or the training",
    )
    command.add_argument(
        "--timeout", type=_seconds, default=120, help="seconds until a call counts as hung (120)"
    )
    options = parser.parse_args(arguments)
    passed = check(options.device, bench=options.bench, skip=options.skip, timeout=options.timeout)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
