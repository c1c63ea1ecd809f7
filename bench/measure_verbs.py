"""How long each verb keeps its user waiting, on small and large traces."""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import SHIM, UVTRACE, Word, mb, measure, ms, output_of, peak_bytes
from harness import settings, spin_trace, table

SCANS = {"iterations": "busy_ns", "spans": "duration_ns", "events": "time_ns"}
SPIN_AND_DIE = """let left = 1e6;
(function turn() { left-- ? setImmediate(turn) : process.kill(process.pid, 'SIGKILL'); })();"""


def median_s(*command: Word, rounds: int = 0) -> float:
    return statistics.median(measure(*command).wall_s for _ in range(rounds or settings.rounds))


def cost(*command: Word) -> str:
    return f"{ms(median_s(*command))}, {mb(peak_bytes(*command))}"


def questions(trace: Path, iterations: int) -> dict[str, list[Word]]:
    late = iterations * 9 // 10
    return {
        "report": ["report", trace],
        "report --json": ["report", trace, "--json"],
        "report --iteration": ["report", trace, "--iteration", late],
        "sql, one iteration": ["sql", trace, f"SELECT * FROM spans WHERE iteration = {late}"],
        "diff": ["diff", trace, trace],
    }


def answer_rows(sizes: list[int]) -> Iterator[list[str]]:
    by_size = [questions(spin_trace(size), size) for size in sizes]
    for name in by_size[0]:
        yield [name, *(cost(UVTRACE, *commands[name]) for commands in by_size)]


def scan_rows(trace: Path) -> Iterator[list[str]]:
    for name, column in SCANS.items():
        count = output_of(UVTRACE, "sql", trace, "--csv", f"SELECT count(*) FROM {name}")
        rows, query = int(count.split()[-1]), f"SELECT max({column}) FROM {name}"
        seconds = median_s(UVTRACE, "sql", trace, query, rounds=min(settings.rounds, 3))
        memory = peak_bytes(UVTRACE, "sql", trace, query)
        yield [f"`{query}`", f"{rows:,}", f"{rows / seconds / 1e6:.1f} million", mb(memory)]


def recover_cost() -> str:
    with tempfile.TemporaryDirectory(prefix="uvtrace-bench-", dir="/dev/shm") as rings:
        environment = {**os.environ, "UVTRACE_DIR": rings, "LD_PRELOAD": str(SHIM)}
        subprocess.run([settings.node, "-e", SPIN_AND_DIE], env=environment, check=False)
        return cost("env", f"UVTRACE_DIR={rings}", UVTRACE, "recover", "-o", "recovered.db")


def running_rows() -> Iterator[list[str]]:
    script = Path("short.js")
    script.write_text("setImmediate(() => console.log(1)); process.nextTick(() => {});")
    node: list[Word] = [settings.node, script]
    yield ["a one-line script alone", cost(*node)]
    yield ["under record", cost(UVTRACE, "record", "-o", "short.db", "--", *node)]
    yield ["under explain", cost(UVTRACE, "explain", "--", *node)]
    yield ["recover, after a killed spin", recover_cost()]


def run() -> None:
    sizes = [1000, 100_000] if settings.quick else [1000, 1_000_000, 10_000_000]
    header = ["Verb", *(f"{size:,} iterations" for size in sizes)]
    table("Reading a trace: time and peak memory", header, answer_rows(sizes))
    header = ["Query", "Rows", "Rows a second", "Memory"]
    table("Full scans in sql", header, scan_rows(spin_trace(sizes[-1])))
    table("From start to finish", ["Command", "Time, and the largest process"], running_rows())
