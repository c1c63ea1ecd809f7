"""What uvtrace adds to a process's start and memory, and what it stores."""

import json
import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import (
    SHIM,
    UVTRACE,
    WORKLOADS,
    Word,
    children_of,
    interleaved,
    mb,
    measure,
    memory_bytes,
    output_of,
    read_line,
    settings,
    started,
    table,
)
from tools import NONE, TRACE, UVTRACE_RECORD, Tool
from workload import wrk


def start_row(name: str, rounds: int, *command: Word) -> list[str]:
    runs = interleaved(
        {
            "none": lambda: measure(*command).wall_s,
            "same": lambda: measure(*command).wall_s,
            "shim": lambda: measure(*command, env={"LD_PRELOAD": str(SHIM)}).wall_s,
        },
        rounds // (10 if settings.quick else 1),
    )
    more_s = [
        statistics.median(a - b for a, b in zip(runs[key], runs["none"]))
        for key in ("same", "shim")
    ]
    return [
        name,
        f"{statistics.median(runs['none']) * 1e6:,.0f} us",
        *(f"{s * 1e6:+,.0f} us" for s in more_s),
    ]


def start_rows() -> Iterator[list[str]]:
    yield start_row("No libuv: `true`", 2000, "/bin/true")
    with started(UVTRACE, "collect", "-o", "start.db") as collector:
        yield start_row("`node -e 0`, a collector listening", 200, settings.node, "-e", "0")
        collector.terminate()


def idle_server_bytes(tool: Tool) -> int:
    """Resident memory, and the part of its ring that is allocated but not yet touched."""
    with started(*tool.node(WORKLOADS / "hello.js")) as process:
        read_line(process)
        children = children_of(process.pid) if tool.launcher else [process.pid]
        pid = max(children, key=lambda child: memory_bytes(child, "VmRSS"))
        maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
        rings = sum(os.stat(line.split()[-1]).st_size for line in maps if line.endswith(".ring"))
        return memory_bytes(pid, "VmRSS") - memory_bytes(pid, "RssShmem") + rings


def report() -> Any:
    return json.loads(output_of(UVTRACE, "report", TRACE, "--json"))


def storage_rows() -> Iterator[list[str]]:
    seconds = 3 if settings.quick else 30
    command = UVTRACE_RECORD.node(WORKLOADS / "spin.js")
    with started(*command) as process:
        time.sleep(seconds)
        peak = memory_bytes(process.pid)
    spin = report()
    stored = os.stat(TRACE).st_size / spin["loops"][0]["iterations"]
    yield [
        f"setImmediate spin, {seconds} s",
        f"{stored:.1f} per iteration",
        f"{spin['lost_events']:,}",
        mb(peak),
    ]

    with started(*UVTRACE_RECORD.node(WORKLOADS / "hello.js")) as process:
        requests, _ = wrk(f"http://127.0.0.1:{read_line(process)}/", seconds // 3)
        peak = memory_bytes(process.pid)
    stored = os.stat(TRACE).st_size / requests
    yield [
        f"hello-world HTTP, {seconds // 3} s",
        f"{stored:.1f} per request",
        f"{report()['lost_events']:,}",
        mb(peak),
    ]


def run() -> None:
    table(
        "Time from start to exit", ["Process", "With no tool", "A/A", "With the shim"], start_rows()
    )
    sizes = interleaved(
        {"none": lambda: idle_server_bytes(NONE), "shim": lambda: idle_server_bytes(UVTRACE_RECORD)}
    )
    plain, traced = statistics.median(sizes["none"]), statistics.median(sizes["shim"])
    table(
        "Memory of an idle Node server",
        ["With no tool", "Added, ring included"],
        [[mb(plain), mb(traced - plain)]],
    )
    table(
        "Storage",
        ["Workload", "Bytes stored", "Events lost", "Collector's peak memory"],
        storage_rows(),
    )
