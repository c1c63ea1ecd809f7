"""What the benchmarks share: paths, running and timing commands, and printing tables."""

import ctypes
import functools
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
WORKLOADS = BENCH / "workloads"
UVTRACE = ROOT / "build" / "uvtrace"
SHIM = ROOT / "build" / "libuvtrace.so"
MB = 1 << 20

Word = str | int | Path
Result = TypeVar("Result")


@dataclass
class Settings:
    node: str = shutil.which("node") or "node"
    rounds: int = 7
    quick: bool = False  # Smaller inputs and shorter runs, to check the benchmarks themselves.
    only: str = ""  # A pattern that a workload's name must match.


settings = Settings()


@dataclass(frozen=True)
class Usage:
    """Of a command and all the children that it waited for."""

    wall_s: float
    cpu_s: float
    peak_bytes: int
    own_cpu_s: float  # Without that of its children.


def words(command: Iterable[Word]) -> list[str]:
    return [str(word) for word in command]


def output_of(*command: Word) -> str:
    return subprocess.run(words(command), check=True, capture_output=True, text=True).stdout


def measure(*command: Word, env: Mapping[str, str] | None = None) -> Usage:
    """Runs a command with its output thrown away. Its peak memory is never below this script's."""
    with tempfile.TemporaryFile() as errors:
        actions = [
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, errors.fileno(), 2),
        ]
        line, environment = words(command), {**os.environ, **(env or {})}
        start = time.perf_counter()
        pid = os.posix_spawnp(line[0], line, environment, file_actions=actions)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        wall_s = time.perf_counter() - start
        own_cpu_s = cpu_s(pid)
        _, status, usage = os.wait4(pid, 0)
        if status:
            errors.seek(0)
            raise RuntimeError(f"{line} failed: {errors.read().decode()}")
    return Usage(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, own_cpu_s)


def peak_bytes(*command: Word) -> int:
    """The command's own peak memory, which `measure` cannot tell when it is small."""
    output_of(
        "/usr/bin/time", "-f%M", "-o", "peak.txt", "sh", "-c", '"$@" >/dev/null', "", *command
    )
    return int(Path("peak.txt").read_text().split()[-1]) * 1024


def cpu_s(pid: int) -> float:
    """The CPU time so far of a running process, in all its threads."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)


def memory_bytes(pid: int, field: str = "VmHWM") -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field + ":"))


def children_of(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


@contextmanager
def started(
    *command: Word, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[str]]:
    """A process with pipes for stdin and stdout. It is told to end by the closing of its stdin."""
    process = subprocess.Popen(
        words(command),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env={**os.environ, **(env or {})},
    )
    try:
        yield process
        process.communicate(timeout=120)
    finally:
        process.terminate()
        process.wait()


def read_line(process: subprocess.Popen[str]) -> str:
    line = process.stdout.readline() if process.stdout else ""
    if not line:
        raise RuntimeError(f"{process.args!r} ended early")
    return line.strip()


def interleaved(
    runs: Mapping[str, Callable[[], Result]], rounds: int = 0
) -> dict[str, list[Result]]:
    """Runs each once a round, in a new order each time, so that drift falls on all alike."""
    results: dict[str, list[Result]] = {name: [] for name in runs}
    for number in range(rounds or settings.rounds):
        for name in random.Random(number).sample(list(runs), len(runs)):
            results[name].append(runs[name]())
    return results


def added(values: Sequence[float], baseline: Sequence[float]) -> str:
    """The median, over the rounds, of what a value adds to its own round's baseline."""
    return f"{statistics.median(a / b - 1 for a, b in zip(values, baseline)):+.1%}"


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"


def mb(size_bytes: float) -> str:
    return f"{size_bytes / MB:,.1f} MB"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, each row as soon as it has been measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


@functools.cache
def spin_trace(iterations: int) -> Path:
    """A trace of so many setImmediate iterations, with a stall half way. Made once per run."""
    path = Path(f"spin-{iterations}.db").resolve()
    print(f"bench: recording {iterations:,} iterations", file=sys.stderr)
    script = WORKLOADS / "spin_and_stall.js"
    output_of(UVTRACE, "record", "-o", path, "--", settings.node, script, iterations)
    return path
