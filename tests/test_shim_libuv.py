"""What the shim sees of libuv, checked against what the traced programs say of themselves."""

import json
import os

import pytest
from support import MS, PROGRAMS, compile_c, run

LOOP = PROGRAMS / "loop"


@pytest.fixture(params=["1.44", "newest"])
def link(request, uvtrace):
    """Compiler flags for Debian's libuv, which runs timers first, and one that runs them last."""
    if request.param == "1.44":
        return []
    folder = request.getfixturevalue("newest_libuv") / "lib"
    return [f"-I{folder.parent}/include", f"-L{folder}", f"-Wl,-rpath,{folder}"]


def sql(uvtrace, trace, query):
    return json.loads(uvtrace("sql", trace, "--json", query).stdout)


def callbacks_in_order(uvtrace, trace):
    return sql(
        uvtrace,
        trace,
        "SELECT iteration, phase, function FROM spans WHERE type = 'callback' ORDER BY start_ns",
    )


@pytest.mark.parametrize("mode", ["default", "once", "nowait"])
@pytest.mark.parametrize("inferred", [False, True])
def test_each_callback_has_its_phase_and_iteration(uvtrace, link, mode, inferred, monkeypatch):
    if inferred:
        monkeypatch.setenv("UVTRACE_INFER_PHASES", "1")
    program = compile_c(LOOP / "phases.c", "phases", *link)
    trace = uvtrace.record(program, mode)
    said = [line.split() for line in trace.result.stdout.splitlines()]
    assert trace.result.stdout == run(program, mode).stdout
    seen = callbacks_in_order(uvtrace, trace)
    assert [span["function"] for span in seen] == [function for _, function in said]
    for span, (phase, _) in zip(seen, said):
        assert span["phase"] == phase or (
            inferred and (span["phase"], phase) == ("poll", "pending")
        )

    # Prepare runs once in each iteration, so it numbers them.
    prepares = [span["iteration"] for span in seen if span["function"] == "on_prepare"]
    assert prepares == list(range(1, len(prepares) + 1))
    (loop,) = trace.json()["loops"]
    assert loop["iterations"] == len(prepares)
    assert ("phases" in str(loop["degraded"])) == inferred
    if not inferred:
        writes = [span["iteration"] for span in seen if span["function"] == "on_write"]
        assert [writes.count(writes[0] + later) for later in range(3)] == [9, 9, 2]


def test_every_kind_of_callback_and_job(uvtrace, link, monkeypatch):
    monkeypatch.setenv("UV_THREADPOOL_SIZE", "1")
    monkeypatch.setenv("UV_USE_IO_URING", "0")
    trace = uvtrace.record(compile_c(LOOP / "kinds.c", "kinds", *link))
    assert trace.result.stdout == "received 3 bytes, flags 0\n"
    assert os.stat("watched").st_mtime == 2000
    called = {(r["kind"], r["function"]) for r in trace.rows("SELECT * FROM callbacks WHERE calls")}
    kinds = "signal async poll fs_event fs_poll shutdown udp_send udp_recv alloc connection connect"
    assert called >= {(kind, f"on_{kind}") for kind in kinds.split() + ["fs", "random"]}
    assert called >= {("exit", "on_exit_"), ("getaddrinfo", "on_address"), ("work", "on_napped")}

    query = "SELECT kind, sum(jobs) jobs, sum(timed) timed FROM pool_totals GROUP BY kind"
    jobs = {row["kind"]: (row["jobs"], row["timed"]) for row in trace.rows(query)}
    assert jobs.pop("fs")[1] >= 3  # The file poll has jobs of its own.
    assert jobs == {"work": (3, 3), "getaddrinfo": (1, 1), "getnameinfo": (1, 1), "random": (1, 1)}
    assert trace.json()["pool"]["max_wait_ns"] >= 170 * MS
    assert trace.json()["loops"][0]["degraded"] == []


@pytest.mark.parametrize(
    "shape, loops, phase",
    [
        ("nested-other", 1, "timers"),
        ("nested-same", 1, "timers"),
        ("two-loops", 2, "timers"),
        ("longjmp", 1, "timers"),
        ("daemon", 2, "timers"),
        ("thread", 2, "timers"),
        ("outside", 1, "outside"),
    ],
)
def test_unusual_ways_to_run_a_loop(uvtrace, link, shape, loops, phase):
    program = compile_c(LOOP / "shapes.c", "shapes", *link)
    trace = uvtrace.record(program, shape, flags=["--stall", "120ms"])
    assert trace.result.stdout == shape + "\n"
    assert len(trace.json()["loops"]) == loops
    assert [stall["phase"] for stall in trace.stalls()] == [phase]


def test_a_forked_child_that_stays_in_the_loop_is_a_process_of_its_own(uvtrace, link):
    trace = uvtrace.record(compile_c(LOOP / "shapes.c", "shapes", *link), "fork")
    parent, child = trace.json()["loops"]
    assert parent["pid"] != child["pid"]
    # The parent waits for the child in its own callback.
    assert {stall["loop"] for stall in trace.stalls()} == {parent["id"], child["id"]}


def test_a_repeating_timer_is_late_by_what_held_it_up(uvtrace, link):
    trace = uvtrace.record(compile_c(LOOP / "shapes.c", "shapes", *link), "repeat")
    (worst,) = trace.rows("SELECT max_ns FROM histogram_totals WHERE metric = 'timer_lateness'")
    held_ns = trace.stalls()[0]["duration_ns"]
    assert held_ns - 12 * MS < worst["max_ns"] < trace.rows("SELECT end_ns FROM trace")[0]["end_ns"]


def test_a_static_libuv_that_exports_nothing(uvtrace):
    program = compile_c(LOOP / "shapes.c", "shapes", "-l:libuv_a.a")
    assert "libuv" not in run("ldd", program).stdout
    assert [s["phase"] for s in uvtrace.record(program, "nested-other").stalls()] == ["timers"]
