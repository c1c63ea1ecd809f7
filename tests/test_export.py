"""uvtrace export, with each format opened in a real consumer."""

import json
import os
import re
import resource
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from support import MS, PROGRAMS, Trace, run

FORMATS = ["chrome", "cpuprofile", "folded"]


@pytest.fixture(scope="module")
def trace(uvtrace, node, tmp_path_factory):
    output = tmp_path_factory.mktemp("export") / "mixed.db"
    return uvtrace.record(node, PROGRAMS / "formats/mixed.js", output=output)


@pytest.fixture
def devtools(node):
    return lambda path: json.loads(run(node, PROGRAMS / "browser/devtools.mjs", path).stdout)


def stall_in(trace, function):
    return next(stall for stall in trace.stalls() if stall["function"] == function)


def slices_of(text):
    return [event for event in json.loads(text)["traceEvents"] if event["ph"] == "X"]


def folded(uvtrace, trace, *flags):
    lines = uvtrace("export", trace, "--format", "folded", *flags).stdout.splitlines()
    return [(tuple(line.rsplit(" ", 1)[0].split(";")), int(line.split()[-1])) for line in lines]


def import_calls(uvtrace, calls):
    """A trace in which each (function, thread, ms) is called in turn."""
    events = [
        {"name": "FunctionCall", "ph": "X", "pid": 1, "tid": tid, "ts": i * 1e6, "dur": ms * 1000}
        | {"args": {"data": {"functionName": name, "url": "http://example.test/a.js"}}}
        for i, (name, tid, ms) in enumerate(calls)
    ]
    uvtrace("import", "-", "-o", "calls.db", input=json.dumps(events))
    return Trace(uvtrace, "calls.db")


def test_devtools_nests_every_slice_of_the_timeline(uvtrace, trace, devtools):
    uvtrace("export", trace, "--format", "chrome", "-o", "my trace.json")
    tracks = {track["name"]: track["paths"] for track in devtools("my trace.json")}
    slices = slices_of(Path("my trace.json").read_text())
    assert sum(map(len, tracks.values())) == len(slices)
    phases = trace.json()["loops"][0]["phases"]
    assert {path[0] for path in tracks["loop 1 (main)"]} <= phases.keys()
    assert any(
        path[0] == "check" and "callback" in path[1] and path[-1] == "microtask drain"
        for path in tracks["loop 1 (main)"]
        if len(path) > 2
    )
    assert ["timers > hashAll"] in tracks["loop 1 (main): stalls"]
    assert any(path[-2:] == ["onTimer", "hashAll"] for path in tracks["loop 1 (main): stacks"])
    assert sum(len(paths) for name, paths in tracks.items() if name.startswith("pool thread")) == 1


def test_the_timeline_agrees_with_the_report(uvtrace, trace):
    slices = slices_of(uvtrace("export", trace, "--format", "chrome").stdout)
    [loop] = trace.json()["loops"]
    jobs = [event["args"]["jobs"] for event in slices if event["name"] == "microtask drain"]
    microtask = loop["queues"]["microtask"]
    assert (len(jobs), sum(jobs)) == (microtask["drains"], microtask["jobs"])
    timers_us = sum(event["dur"] for event in slices if event["name"] == "timers")
    assert timers_us * 1000 == pytest.approx(loop["phases"]["timers"]["busy_ns"], abs=10_000)


def test_devtools_reads_the_cpuprofile(uvtrace, trace, devtools):
    uvtrace("export", trace, "-o", "all.cpuprofile")
    nodes = devtools("all.cpuprofile")
    for function, root in [("hashAll", ["timers"]), ("parseAll", ["poll", "microtask"])]:
        inside = [node for node in nodes if function in node["path"]]
        assert all(node["path"][: len(root)] == root for node in inside)
        total_ns = sum(node["ms"] for node in inside) * MS
        assert 0.5 < total_ns / stall_in(trace, function)["duration_ns"] < 1.05


def test_speedscope_reads_both_profiles(uvtrace, trace, node):
    names = ["stall.cpuprofile", "stall.folded"]
    for name in names:
        uvtrace("export", trace, "--stall", stall_in(trace, "parseAll")["id"], "-o", name)
    tables = run(node, PROGRAMS / "browser/speedscope.js", *names, timeout=240).stdout.splitlines()
    assert len(tables) == 2
    for table in map(json.loads, tables):
        share = {name.split()[0]: re.search(r"([\d.]+)%", total)[1] for total, _, name in table}
        assert float(share["parseAll"]) > 50 and "hashAll" not in share


def test_one_stall(uvtrace, trace):
    stall = stall_in(trace, "hashAll")
    slices = slices_of(uvtrace("export", trace, "--format=chrome", "--stall", stall["id"]).stdout)
    start_us, end_us = stall["start_ns"] / 1000, (stall["start_ns"] + stall["duration_ns"]) / 1000
    assert min(event["ts"] for event in slices) == pytest.approx(start_us, abs=0.1)
    assert max(event["ts"] + event["dur"] for event in slices) == pytest.approx(end_us, abs=0.1)
    stacks = folded(uvtrace, trace, "--stall", stall["id"])
    assert 0.5 < sum(us for _, us in stacks) / (end_us - start_us) < 1.001
    heaviest = max(stacks, key=lambda stack: stack[1])[0]
    assert heaviest[0] == "timers" and "hashAll (mixed.js)" in heaviest


def test_a_range_cuts_samples_at_its_edges(uvtrace):
    trace = import_calls(uvtrace, [("a", 1, 400), ("b", 1, 400), ("c", 1, 400)])
    assert folded(uvtrace, trace, "--from", "300ms", "--to", "1.25s") == [
        (("task", "a (a.js)"), 100_000),
        (("task", "b (a.js)"), 250_000),
    ]


def test_a_cpuprofile_holds_one_loop(uvtrace):
    trace = import_calls(uvtrace, [("light", 1, 100), ("heavy", 2, 400)])
    result = uvtrace("export", trace, "--format", "cpuprofile")
    assert "heavy" in result.stdout and "light" not in result.stdout and "--loop" in result.stderr
    assert "light" in uvtrace("export", trace, "--format", "cpuprofile", "--loop", 1).stdout
    assert len(folded(uvtrace, trace)) == 2


def test_without_stacks_a_profile_has_phases_and_queues(uvtrace, node):
    trace = uvtrace.record(node, PROGRAMS / "formats/mixed.js", flags=["--without", "stacks"])
    with closing(sqlite3.connect(trace.path)) as db, db:
        db.execute("DELETE FROM samples")
    totals = Counter()
    for path, us in folded(uvtrace, trace):
        totals[path[0]] += us * 1000
    phases = trace.json()["loops"][0]["phases"]
    for name in ["timers", "poll", "check"]:
        assert totals[name] == pytest.approx(phases[name]["busy_ns"], abs=10_000)


def test_names_stay_text(uvtrace):
    name = 'a;b "c"\n\x1b[2J 名前'
    trace = import_calls(uvtrace, [(name, 1, 100)])
    [(path, _)] = folded(uvtrace, trace)
    assert len(path) == 2 and "\x1b" not in path[1] and "名前" in path[1]
    profile = json.loads(uvtrace("export", trace, "--format", "cpuprofile").stdout)
    assert name in [node["callFrame"]["functionName"] for node in profile["nodes"]]
    timeline = slices_of(uvtrace("export", trace, "--format", "chrome").stdout)
    assert name in [event["name"] for event in timeline]


def test_no_trace_is_written_over(uvtrace, trace):
    content = trace.path.read_bytes()
    Path("mine.db").write_bytes(content)
    Path("other.db").write_bytes(content)
    os.symlink("mine.db", "link")
    for output in ["mine.db", "./mine.db", "link", "other.db"]:
        result = uvtrace("export", "mine.db", "--format", "chrome", "-o", output, status=2)
        assert "Choose another name" in result.stderr
    run("sh", "-c", '"$0" export mine.db --format chrome >> mine.db', uvtrace, status=2)
    assert Path("mine.db").read_bytes() == Path("other.db").read_bytes() == content


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--format", "svg"], "no format 'svg'"),
        (["--stall", "999"], "no stall 999"),
        (["--stall", "0"], "no stall 0"),
        (["--loop", "9"], "no loop 9"),
        (["--from", "2s", "--to", "1s"], "before --to"),
        (["--from", "9000s"], "before --from"),
        (["--stall", "1", "--to", "1s"], "goes without"),
        (["-o", "missing/out.json"], "No such file"),
    ],
)
def test_wrong_usage(uvtrace, trace, flags, cause):
    assert cause in uvtrace("export", trace, "-o", "out.json", *flags, status=2).stderr
    assert os.listdir() == []


@pytest.mark.parametrize("format", FORMATS)
def test_a_failure_leaves_the_old_output(uvtrace, trace, format):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    Path("out").write_text("old")
    Path("cut.db").write_bytes(trace.path.read_bytes()[:6000])
    flags = ["--format", format, "-o", "out"]
    assert "cut.db" in uvtrace("export", "cut.db", *flags, status=2).stderr
    assert "too large" in uvtrace("export", trace, *flags, status=2, preexec_fn=limit_files).stderr
    assert sorted(os.listdir()) == ["cut.db", "out"] and Path("out").read_text() == "old"


def test_a_closed_pipe_ends_it_quietly(uvtrace, trace, spawn):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = spawn(uvtrace, "export", trace, "--format", "chrome", **pipes)
    process.stdout.close()
    assert process.stderr.read() == b""
