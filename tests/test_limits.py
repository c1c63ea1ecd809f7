"""The limits of docs/limits.md, under a cap on memory and on CPU time.

Each large input is of a size at which work that grew with its square would pass the cap.
"""

import base64
import gzip
import json
import os
import struct
import subprocess
from pathlib import Path

import pytest
from collecting import PIPES, PUPPET, rows_so_far, tell
from reading import edited, flowing
from support import Trace, run, wait_until

pytest_plugins = ["reading"]

MIB = 1 << 20
UNCAPPED = ["prlimit", "--data=unlimited", "--cpu=unlimited"]


def under_caps(uvtrace, memory_mib):
    if b"__asan_init" in uvtrace.path.read_bytes():  # It reserves terabytes, and is slower.
        return ["prlimit", "--cpu=100:", uvtrace]
    return ["prlimit", "--cpu=20:", f"--data={memory_mib * MIB}:", uvtrace]


@pytest.fixture
def capped(uvtrace):
    def verb(*arguments, memory_mib=256, **options):
        return run(*under_caps(uvtrace, memory_mib), *arguments, **options)

    return verb


def event(name, start_us, length_us, tid=1, **data):
    times = {"ts": start_us, "dur": length_us}
    return {"name": name, "ph": "X", "pid": 1, "tid": tid, **times, "args": {"data": data}}


def call(start_us, length_us, function="f", url="a.js", **rest):
    return event("FunctionCall", start_us, length_us, functionName=function, url=url, **rest)


def profile(nodes, samples, beginnings=1):
    marks = {"ph": "P", "pid": 1, "tid": 1, "id": "0x1", "ts": 0}
    data = {"cpuProfile": {"nodes": nodes, "samples": samples}, "timeDeltas": [1] * len(samples)}
    chunk = {"name": "ProfileChunk", **marks, "args": {"data": data}}
    return [*[{"name": "Profile", **marks}] * beginnings, chunk, call(0, 10**6)]


def profile_node(number, parent):
    return {"id": number, "parent": parent, "callFrame": {"functionName": f"f{number}", "url": "a"}}


def in_one_task(calls):
    return [event("RunTask", 0, 10**6), *calls]


N = 100_000
LARGE_CHROME_TRACES = {
    "tasks": lambda: [call(0, 10**5), *(call(10**6 + 9 * i, 5) for i in range(N))],
    "nested calls": lambda: [call(i, 2 * (N - i), f"f{i}") for i in range(N // 4)],
    "functions in a task": lambda: in_one_task(call(9 * i, 8, f"f{i}") for i in range(N)),
    "scripts": lambda: in_one_task(call(9 * i, 8, "", f"{i}.js") for i in range(N)),
    "threads": lambda: [call(0, 10**5), *(call(0, 5, tid=i) for i in range(2, N // 20))],
    "deep profile": lambda: profile([profile_node(i, i - 1) for i in range(N)], [*range(0, N, 99)]),
    "profile begun again": lambda: profile([profile_node(1, 0)], [1] * N, beginnings=N),
    "long name": lambda: [call(0, 10**5, "x" * 40 * MIB)],
    "deep arguments": lambda: [call(0, 10**5, other=json.loads("[" * 500 + "]" * 500))],
}


@pytest.mark.parametrize("shape", LARGE_CHROME_TRACES)
def test_a_large_chrome_trace_is_imported_and_read(uvtrace, capped, shape):
    Path("page.json").write_text(json.dumps(LARGE_CHROME_TRACES[shape]()))
    capped("import", "page.json", "-o", "page.db")
    (stall,) = json.loads(capped("report", "page.db", "--json").stdout)["stalls"]
    assert 0 < len(stall["stack"]) <= 512
    assert all(len(frame["function"]) <= 1024 for frame in stall["stack"])
    assert capped("report", "page.db").stdout.startswith("BLOCKED")
    capped("export", "page.db", "--format", "cpuprofile", "-o", "out")


def bomb(start, filler):
    """4 GiB in a few megabytes."""
    return gzip.compress(start) + gzip.compress(filler * 4 * MIB) * 1024


REFUSED_CHROME_TRACES = {
    "nested more than 10,000 deep": lambda: bomb(b'[{"args":', b"["),
    "a single value of 256 MiB or more": lambda: bomb(b'[{"name":"', b"x"),
    "more than the limit of 24 hours": lambda: json.dumps([call(0, 25 * 3600e6)]).encode(),
}


@pytest.mark.parametrize("message", REFUSED_CHROME_TRACES)
def test_a_chrome_trace_past_a_limit_is_refused(capped, message):
    Path("page.json").write_bytes(REFUSED_CHROME_TRACES[message]())
    assert message in capped("import", "page.json", status=2, memory_mib=768).stderr
    assert os.listdir() == ["page.json"]


UNTIL_SEEN = "{ while (!require('fs').existsSync('seen')); }"
BLOCKER = f"""function block() {UNTIL_SEEN}
setTimeout(block);
//# sourceMappingURL=app.map
"""
MAP = {"version": 3, "sources": ["app.ts"], "names": [], "mappings": "AAIA"}


def sections(maps):
    return {
        "sections": [{"offset": {"line": i, "column": 0}, "map": m} for i, m in enumerate(maps)]
    }


def nested(depth):
    return sections([nested(depth - 1)]) if depth else MAP


@pytest.fixture
def record(uvtrace, node, spawn):
    """Records a script that blocks until it has been blamed, however long that takes."""

    def record_script(script):
        Path("app.js").write_text(script)
        trace = Trace(uvtrace, "uvtrace.db")
        recorder = spawn(*under_caps(uvtrace, 768), "record", "--", *UNCAPPED, node, "app.js")
        blamed = "SELECT 1 FROM stall_details WHERE phase = 'timers' AND function NOT NULL"
        try:
            wait_until(lambda: recorder.poll() is not None or rows_so_far(trace, blamed))
        finally:
            Path("seen").touch()
        assert recorder.wait(60) == 0
        return trace

    return record_script


LARGE_MAPS = {
    "segments": lambda: {**MAP, "mappings": "AAIA" + ",CAAA" * 4_000_000},
    "unsorted segments": lambda: {**MAP, "mappings": "AAIA" + ",EAAA,DAAA" * 1_000_000},
    "lines": lambda: {**MAP, "mappings": "AAIA" + ";AACA" * 4_000_000},
    "names": lambda: {**MAP, "names": ["name"] * 3_999_999},
    "sections": lambda: sections([MAP] * 100_000),
    "nesting": lambda: nested(8),
    "content": lambda: {**MAP, "sourcesContent": ["a line\n" * 4_000_000]},
}


@pytest.mark.parametrize("shape", LARGE_MAPS)
def test_a_large_source_map_is_used(record, shape):
    Path("app.map").write_text(json.dumps(LARGE_MAPS[shape]()))
    stall = record(BLOCKER).stalls()[0]
    assert (Path(stall["file"]).name, stall["line"]) == ("app.ts", 5)


REFUSED_MAPS = {
    "larger than 256 MiB": lambda file: file.truncate(256 * MIB + 1),
    "more than 4,000,000 sources and names": lambda file: file.write(
        json.dumps({**MAP, "names": [""] * 4_000_000})
    ),
    "more than 100,000 sections": lambda file: file.write(json.dumps(sections([MAP] * 100_001))),
    "nested more than 8 deep": lambda file: file.write(json.dumps(nested(9))),
    "nested more than 10,000 deep": lambda file: file.write('{"other":' + "[" * MIB),
}


@pytest.mark.parametrize("message", REFUSED_MAPS)
def test_a_source_map_past_a_limit_is_refused(record, message):
    with open("app.map", "w") as file:
        REFUSED_MAPS[message](file)
    trace = record(BLOCKER)
    assert Path(trace.stalls()[0]["file"]).name == "app.js"
    assert message in flowing(trace.text())


def test_a_large_inline_map_is_used(record):
    text = json.dumps({**MAP, "sourcesContent": ["a line\n" * 3_000_000]})
    url = "data:application/json;base64," + base64.b64encode(text.encode()).decode()
    stall = record(BLOCKER.replace("app.map", url)).stalls()[0]
    assert (Path(stall["file"]).name, stall["line"]) == ("app.ts", 5)


def test_an_inline_map_past_its_limit_is_refused(record):
    trace = record(BLOCKER.replace("app.map", "data:application/json;base64," + "A" * 64 * MIB))
    assert "64 MiB or longer" in flowing(trace.text())


def test_a_long_name_in_a_map_is_cut_and_leaves_the_trace_readable(record):
    Path("app.map").write_text(json.dumps({**MAP, "sources": ["x://" + "€" * 8 * MIB]}))
    assert record(BLOCKER).stalls()[0]["file"] == "x://" + "€" * (8188 // 3)


def test_a_culprit_at_the_end_of_a_large_script_has_its_line(record):
    stall = record("// A line of a bundle.\n" * 2_000_000 + BLOCKER).stalls()[0]
    assert (stall["function"], stall["line"]) == ("block", 2_000_001)


def test_a_deep_stack_keeps_its_inner_frames_and_a_long_name_is_cut(record):
    name = "n" * 5000
    script = f"""function {name}() {UNTIL_SEEN}
        const descend = (depth) => (depth ? descend(depth - 1) : {name}(), depth);
        setTimeout(descend, 0, 5000);"""
    functions = [frame["function"] for frame in record(script).stalls()[0]["stack"]]
    assert name[:256] in functions and functions[-1] == "(outer frames left out)"
    assert 500 < len(functions) <= 513


def test_a_ring_cannot_tell_of_more_time_than_the_machine_has_been_up(
    capped, node, spawn, rings, uvtrace
):
    process = spawn("env", f"LD_PRELOAD={uvtrace.shim}", node, PUPPET, **PIPES)
    tell(process, "spin 3000")
    process.kill()
    process.wait()
    (ring,) = Path(rings).glob("*.ring")
    data, pause_of_days = bytearray(ring.read_bytes()), struct.pack("<I", 0x2FFFFFFF)
    callbacks = [at for at in range(32 << 10, len(data), 4) if data[at + 3] >> 4 == 4]
    assert len(callbacks) > 1000
    for at in callbacks:
        data[at : at + 4] = pause_of_days
    ring.write_bytes(data)
    capped("recover", stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, capture_output=False)
    (loop,) = Trace(uvtrace, "uvtrace.db").json()["loops"]
    uptime_s = float(Path("/proc/uptime").read_text().split()[0])
    assert 0 < loop["busy_ns"] + loop["waiting_ns"] < uptime_s * 1e9


COUNT = "WITH RECURSIVE n(i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n LIMIT {})"
MORE_STALLS = f"""{COUNT.format(N // 4)} INSERT INTO stalls
        SELECT i, {{loop}}, i, i * 1e8, 6e7 + i, 0, 'poll', 'none', 1, NULL, NULL,
        0, 0, 0, 0, 0, 0 FROM n;
    INSERT INTO frames SELECT id, 'f' || id, id || '.js', 1, 'js', 'application' FROM stalls
        WHERE id >= 1000;
    INSERT INTO stacks SELECT id, NULL, id FROM frames WHERE id >= 1000;
    INSERT INTO diagnoses (stall, culprit, stack, samples) SELECT id, id, id, 1 FROM stalls
        WHERE id >= 1000;
    INSERT INTO samples
        SELECT NULL, loop, start_ns + duration_ns, duration_ns, phase, queue, 'cpu', id
        FROM stalls WHERE id >= 1000;
    UPDATE loops SET end_ns = (SELECT max(start_ns + duration_ns) FROM stalls);"""
MORE_LOOPS = f"""{COUNT.format(N // 4)} INSERT INTO processes
        SELECT i, i, i, 1, 'node', i, NULL FROM n;
    INSERT INTO loops (id, process, tid, role, phase_order, queues_traced, start_ns, end_ns)
        SELECT id, id, id, 'main', 'timers_last', 1, id, 0 FROM processes WHERE id >= 1000;"""
LARGE_TRACES = {
    "culprits": MORE_STALLS.format(loop=1),
    "processes": MORE_LOOPS + MORE_STALLS.format(loop="i"),
}


@pytest.mark.parametrize("shape", LARGE_TRACES)
def test_a_large_trace_is_read(capped, shop, shape):
    trace = edited(shop, LARGE_TRACES[shape])
    assert len(json.loads(capped("report", trace, "--json").stdout)["stalls"]) > N // 4
    assert capped("report", trace, "--all").stdout.startswith("BLOCKED")
    assert json.loads(capped("diff", trace, trace, "--json").stdout)
    for format in ["chrome", "folded"]:
        assert "f25000" in capped("export", trace, "--format", format, "-o", "-").stdout


def test_a_chunk_that_unpacks_past_its_limit_is_a_gap(capped, shop):
    run_of_zeros = (128 << 10 << 3 | 2).to_bytes(3, "little") + b"\0"
    frame = b"\x28\xb5\x2f\xfd\x00\x58" + run_of_zeros * 50_000 + b"\1\0\0"
    trace = edited(shop, f"UPDATE chunks SET words = x'{frame.hex()}'")
    assert "damaged" in capped("sql", trace, "SELECT reason FROM gaps").stdout


def test_a_text_in_a_trace_past_its_limit_is_refused(capped, shop):
    trace = edited(shop, f"UPDATE processes SET program = hex(zeroblob({33 << 10}))")
    assert "a row larger than 64 KiB" in capped("report", trace, status=2).stderr
