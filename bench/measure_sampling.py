"""What stack sampling costs, and how fast it samples."""

import sqlite3
import statistics
from contextlib import closing

import harness
from harness import ROOT, UVTRACE, WORKLOADS, Usage, Word, added, measure, settings

COMPILE = ROOT / "tests" / "programs" / "sampling" / "compile.js"
FIXED_WORK = WORKLOADS / "fixed_work.js"


def record(*flags: Word) -> list[Word]:
    return [UVTRACE, "record", "-o", "sampling.db", *flags, "--", settings.node]


def fixed_work(shape: str) -> list[Word]:
    return [FIXED_WORK, shape, 200 if settings.quick else 1000]


def signals_share(shape: str) -> list[str]:
    """The workload times its own slices, which shows interruptions too small for a stopwatch."""

    def lost(*flags: Word) -> float:
        return float(harness.output_of(*record(*flags), *fixed_work(shape)))

    runs = harness.interleaved({"off": lambda: lost("--without", "stacks"), "on": lambda: lost()})
    return [shape, f"{statistics.median(runs['on']) - statistics.median(runs['off']):+.2%}"]


def profile_cost(name: str, work: list[Word]) -> list[str]:
    runs: dict[str, list[Usage]] = harness.interleaved(
        {
            "plain": lambda: measure(settings.node, *work),
            "ours": lambda: measure(*record("--profile"), *work),
            "v8": lambda: measure(settings.node, "--cpu-prof", "--cpu-prof-name=v8.json", *work),
        }
    )
    cpu = {tool: [usage.cpu_s for usage in usages] for tool, usages in runs.items()}
    wall = {tool: [usage.wall_s for usage in usages] for tool, usages in runs.items()}
    tools = ("ours", "v8")
    totals = (added(each[tool], each["plain"]) for each in (cpu, wall) for tool in tools)
    rest = [usage.cpu_s - usage.own_cpu_s for usage in runs["ours"]]
    return [name, *totals, added(cpu["ours"], rest)]


def sample_rate(name: str, work: list[Word]) -> list[str]:
    measure(*record(), *work)
    query = "SELECT samples * 1e9 / duration_ns FROM stall_details WHERE phase = 'timers'"
    with closing(sqlite3.connect("sampling.db")) as trace:
        return [name, f"{trace.execute(query).fetchone()[0]:.0f}"]


def run() -> None:
    works: dict[str, list[Word]] = {"small script": fixed_work("stall"), "TypeScript": [COMPILE]}
    harness.table(
        "Time that sampling takes from the traced thread",
        ["Work", "Added"],
        (signals_share(shape) for shape in ("no-stall", "stall")),
    )
    harness.table(
        "Profilers, with the collector and all threads counted",
        [
            "Work",
            "CPU, --profile",
            "CPU, --cpu-prof",
            "Time, --profile",
            "Time, --cpu-prof",
            "CPU of the collector alone",
        ],
        (profile_cost(name, work) for name, work in works.items()),
    )
    harness.table(
        "Samples in a stall",
        ["Work", "A second"],
        (sample_rate(name, work) for name, work in works.items()),
    )
