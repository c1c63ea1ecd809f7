"""CPU time per operation under each tool, against none."""

import functools
import statistics
from collections.abc import Iterator, Sequence

from harness import added, interleaved, settings, table
from tools import CPU_PROF, NONE, PEERS, SAME, UVTRACE_RECORD, Tool, sentry_events
from workload import HELLO, SERVICE, Run, Workload, chosen

Runs = dict[str, list[Run]]


def compare(workload: Workload, tools: Sequence[Tool]) -> Runs:
    return interleaved({tool.name: functools.partial(workload.run, tool) for tool in tools})


def cost_added(runs: Runs, tool: Tool) -> str:
    if tool.name not in runs:
        return "-"
    return added([run.cost_s for run in runs[tool.name]], [run.cost_s for run in runs[NONE.name]])


def p99_added(runs: Runs, tool: Tool) -> str:
    return added([run.p99_s for run in runs[tool.name]], [run.p99_s for run in runs[NONE.name]])


def cost_rows(results: dict[Workload, Runs]) -> Iterator[list[str]]:
    for workload in chosen():
        peers = (
            PEERS
            if workload in (SERVICE, HELLO) and not settings.quick
            else [CPU_PROF] * workload.is_node
        )
        runs = results[workload] = compare(workload, [NONE, SAME, UVTRACE_RECORD, *peers])
        cost_us = statistics.median(run.cost_s for run in runs[NONE.name]) * 1e6
        decimals = 0 if cost_us > 100 else 1 if cost_us > 1 else 3
        yield [
            workload.name,
            f"{cost_us:,.{decimals}f} us per {workload.operation}",
            *(cost_added(runs, tool) for tool in (SAME, UVTRACE_RECORD, CPU_PROF)),
        ]


def run() -> None:
    results: dict[Workload, Runs] = {}
    with sentry_events():
        header = ["Workload", "With no tool", SAME.name, UVTRACE_RECORD.name, CPU_PROF.name]
        table(f"CPU time added, median of {settings.rounds} rounds", header, cost_rows(results))
    servers = [workload for workload in (SERVICE, HELLO) if workload in results]
    if servers:
        table(
            "CPU time and 99th-percentile latency added to the servers",
            ["Tool", *(f"{server.name}: {what}" for server in servers for what in ("CPU", "p99"))],
            (
                [
                    tool.name,
                    *(
                        of(results[server], tool)
                        for server in servers
                        for of in (cost_added, p99_added)
                    ),
                ]
                for tool in (SAME, UVTRACE_RECORD, *PEERS)
                if tool.name in results[servers[0]]
            ),
        )
