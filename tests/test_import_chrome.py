"""uvtrace import of Chrome traces: one recorded from Chromium, and made-up ones for the edges."""

import gzip
import json
import os
import pty
import random
import signal
import subprocess
from pathlib import Path

import pytest
from support import MS, PROGRAMS, Trace, run, wait_until

URL = "https://example.test/app.js"


@pytest.fixture(scope="module")
def page_json(node, tmp_path_factory):
    path = tmp_path_factory.mktemp("chromium") / "page.json"
    run(node, PROGRAMS / "browser/record.js", PROGRAMS / "browser/blocking.html", path)
    return path


@pytest.fixture
def load(uvtrace):
    """Imports a file, some bytes or a list of events."""

    def load(source, *flags):
        if not isinstance(source, Path):
            content = source if isinstance(source, bytes) else json.dumps(source).encode()
            source = Path("a trace (1).json")
            source.write_bytes(content)
        return Trace(uvtrace, "page.db", uvtrace("import", source, "-o", "page.db", *flags))

    return load


def slice_of(name, start_ms, length_ms, tid=1, **data):
    times = {"ts": 1e6 + start_ms * 1000, "dur": length_ms * 1000}
    return {
        "name": name,
        "cat": "",
        "ph": "X",
        "pid": 7,
        "tid": tid,
        **times,
        "args": {"data": data},
    }


def call(function, start_ms, length_ms):
    return slice_of(
        "FunctionCall", start_ms, length_ms, functionName=function, url=URL, lineNumber=3
    )


def by_function(trace):
    return {stall["function"]: stall for stall in reversed(trace.stalls())}


def test_long_tasks_are_stalls_with_their_culprits(load, page_json):
    trace = load(page_json)
    stalls = by_function(trace)
    found = {
        name: (stall["phase"], stall["queue"], Path(stall["file"]).name, stall["line"])
        for name, stall in stalls.items()
        if name and stall["duration_ns"] > 199 * MS
    }
    lines = (PROGRAMS / "browser/blocking.js").read_text().splitlines()
    for name, place in [
        ("sortRows", ("task", "none")),
        ("afterFetch", ("task", "microtask")),
        ("drawChart", ("animation", "none")),
    ]:
        start = lines.index(f"function {name}() {{") + 1
        assert found[name] == (*place, "blocking.js", start + 1)
    assert found["inWorker"][2] == "blocking_worker.js"
    assert [frame["function"] for frame in stalls["sortRows"]["stack"]][-2:] == [
        "sortRows",
        "onTimer",
    ]
    assert stalls["afterFetch"]["microtask_jobs"] == 3
    assert trace.text().startswith("BLOCKED") and "sortRows" in trace.text()


def test_a_task_is_an_iteration(load, page_json):
    trace = load(page_json)
    page, worker = trace.json()["loops"]
    assert (page["role"], worker["role"]) == ("main", "worker")
    assert page["script"].endswith("/blocking.html") and page["runtime"].startswith("chrome 1")
    events = json.loads(page_json.read_text())["traceEvents"]
    ours = [e for e in events if (e["pid"], e["tid"], e["ph"]) == (page["pid"], page["tid"], "X")]
    tasks = [event for event in ours if event["name"] == "RunTask"]
    # The task in which tracing began or ended has no event, and what ran in it counts by itself.
    assert page["iterations"] == pytest.approx(len(tasks), abs=5)
    assert page["busy_ns"] == pytest.approx(sum(task["dur"] for task in tasks) * 1000, rel=0.05)
    assert all(page["phases"][name]["busy_ns"] for name in ["animation", "style", "layout"])
    callbacks = {row["function"] for row in trace.rows("SELECT function FROM callbacks")}
    assert {"onTimer (timer)", "onFrame (animation frame)", "Layout (forced)"} <= callbacks
    assert b"secret" in page_json.read_bytes() and b"secret" not in trace.path.read_bytes()


def test_each_way_of_saving_gives_the_same_result(load, page_json, uvtrace):
    saved = json.loads(page_json.read_text())
    expected = load(page_json).json()
    windows = json.dumps(dict(reversed(saved.items())), indent="\t").replace("\n", "\r\n")
    for content in [gzip.compress(page_json.read_bytes(), 1), windows.encode("utf-8-sig")]:
        assert load(content).json() == expected
    random.Random(1).shuffle(saved["traceEvents"])
    shuffled = load(saved["traceEvents"]).json()
    assert shuffled["stalls"] == expected["stalls"]
    assert [loop["phases"] for loop in shuffled["loops"]] == [
        loop["phases"] for loop in expected["loops"]
    ]
    uvtrace("import", "-", "-o", "piped.db", input=page_json.read_text())
    assert Trace(uvtrace, "piped.db").json() == expected


def test_without_a_profile_only_what_the_browser_called_is_named(load, page_json):
    events = json.loads(page_json.read_text())["traceEvents"]
    trace = load([event for event in events if event["ph"] != "P"])
    assert {"onTimer", "onFrame", "inWorker"} <= by_function(trace).keys()
    assert [s["function"] for s in trace.stalls() if s["queue"] == "microtask"] == [None]


def test_the_browsers_own_work_is_not_blamed_on_a_script(load):
    events = [slice_of("RunTask", 0, 100), call("tiny", 0, 2), slice_of("Layout", 3, 90)]
    [stall] = load(events).stalls()
    assert (stall["phase"], stall["function"], stall["queue"]) == ("layout", None, None)


def test_short_tasks_back_to_back_are_no_stall(load):
    events = [slice_of("RunTask", 40 * i, 40.001) for i in range(5)] + [call("step", 41, 30)]
    assert load(events).json()["loops"][0]["iterations"] == 5
    assert load(events).text().startswith("OK")
    assert len(load(events, "--stall", "30ms").stalls()) == 5


def test_beginnings_and_ends_are_paired(load):
    def edge(phase, time_ms, name="", **args):
        return {"ph": phase, "name": name, "pid": 7, "tid": 1, "ts": time_ms * 1000, "args": args}

    events = [
        edge("B", 0, "RunTask"),
        edge("B", 1, "Unknown"),
        edge("B", 2, "FunctionCall", data={"functionName": "größe", "url": URL}),
        edge("E", 70),
        edge("E", 71),
        edge("B", 72, "RunMicrotasks"),
        edge("E", 74, microtask_count=5000),
        edge("E", 80),
        edge("B", 100, "RunTask"),  # Its end was lost.
        edge("B", 500, "RunTask"),
        edge("B", 500, "FunctionCall", data={"functionName": "hang", "url": URL}),
        edge("I", 900, "TimeStamp"),
    ]
    hang, first = load(events).stalls()
    assert (first["function"], first["microtask_jobs"]) == ("größe", 5000)
    assert first["duration_ns"] == pytest.approx(80 * MS, abs=64) and not first["ongoing"]
    assert (hang["function"], hang["ongoing"], hang["duration_ns"]) == ("hang", True, 400 * MS)


def test_a_trace_without_tasks_says_so(load):
    [loop] = load([call("first", 0, 60), call("second", 100, 1)]).json()["loops"]
    assert loop["iterations"] == 2 and "devtools.timeline" in json.dumps(loop["degraded"])


def test_more_functions_than_sites(load):
    events = [call(f"f{i}", i, 0.5) for i in range(600)] + [call("last", 700, 60)]
    trace = load(events)
    assert trace.stalls()[0]["function"] == "last"
    assert trace.rows("SELECT sum(calls) AS calls FROM callbacks") == [{"calls": 601}]


def test_urls_lose_their_secrets(load):
    events = [call("work", 0, 60)]
    events[0]["args"]["data"]["url"] = "https://me:hunter2@example.test/a@b.js?key=1#top"
    assert load(events).stalls()[0]["file"] == "https://example.test/a@b.js"


GOOD = json.dumps({"traceEvents": [call("work", i, 1) for i in range(200)]}).encode()


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "it is empty"),
        (b"[]", "no trace events"),
        (GOOD[:-2], "truncated"),
        (GOOD[:5000], "truncated"),
        (gzip.compress(GOOD)[:-4], "truncated"),
        (gzip.compress(GOOD)[:-8] + bytes(8), "gzip data is damaged"),
        (GOOD.replace(b",", b";", 1), "broken near byte"),
        (GOOD.decode().encode("utf-16"), "not JSON in UTF-8"),
        (b"<html></html>", "not a Chrome trace"),
        (b'{"nodes": [], "samples": []}', "no traceEvents"),
        (b'[{"ph": "X", "name": "compile", "ts": 1, "dur": 2}]', "from a page's event loop"),
        (json.dumps([call("a", 0, 1), call("b", 1e9, 1)]).encode(), "limit of 24 hours"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_changes_nothing(uvtrace, load, content, cause):
    before = load(GOOD).path.read_bytes()
    Path("bad").write_bytes(content)
    files = set(os.listdir())
    for output in ["page.db", "new.db"]:
        assert cause in uvtrace("import", "bad", "-o", output, status=2).stderr
    assert set(os.listdir()) == files and Path("page.db").read_bytes() == before


def test_the_input_is_never_replaced(uvtrace):
    Path("in.json").write_bytes(GOOD)
    assert "not a trace" in uvtrace("import", "in.json", "-o", "in.json", status=2).stderr
    assert Path("in.json").read_bytes() == GOOD
    assert "No such file" in uvtrace("import", "missing.json", status=2).stderr


def test_slow_input_shows_progress_and_can_be_interrupted(uvtrace, spawn):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    options = {"stdin": subprocess.PIPE, "stderr": terminal, "env": {"TERM": "xterm"}}
    process = spawn(uvtrace, "import", "-", **options)
    process.stdin.write(b"[")

    def feed_and_look():
        process.stdin.write(b"{}," * 100_000)
        try:
            return b"Reading [" in os.read(screen, 4096)
        except BlockingIOError:
            return False

    wait_until(feed_and_look, "the progress bar")
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == -signal.SIGINT and os.listdir() == []
    os.close(screen)
    os.close(terminal)
