"""Runs benchmarks and prints their tables. Each bench/measure_NAME.py is one, with a run()."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from harness import BENCH, output_of, settings


def main() -> None:
    names = sorted(path.stem.removeprefix("measure_") for path in BENCH.glob("measure_*.py"))
    parser = argparse.ArgumentParser(prog="./dev bench", description="Measure uvtrace.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(names)}")
    parser.add_argument(
        "--node", default=settings.node, type=lambda path: str(Path(path).absolute())
    )
    parser.add_argument("--rounds", default=settings.rounds, type=int)
    parser.add_argument("--quick", action="store_true", help="small inputs and short runs")
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the workloads to run")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(names):
        parser.error(f"there is no benchmark '{name}'")
    settings.node, settings.rounds = arguments.node, arguments.rounds
    settings.quick, settings.only = arguments.quick, arguments.only

    print(f"Node {output_of(settings.node, '--version').strip()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory(prefix="uvtrace-bench-") as scratch:
        with tempfile.TemporaryDirectory(prefix="uvtrace-bench-", dir="/dev/shm") as rings:
            os.chdir(scratch)
            os.environ["UVTRACE_DIR"] = rings
            for name in arguments.names or names:
                importlib.import_module(f"measure_{name}").run()


if __name__ == "__main__":
    main()
