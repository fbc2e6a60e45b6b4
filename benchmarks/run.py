"""Times the CPU kernels beside their peers, and counts the Ascend C kernels on the host model.

python benchmarks/run.py [family ...] [--data DIR] [--only cpu|model] [--sweep]
"""

import argparse
import importlib
import os
import re
from pathlib import Path

import npu_harness
import torch
from harness import Settings

import ascend_ragged

FAMILIES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)}; default all")
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("ASCEND_RAGGED_DATA") or None,
        help="folder of real graphs (default $ASCEND_RAGGED_DATA, else synthetic graphs)",
    )
    parser.add_argument("--rows", default="", help="only rows whose name matches this pattern")
    parser.add_argument("--skip-peers", default="", help="leave out peers that match this pattern")
    parser.add_argument("--seconds", type=float, default=1.5, help="time to spend on a row")
    parser.add_argument("--threads", type=int, default=2, help="the targets are for 2")
    parser.add_argument("--only", choices=["cpu", "model"], help="leave the other tables out")
    parser.add_argument(
        "--sweep", action="store_true", help="look for the worst cases instead, at 1x and 10x size"
    )
    args = parser.parse_args()
    for family in args.families:
        if family not in FAMILIES:
            parser.error(f"there is no family {family!r}; choose from {', '.join(FAMILIES)}")
    if args.only != "model" and ascend_ragged.backend("cpu") != "cpu":
        parser.error("the CPU kernels are not loaded; run `make build`")

    torch.set_num_threads(args.threads)
    settings = Settings(
        data=args.data,
        rows=re.compile(args.rows, re.IGNORECASE),
        skipped_peers=re.compile(args.skip_peers, re.IGNORECASE) if args.skip_peers else None,
        seconds=args.seconds,
    )
    families = args.families or FAMILIES
    if args.only != "cpu":
        npu_harness.enable()
    if args.only != "model":
        level = torch.ops.ascend_ragged._cpu_simd_level()
        print(f"torch {torch.__version__}, {level} kernels, {args.threads} threads; medians in ms")
        if args.sweep:
            importlib.import_module("sweep").run(settings, families)
        for family in () if args.sweep else families:
            importlib.import_module(f"bench_{family}").run(settings)
    if args.only != "cpu" and args.sweep:
        importlib.import_module("npu_sweep").run(args.rows)
    elif args.only != "cpu":
        for family in families:
            if Path(__file__).with_name(f"npu_{family}.py").exists():
                importlib.import_module(f"npu_{family}").run(settings)


if __name__ == "__main__":
    main()
