"""CPU time per operation under each tool, against none.

A shared machine's speed drifts by more than most tools cost. So each run has a partner with no
tool, and the two take turns on one core for the same seconds.
"""

import functools
import statistics
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from harness import added, interleaved, settings, table
from tools import CPU_PROF, NONE, PEERS, SAME, UVTRACE_RECORD, Tool, sentry_events
from workload import BUILD, HELLO, SERVICE, Run, Workload, chosen, pairing

Pairs = list[tuple[Run, Run]]  # With the tool, and with none.


def run_pair(workload: Workload, tool: Tool) -> tuple[Run, Run]:
    if workload is BUILD:  # Its processes are too brief to be pinned.
        return workload.run(tool), workload.run(NONE)
    pairing.barrier = threading.Barrier(2)
    with ThreadPoolExecutor() as threads:
        ours, partner = threads.map(workload.run, [tool, NONE])
    pairing.barrier = None
    return ours, partner


def compare(workload: Workload, tools: Sequence[Tool], rounds: int = 0) -> dict[str, Pairs]:
    runs = {tool.name: functools.partial(run_pair, workload, tool) for tool in tools}
    return interleaved(runs, rounds)


def cost_added(pairs: Pairs) -> str:
    return added([run.cost_s for run, _ in pairs], [none.cost_s for _, none in pairs])


def program_cost_added(pairs: Pairs) -> str:
    costs_s = [(run.cpu_s - run.collector_cpu_s) / run.operations for run, _ in pairs]
    return added(costs_s, [none.cost_s for _, none in pairs])


def p99_added(pairs: Pairs) -> str:
    return added([run.p99_s for run, _ in pairs], [none.p99_s for _, none in pairs])


def cost_rows(results: dict[Workload, dict[str, Pairs]]) -> Iterator[list[str]]:
    tools = [SAME, UVTRACE_RECORD, CPU_PROF]
    for workload in chosen():
        pairs = results[workload] = compare(workload, tools if workload.is_node else tools[:2])
        cost_us = statistics.median(none.cost_s for _, none in pairs[SAME.name]) * 1e6
        decimals = 0 if cost_us > 100 else 1 if cost_us > 1 else 3
        yield [
            workload.name,
            f"{cost_us:,.{decimals}f} us per {workload.operation}",
            *(cost_added(pairs[tool.name]) if tool.name in pairs else "-" for tool in tools),
            "-" if workload is BUILD else program_cost_added(pairs[UVTRACE_RECORD.name]),
        ]


def server_rows(results: dict[Workload, dict[str, Pairs]]) -> Iterator[list[str]]:
    others = [] if settings.quick else [peer for peer in PEERS if peer is not CPU_PROF]
    for server, pairs in results.items():
        pairs.update(compare(server, others, min(settings.rounds, 3)))
    for tool in (SAME, UVTRACE_RECORD, CPU_PROF, *others):
        figures = (
            of(pairs[tool.name]) for pairs in results.values() for of in (cost_added, p99_added)
        )
        yield [tool.name, *figures]


def run() -> None:
    results: dict[Workload, dict[str, Pairs]] = {}
    header = ["Workload", "With no tool", SAME.name, UVTRACE_RECORD.name, CPU_PROF.name]
    header.append("uvtrace, without its collector")
    table(f"CPU time added, median of {settings.rounds} rounds", header, cost_rows(results))
    servers = {server: results[server] for server in (SERVICE, HELLO) if server in results}
    if not servers:
        return
    header = [f"{server.name}: {what}" for server in servers for what in ("CPU", "p99")]
    with sentry_events():
        title = "CPU time and 99th-percentile latency added to the servers"
        table(title, ["Tool", *header], server_rows(servers))
