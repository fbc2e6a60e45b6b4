"""Times the CPU kernels beside their peers, and counts the Ascend C kernels on the host model.

python benchmarks/run.py [family ...] [--data DIR] [--only cpu|model] [--sweep]
"""

import argparse
import importlib
import json
import os
import re
from pathlib import Path

import torch

import ascend_ragged
import fresh_process
import many_cores
from ascend_ragged.check import FAMILIES
from harness import Settings, median_seconds
from tables import RESULTS

TOPICS = [*FAMILIES, "pyg"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(TOPICS)}; default all")
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("ASCEND_RAGGED_DATA") or None,
        help="folder of real graphs (default $ASCEND_RAGGED_DATA, else synthetic graphs)",
    )
    parser.add_argument("--rows", default="", help="only rows whose name matches this pattern")
    parser.add_argument("--headlines", action="store_true", help="only the README's rows")
    parser.add_argument("--skip-peers", default="", help="leave out peers that match this pattern")
    parser.add_argument("--seconds", type=float, default=1.5, help="time to spend on a row")
    parser.add_argument("--threads", type=int, default=2, help="the targets are for 2")
    parser.add_argument("--only", choices=["cpu", "model"], help="leave the other tables out")
    parser.add_argument(
        "--sweep", action="store_true", help="look for the worst cases instead, at 1x and 10x size"
    )
    parser.add_argument("--json", type=Path, help="also write the results here")
    args = parser.parse_args()
    for family in args.families:
        if family not in TOPICS:
            parser.error(f"there is no family {family!r}; choose from {', '.join(TOPICS)}")
    if args.only != "model" and ascend_ragged.backend("cpu") != "cpu":
        parser.error("the CPU kernels are not loaded; run `make build`")

    torch.set_num_threads(args.threads)
    settings = Settings(
        data=args.data,
        rows=re.compile(args.rows, re.IGNORECASE),
        skipped_peers=re.compile(args.skip_peers, re.IGNORECASE) if args.skip_peers else None,
        seconds=args.seconds,
        headlines_only=args.headlines,
    )
    backends = {"cpu": ["cpu"], "model": ["npu"], None: ["cpu", "npu"]}[args.only]
    if "npu" in backends:
        importlib.import_module("npu.counts").enable()
    # For their first second, new threads may share a core.
    median_seconds([torch.ones(1 << 22).neg_], 1.5)
    level = torch.ops.ascend_ragged_native.simd_level()
    graphs = "real graphs" if args.data else "SYNTHETIC graphs of the real sizes"
    RESULTS["setup"] = (
        f"torch {torch.__version__}, {level} kernels, {args.threads} threads, {graphs}"
    )
    print(RESULTS["setup"])
    for backend in backends:
        for family in args.families or TOPICS:
            if args.sweep and family == "pyg":
                if backend == "cpu":
                    importlib.import_module("cpu.pyg").sweep(settings)
            elif args.sweep:
                importlib.import_module(f"{backend}.sweep").run(family, settings)
            else:
                importlib.import_module(f"{backend}.{family}").run(settings)
    if "cpu" in backends and not (args.families or args.sweep or args.headlines):
        fresh_process.run(settings)
        many_cores.run(settings)
    if args.json:
        args.json.write_text(json.dumps(RESULTS, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
