"""The memory of `uvtrace collect` over ten minutes of HTTP load, beside a service that stalls."""

import os
import time
from collections.abc import Iterator

import harness
from harness import WORKLOADS, mb, settings
from measure_daemon import TRACED, collector, command, service


def rows() -> Iterator[list[str]]:
    step_s = 3 if settings.quick else 60
    steps = 3 if settings.quick else 10
    with (
        collector("soak.db") as daemon,
        service() as stalling,
        harness.started(settings.node, WORKLOADS / "hello.js", env=TRACED) as server,
    ):
        url = f"http://127.0.0.1:{harness.read_line(server)}/"
        with harness.started("wrk", "-t1", "-c16", f"-d{steps * step_s}s", url):
            for step in range(1, steps + 1):
                before_s = harness.cpu_s(daemon.pid)
                for _ in range(step_s // 3):
                    command(stalling, "compute")
                    time.sleep(3)
                share = (harness.cpu_s(daemon.pid) - before_s) / step_s
                memory = mb(harness.memory_bytes(daemon.pid, "VmRSS"))
                yield [f"{step * step_s} s", memory, f"{share:.2%}", mb(os.path.getsize("soak.db"))]


def run() -> None:
    title = "A collector under HTTP load, with a stall every 3 s"
    harness.table(title, ["After", "Memory", "Of a core", "Trace"], rows())
