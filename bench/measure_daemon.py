"""`uvtrace collect`: how soon it alerts, what it costs when idle, and whether it leaks."""

import json
import os
import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import harness
from harness import SHIM, UVTRACE, WORKLOADS, mb, ms, settings

THRESHOLD_NS = 50_000_000
TRACED = {"LD_PRELOAD": str(SHIM)}
Process = subprocess.Popen[str]


@contextmanager
def collector(path: str, alerts: int = subprocess.DEVNULL) -> Iterator[Process]:
    command = harness.words([UVTRACE, "collect", "-o", path])
    with subprocess.Popen(command, stdout=alerts, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr and "collecting" in process.stderr.readline()
            yield process
        finally:
            process.terminate()


def command(process: Process, name: str) -> int:
    """Returns when the workload began to obey, on the monotonic clock."""
    print(name, file=process.stdin, flush=True)
    return int(harness.read_line(process))


@contextmanager
def service() -> Iterator[Process]:
    with harness.started(settings.node, WORKLOADS / "stall_on_demand.js", env=TRACED) as process:
        command(process, "nothing")
        yield process


def time_alert(daemon: Process, process: Process, kind: str) -> tuple[float, bool]:
    """Seconds from the threshold to the alert, and whether it named the function."""
    time.sleep(random.uniform(0.1, 0.2))  # Anywhere between two of the collector's polls.
    start_ns = command(process, kind)
    alert = json.loads(harness.read_line(daemon))
    late_s = (time.monotonic_ns() - start_ns - THRESHOLD_NS) / 1e9
    assert json.loads(harness.read_line(daemon))["event"] == "stall_end"
    return late_s, alert["function"] == kind


def alert_rows() -> Iterator[list[str]]:
    count = 5 if settings.quick else 40
    for kind in ["compute", "sleep"]:
        with collector(f"{kind}.db", subprocess.PIPE) as daemon, service() as process:
            time.sleep(1)
            late_s, named = zip(*(time_alert(daemon, process, kind) for _ in range(count)))
        figures = [ms(late_s[0]), ms(statistics.median(late_s)), ms(max(late_s))]
        yield [kind, *figures, f"{sum(named)} of {count}"]


def idle_rows() -> Iterator[list[str]]:
    seconds = 2 if settings.quick else 10
    with collector("idle.db") as daemon, ExitStack() as services:
        running = 0
        for count in [1, 10 if settings.quick else 100]:
            for _ in range(count - running):
                services.enter_context(service())
            running = count
            time.sleep(2)
            before_s = harness.cpu_s(daemon.pid)
            time.sleep(seconds)
            share = (harness.cpu_s(daemon.pid) - before_s) / seconds
            yield [str(count), f"{share:.2%}", mb(harness.memory_bytes(daemon.pid, "VmRSS"))]


def churn_rows() -> Iterator[list[str]]:
    source = "#include <uv.h>\nint main(void) { return uv_run(uv_default_loop(), 0); }"
    subprocess.run(["cc", "-xc", "-", "-o", "brief", "-luv"], input=source, text=True, check=True)
    step = 100 if settings.quick else 2000
    with collector("churn.db") as daemon:
        for done in range(step, 5 * step + 1, step):
            for _ in range(step):
                subprocess.run(["./brief"], env={**os.environ, **TRACED}, check=True)
            time.sleep(1)
            rings = len(list(Path(os.environ["UVTRACE_DIR"]).glob("*.ring")))
            yield [f"{done:,}", mb(harness.memory_bytes(daemon.pid, "VmRSS")), str(rings)]


def run() -> None:
    harness.table(
        "From a stall passing the threshold to its alert",
        ["Stall", "First", "Median", "Worst", "Culprit named"],
        alert_rows(),
    )
    harness.table("An idle collector", ["Node processes", "Of a core", "Memory"], idle_rows())
    harness.table("Short-lived processes", ["So far", "Memory", "Rings left"], churn_rows())
