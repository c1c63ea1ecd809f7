"""uvtrace's own part of a traced run, which needs no second run and so has little noise.

Time is from perf's samples and the collector's CPU clock. Instructions are valgrind's count of
those inside the shim. Neither sees what the shim costs the program's caches. Under valgrind each
time stamp takes about 45 instructions more, since the shim will not trust its counter.
"""

import re
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness import SHIM, WORKLOADS, output_of, read_line, settings, started, table
from tools import UVTRACE_RECORD
from workload import ORDERS, chosen, operations_so_far, wrk


def shim_share() -> float:
    """Of the samples in the program's last second, when it is warm."""
    text = output_of("perf", "script", "-i", "perf.data", "-F", "comm,time,ip,dso")
    samples = re.findall(r"^\s*(.+?)\s+([\d.]+):\s+\w+ \((.*)\)$", text, re.MULTILINE)
    program = [(float(at), dso) for name, at, dso in samples if "uvtrace" not in name]
    last = [dso for at, dso in program if at > program[-1][0] - 1]
    return last.count(str(SHIM)) / len(last)


def time_rows() -> Iterator[list[str]]:
    perf = ["perf", "record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", "10000", "-o", "perf.data"]
    sampled = replace(UVTRACE_RECORD, launcher=[*perf, *UVTRACE_RECORD.launcher])
    for workload in chosen():
        if workload.operation == "process":
            continue
        shims, collectors = [], []
        for _ in range(1 if settings.quick else 3):
            workload.run(sampled)
            shims.append(shim_share())
            plain = workload.run(UVTRACE_RECORD)
            collectors.append(plain.collector_cpu_s / plain.cpu_s)
        shim, collector = statistics.median(shims), statistics.median(collectors)
        untraced = 1 - shim - collector
        yield [
            workload.name,
            *(f"{part / untraced:.2%}" for part in (shim, collector, shim + collector)),
        ]


def shim_instructions() -> int:
    text = output_of("callgrind_annotate", "--threshold=100", "--auto=no", "callgrind.out")
    counts = re.findall(r"^\s*([\d,]+) .*(?:libuvtrace\.so|tracer/|schemas/)", text, re.MULTILINE)
    return sum(int(count.replace(",", "")) for count in counts)


def instructions_per_operation(script: str, path: str | None) -> float:
    valgrind = [
        "valgrind",
        "--tool=callgrind",
        "--instr-atstart=no",
        "--callgrind-out-file=callgrind.out",
    ]
    environment = {"LD_PRELOAD": str(SHIM)}
    with started(*valgrind, settings.node, WORKLOADS / script, env=environment) as process:
        url = f"http://127.0.0.1:{read_line(process)}{path}" if path else None
        if not url:
            operations_so_far(process)
        output_of("callgrind_control", "-i", "on", process.pid)
        if url:
            operations = wrk(url, 5)[0]
        else:
            before = operations_so_far(process)
            time.sleep(5)
            operations = operations_so_far(process) - before
        output_of("callgrind_control", "-i", "off", process.pid)
    count = shim_instructions()
    Path("callgrind.out").unlink()
    return count / operations


def run() -> None:
    table(
        "uvtrace's own CPU time, against the rest of the same run",
        ["Workload", "Shim", "Collector", "Both"],
        time_rows(),
    )
    if settings.quick:
        return
    counted = [
        ("Express request", "service.js", ORDERS),
        ("hello-world request", "hello.js", "/"),
        ("setImmediate iteration", "spin.js", None),
    ]
    table(
        "Instructions run inside the shim",
        ["For each", "Instructions"],
        (
            [name, f"{instructions_per_operation(script, path):,.0f}"]
            for name, script, path in counted
        ),
    )
