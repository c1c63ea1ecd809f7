"""`record --profile` samples all busy time, and agrees with V8's own profiler."""

import json
from collections import Counter
from pathlib import Path

from support import MS, PROGRAMS

SAMPLING = PROGRAMS / "sampling"
CPU_PROF = ["--cpu-prof", "--cpu-prof-name=v8.cpuprofile"]


def shares(stacks):
    """For (set of functions, weight) pairs, the share of the weight that each function is in."""
    totals = Counter()
    for functions, weight in stacks:
        totals.update(dict.fromkeys(functions, weight))
    whole = sum(weight for _, weight in stacks)
    return {function: weight / whole for function, weight in totals.items()}


def our_stacks(trace):
    under = {None: frozenset()}
    query = "SELECT s.id, parent, function, owner FROM stacks s JOIN frames f ON f.id = frame"
    for row in trace.rows(query + " ORDER BY s.id"):
        own = {row["function"]} if row["owner"] != "runtime" else set()
        under[row["id"]] = under[row["parent"]] | own
    rows = trace.rows("SELECT stack, weight_ns FROM samples WHERE cause = 'cpu'")
    return [(under[row["stack"]], row["weight_ns"]) for row in rows]


def v8_stacks():
    profile = json.loads(Path("v8.cpuprofile").read_text())
    nodes = {node["id"]: node for node in profile["nodes"]}
    under, pending = {}, [(profile["nodes"][0], frozenset())]
    while pending:
        node, outer = pending.pop()
        frame = node["callFrame"]
        own = {frame["functionName"]} if frame["url"].startswith("file:") else set()
        under[node["id"]] = outer | own
        pending += [(nodes[child], outer | own) for child in node.get("children", [])]
    return [(under[node], 1) for node in profile["samples"]]


def assert_agreement(trace, functions):
    """Compares, among the samples that are in any of the functions, the share of each."""
    ours, theirs = (
        shares([(names, weight) for names, weight in stacks if names & functions])
        for stacks in (our_stacks(trace), v8_stacks())
    )
    for function in functions:
        assert abs(ours[function] - theirs[function]) < 0.2, (function, ours[function])
    assert max(functions, key=ours.get) == max(functions, key=theirs.get)


def test_the_typescript_compiler(uvtrace, each_node):
    trace = uvtrace.record(each_node, *CPU_PROF, SAMPLING / "compile.js", flags=["--profile"])
    assert_agreement(
        trace,
        {"typeCheck", "createProgram", "parseSourceFile", "bindSourceFile", "checkSourceFile"},
    )
    stall = trace.rows("SELECT * FROM stall_details WHERE phase = 'timers'")[0]
    assert stall["file"].endswith("typescript.js") or stall["function"] == "typeCheck"
    assert stall["samples"] > stall["cpu_ns"] / (25 * MS)


def test_an_express_server(uvtrace, node):
    trace = uvtrace.record(node, *CPU_PROF, SAMPLING / "serve.js", flags=["--profile"])
    assert_agreement(trace, {"rankProducts", "signSession", "json"})


def test_samples_carry_their_phase_and_queue_and_leave_out_waiting(uvtrace, node):
    trace = uvtrace.record(node, SAMPLING / "phases.js", flags=["--profile", "--stall", "10s"])
    rows = trace.rows(
        "SELECT DISTINCT function, phase, queue FROM samples "
        "JOIN stacks s ON s.id = stack JOIN frames f ON f.id = frame WHERE function GLOB 'in[A-Z]*'"
        "AND owner = 'application'"
    )
    assert {tuple(row.values()) for row in rows} == {
        ("inTimer", "timers", "none"),
        ("inTick", "timers", "nexttick"),
        ("inPromise", "check", "microtask"),
    }
    sampled = trace.rows("SELECT sum(weight_ns) AS ns FROM samples WHERE phase != 'startup'")
    assert sampled[0]["ns"] < 1.5 * trace.rows("SELECT busy_ns FROM loops")[0]["busy_ns"]


def test_a_late_look_does_not_stand_for_all_that_it_missed(uvtrace, node):
    """The program stops its collector, computes, and is asleep when the collector is back."""
    script = """process.kill(process.ppid, 'SIGSTOP');
        for (const end = Date.now() + 1000; Date.now() < end; );
        const start = Date.now();
        child_process.execSync(`sleep 0.1; kill -CONT ${process.ppid}; sleep 0.1`);
        console.log(Date.now() - start);"""
    trace = uvtrace.record(node, "-e", script, flags=["--profile"])
    (longest,) = trace.rows("SELECT max(weight_ns) AS ns FROM samples WHERE cause = 'wait'")
    assert longest["ns"] <= int(trace.result.stdout) * MS
