"""On the blocking cases of the tests: which tools notice, and which name the function and line.

Every tool's stacks are judged by the rule that uvtrace uses for its own: the deepest frame of the
program on the path that holds half of the weight.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from os import environ
from pathlib import Path
from typing import Any

from harness import ROOT, SHIM, UVTRACE, Word, settings, started, table, words
from tools import BLOCKED_AT, CPU_PROF, DATADOG, LAG, NONE, SENTRY, Tool, sentry_events

Frame = tuple[str, str, int]  # Function, file and line.
Stacks = list[tuple[float, list[Frame]]]  # Each innermost first, with its weight.


@dataclass
class Findings:
    noticed: bool = False
    while_stuck: bool = False
    stacks: Stacks = field(default_factory=list)


@dataclass(frozen=True)
class Case:
    path: Path
    functions: list[str]
    lines: list[int]


def read_cases() -> Iterator[Case]:
    for path in sorted((ROOT / "tests/programs/culprits").glob("*js")):
        text = path.read_text().splitlines()
        expected = re.search(r"function=(\S+)", text[1])
        lines = [number for number, line in enumerate(text, 1) if "<- blocks" in line]
        if expected and lines and re.search(settings.only, path.name):
            yield Case(path, expected[1].split("|"), lines)


def run_case(command: list[Word], **environment: str) -> None:
    """A tool that fails must not be scored as one that found nothing."""
    result = subprocess.run(
        words(command), env={**environ, **environment}, capture_output=True, timeout=120
    )
    if result.returncode:
        print(f"bench: {command} ended with {result.returncode}", file=sys.stderr)


def culprit_of(stacks: Stacks, case: Case) -> tuple[str, int] | None:
    paths: Counter[tuple[str, ...]] = Counter()
    lines: Counter[tuple[tuple[str, ...], int]] = Counter()
    for weight, stack in stacks:
        own = [frame for frame in reversed(stack) if case.path.name in frame[1]]
        for depth in range(len(own) + 1 if own else 0):
            path = tuple(frame[0] for frame in own[:depth])
            paths[path] += round(weight)
            lines[path, own[depth - 1][2]] += round(weight)
    heavy = [path for path in paths if path and 2 * paths[path] >= paths[()]]
    if not heavy:
        return None
    deepest = max(heavy, key=len)
    candidates = [key for key in lines if key[0] == deepest and key[1]]
    return deepest[-1], max(candidates, key=lines.__getitem__)[1] if candidates else 0


def with_uvtrace(case: Case) -> Findings:
    """Judged by its alerts, as in production."""
    with started(UVTRACE, "collect", "-o", "accuracy.db") as collector:
        while not Path(environ["UVTRACE_DIR"], "collector.lock").exists():
            time.sleep(0.01)
        time.sleep(0.2)
        run_case(NONE.node(case.path), LD_PRELOAD=str(SHIM))
        collector.terminate()
        alerts = [json.loads(line) for line in collector.stdout or []]
    Path("accuracy.db").unlink()
    ends = [alert for alert in alerts if alert["event"] == "stall_end"]
    if not ends:
        return Findings()
    worst = max(ends, key=lambda alert: int(alert["duration_ns"]))
    begun = [
        a for a in alerts if a["event"] == "stall_begin" and a["start_ns"] == worst["start_ns"]
    ]
    frame = (worst["function"] or "", worst["file"] or "", worst["line"] or 0)
    return Findings(True, any(alert["ongoing"] for alert in begun), [(1, [frame])])


def with_preloaded(tool: Tool, case: Case) -> Findings:
    path = Path("findings.json").resolve()
    path.write_text("")
    run_case(tool.node(case.path), BENCH_FINDINGS=str(path))
    threads = [json.loads(line) for line in path.read_text().splitlines()]
    stacks = [stack for thread in threads for stack in thread["stacks"]]
    return Findings(any(thread["noticed"] for thread in threads), False, stacks)


def with_sentry(case: Case) -> Findings:
    """It takes its snapshot when V8 next checks for interrupts, so a right one came in time."""
    with sentry_events() as events:
        events.clear()
        with_preloaded(SENTRY, case)
    stacks: Stacks = []
    for event in events[-1:]:
        frames = event["exception"]["values"][0].get("stacktrace", {}).get("frames", [])
        stacks.append(
            (
                1,
                [
                    (f.get("function", ""), f.get("filename", ""), f.get("lineno", 0))
                    for f in reversed(frames)
                ],
            )
        )
    findings = Findings(bool(events), False, stacks)
    findings.while_stuck = is_right(findings, case)[0]
    return findings


def stacks_after_start_up(profile: Any) -> Stacks:
    nodes = {node["id"]: node for node in profile["nodes"]}
    parents = {child: node for node in nodes.values() for child in node.get("children", [])}
    idle = [
        at
        for at, id in enumerate(profile["samples"])
        if nodes[id]["callFrame"]["functionName"] == "(idle)"
    ]
    stacks: Stacks = []
    for id, samples in Counter(profile["samples"][idle[0] if idle else 0 :]).items():
        node, stack = nodes[id], []
        # Only a sample's innermost frame has lines.
        line = max(
            node.get("positionTicks", []), key=lambda at: int(at["ticks"]), default={"line": 0}
        )["line"]
        while node:
            stack.append((node["callFrame"]["functionName"], node["callFrame"]["url"], line))
            node, line = parents.get(node["id"]), 0
        stacks.append((samples, stack))
    return stacks


def with_cpu_prof(case: Case) -> Findings:
    shutil.rmtree("profiles", ignore_errors=True)
    run_case(CPU_PROF.node(case.path))
    profiles = [json.loads(path.read_text()) for path in Path("profiles").glob("*")]
    return Findings(
        stacks=[stack for profile in profiles for stack in stacks_after_start_up(profile)]
    )


def is_right(findings: Findings, case: Case) -> tuple[bool, bool]:
    name, line = culprit_of(findings.stacks, case) or ("", 0)
    last_word = re.split(r"[. ]", name)[-1]
    function_is_right = any(last_word == function.split(".")[-1] for function in case.functions)
    return function_is_right, function_is_right and line in case.lines


def score(name: str, examine: Callable[[Case], Findings], cases: list[Case]) -> list[object]:
    marks = []
    for case in cases:
        findings = examine(case)
        marks.append((findings.noticed, findings.while_stuck, *is_right(findings, case)))
    return [name, *map(sum, zip(*marks))]


def run() -> None:
    cases = list(read_cases())[:: 8 if settings.quick else 1]
    examiners: dict[str, Callable[[Case], Findings]] = {
        "uvtrace": with_uvtrace,
        SENTRY.name: with_sentry,
        CPU_PROF.name: with_cpu_prof,
        DATADOG.name: lambda case: with_preloaded(DATADOG, case),
        BLOCKED_AT.name: lambda case: with_preloaded(BLOCKED_AT, case),
        LAG.name: lambda case: with_preloaded(LAG, case),
    }
    table(
        f"Accuracy on {len(cases)} blocking cases",
        ["Tool", "Notices", "While it lasts", "Right function", "Right line"],
        (score(name, examine, cases) for name, examine in examiners.items()),
    )
