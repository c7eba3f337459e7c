"""Generate the data, run duckpot beside its peers, check the results and print the ratios.

Each module here has `WORKLOADS`, a dict from a workload's name to a function of `Settings`.
"""

import argparse
import importlib
import os
import platform
import tempfile
from pathlib import Path

from benchmarks.harness import Settings

MODULES = [
    "algebra",
    "exploring",
    "shapes",
    "operations",
    "statistics",
    "learning",
    "models",
    "macros",
    "spark",
]


def main() -> None:
    workloads = {}
    for module in MODULES:
        workloads |= importlib.import_module(f"benchmarks.{module}").WORKLOADS
    names = sorted(workloads, key=lambda name: (not name.isdigit(), name.zfill(2)))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default all: {' '.join(names)}")
    parser.add_argument("--scale", type=float, default=1.0, help="of the rows of every table")
    parser.add_argument("--networks", type=Path, help="a folder of bnlearn's BIF files")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "duckpot-bench"))
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(names):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    args.data.mkdir(parents=True, exist_ok=True)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print("Median time, rise in resident memory, and each peer's time over duckpot's.")
    for name in args.workloads or names:
        workloads[name](Settings(args.data, args.scale, args.networks))


if __name__ == "__main__":
    main()
