"""How soon view and top answer, measured from outside through a pseudo-terminal."""

import os
import pty
import select
import statistics
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import UVTRACE, WORKLOADS, mb, memory_bytes, ms, output_of, settings, spin_trace, table

# Through every screen. Many of these arrive while the read that an earlier one began goes on.
TOUR = (
    "\n+++l0\n\nkk\x7f\x7ffjk\x7fkk\njjj\x06\x06]]][ Gkkgjj+++hl0nnNsjj\x06Gsw2j3+l04j5?\x7f1"
    "/e\nnn:987\n\n]]\x7f:100ms\nw"
)
REDRAW = "\x0c"  # Follows each key, so that one that changes nothing is answered too.
ROWS, COLUMNS = 50, 160


def read(terminal: int, timeout_s: float) -> bytes:
    return os.read(terminal, 1 << 16) if select.select([terminal], [], [], timeout_s)[0] else b""


def wait_for(terminal: int, text: bytes) -> None:
    output = b""
    while not output or text not in output:
        more = read(terminal, 30)
        if not more:
            raise TimeoutError("the viewer did not answer")
        output += more


@contextmanager
def opened(verb: str, trace: Path) -> Iterator[tuple[int, int, float]]:
    """The terminal, the viewer's pid, and the seconds from its start to its first screen."""
    terminal, device = pty.openpty()
    termios.tcsetwinsize(terminal, (ROWS, COLUMNS))
    environment = {**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
    began = time.perf_counter()
    viewer = subprocess.Popen([UVTRACE, verb, trace], stdin=device, stdout=device, env=environment)
    os.close(device)
    try:
        wait_for(terminal, b"quit")
        yield terminal, viewer.pid, time.perf_counter() - began
    finally:
        viewer.kill()
        viewer.wait()
        os.close(terminal)


def answer_s(terminal: int, key: str) -> float:
    """From a key to the first byte of the screen that answers it."""
    while read(terminal, 0.025):
        pass
    began = time.perf_counter()
    os.write(terminal, (key + REDRAW).encode())
    wait_for(terminal, b"")
    return time.perf_counter() - began


def row(name: str, trace: Path) -> list[str]:
    """Each figure is the median of some rounds; for keys, that of each key of the tour."""
    views, tops, peaks, tours = [], [], [], []
    for _ in range(1 if settings.quick else 3):
        with opened("view", trace) as (terminal, pid, first_s):
            views.append(first_s)
            tours.append([answer_s(terminal, key) for key in TOUR])
            peaks.append(memory_bytes(pid))
        with opened("top", trace) as (_, _, first_s):
            tops.append(first_s)
    median = statistics.median
    keys = [median(answers) for answers in zip(*tours)]
    times = [median(views), median(keys), max(keys)]
    return [name, *map(ms, times), mb(max(peaks)), ms(median(tops))]


def rows() -> Iterator[list[str]]:
    for iterations in [1000, 100_000] if settings.quick else [1000, 1_000_000, 10_000_000]:
        yield row(f"{iterations:,} iterations", spin_trace(iterations))
    output_of("cc", "-O1", WORKLOADS / "million_callbacks.c", "-o", "million", "-luv")
    output_of(UVTRACE, "record", "-o", "million.db", "--", "./million")
    yield row("1,000,000 callbacks in one iteration", Path("million.db"))


def run() -> None:
    header = ["Trace", "First screen", "Median key", "Slowest key", "Memory", "top: first screen"]
    table(f"The viewer at {COLUMNS}x{ROWS}, over {len(TOUR)} keys", header, rows())
