"""The programs whose cost is measured, and how each is driven and counted."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from harness import (
    WORKLOADS,
    Word,
    children_of,
    cpu_s,
    measure,
    output_of,
    read_line,
    settings,
    started,
)
from tools import Tool

MEASURED_S = 2
UNITS_S = {"us": 1e-6, "ms": 1e-3, "s": 1.0}


@dataclass(frozen=True)
class Run:
    """The measured part of one run, after its warm-up."""

    operations: int
    cpu_s: float  # Of the program and, under uvtrace, the collector.
    collector_cpu_s: float = 0
    p99_s: float = 0

    @property
    def cost_s(self) -> float:
        return self.cpu_s / self.operations


@dataclass
class Pairing:
    """While it is set, the runs of several threads share one core and are measured together."""

    barrier: threading.Barrier | None = None


pairing = Pairing()
SHARED_CORE, *OTHER_CORES = sorted(os.sched_getaffinity(0))


def pin(pid: int, cores: Iterable[int]) -> None:
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), cores)


class Meter:
    """Reads the CPU time of a launcher and of the program that it started."""

    def __init__(self, tool: Tool, pid: int) -> None:
        self.collectors = [pid] if tool.launcher else []
        self.programs = children_of(pid) if tool.launcher else [pid]
        if pairing.barrier:
            for program in self.programs:
                pin(program, [SHARED_CORE])
            for collector in self.collectors:
                pin(collector, OTHER_CORES or [SHARED_CORE])
            pairing.barrier.wait(60)
        self.restart()

    def restart(self) -> None:
        self.start = self.read()

    def read(self) -> tuple[float, float]:
        return sum(map(cpu_s, self.programs)), sum(map(cpu_s, self.collectors))

    def finish(self, operations: int) -> Run:
        program_s, collector_s = (now - then for now, then in zip(self.read(), self.start))
        return Run(operations, program_s + collector_s, collector_s)


def wrk(url: str, seconds: int) -> tuple[int, float]:
    """The requests served, and their 99th percentile of latency."""
    cores = ",".join(map(str, OTHER_CORES or [SHARED_CORE]))
    text = output_of(
        "taskset", "-c", cores, "wrk", "-t1", "-c32", f"-d{seconds}s", "--latency", url
    )
    requests = re.search(r"(\d+) requests in", text)
    p99 = re.search(r"99%\s+([\d.]+)(\w+)", text)
    if not requests or not p99 or "Non-2xx" in text:
        raise RuntimeError(f"wrk was not served: {text}")
    return int(requests[1]), float(p99[1]) * UNITS_S[p99[2]]


def operations_so_far(process: subprocess.Popen[str]) -> int:
    print(file=process.stdin, flush=True)
    return int(read_line(process))


def measure_running(tool: Tool, process: subprocess.Popen[str], warm_up_s: int) -> Run:
    for _ in range(4 * warm_up_s):  # The asking must be warm too.
        operations_so_far(process)
        time.sleep(0.25)
    meter = Meter(tool, process.pid)
    before = operations_so_far(process)
    meter.restart()
    time.sleep(MEASURED_S)
    return meter.finish(operations_so_far(process) - before)


def serve(tool: Tool, command: list[Word], path: str = "/", warm_up_s: int = 3) -> Run:
    """One run of wrk warms up and measures, since new connections make V8 compile again."""
    with started(*command) as process, ThreadPoolExecutor() as threads:
        url = f"http://127.0.0.1:{read_line(process)}{path}"
        if pairing.barrier:
            pairing.barrier.wait(60)
        load = threads.submit(wrk, url, warm_up_s + MEASURED_S + 1)
        run = measure_running(tool, process, warm_up_s)
        return replace(run, p99_s=load.result()[1])


def count(tool: Tool, script: str) -> Run:
    with started(*tool.node(WORKLOADS / script)) as process:
        return measure_running(tool, process, 1)


compiling = threading.Lock()  # Both runs of a pair ask for the server at once.


def echo_server() -> Path:
    with compiling:
        if not Path("echo").exists():
            output_of("cc", "-O2", WORKLOADS / "echo.c", "-o", "echo", "-luv")
    return Path("echo").resolve()


def build(tool: Tool) -> Run:
    steps = 100 if settings.quick else 1000
    usage = measure(*tool.launcher, WORKLOADS / "build.sh", steps, settings.node, *tool.node_flags)
    return Run(steps, usage.cpu_s)


@dataclass(frozen=True)
class Workload:
    name: str
    operation: str
    run: Callable[[Tool], Run]
    is_node: bool = True


def counted(name: str, operation: str, script: str) -> Workload:
    return Workload(name, operation, lambda tool: count(tool, script))


ORDERS = "/customers/customer-7/orders?limit=10"
SERVICE = Workload(
    "Express service", "request", lambda t: serve(t, t.node(WORKLOADS / "service.js"), ORDERS, 8)
)
HELLO = Workload("hello-world HTTP", "request", lambda t: serve(t, t.node(WORKLOADS / "hello.js")))
BUILD = Workload("build of 1,000 processes", "process", build)
ALL = [
    SERVICE,
    HELLO,
    counted("await-heavy loop", "await", "awaits.js"),
    counted("setImmediate spin", "iteration", "spin.js"),
    counted("10,000 timers", "timer", "timers.js"),
    counted("file reads", "file", "files.js"),
    counted("four workers", "message", "workers.js"),
    Workload("C echo server", "request", lambda t: serve(t, [*t.launcher, echo_server()]), False),
    BUILD,
    # Added after the tuning, to show how far it carries over.
    counted("fetch client and server, untuned", "fetch", "fetches.js"),
    counted("gzip pipeline, untuned", "line", "pipeline.js"),
]


def chosen() -> list[Workload]:
    return [workload for workload in ALL if re.search(settings.only, workload.name)]
