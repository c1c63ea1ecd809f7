"""What the shim sees of Node: queues, start-up, and the threads and processes that it starts."""

import json
import shutil
from pathlib import Path

import pytest
from support import MS, PROGRAMS, run

LOOP = PROGRAMS / "loop"
BLOCK = "for (const end = Date.now() + 400; Date.now() < end; );"
# Far enough above the default that a busy test machine makes no stall by itself.
PATIENT = ["--stall", "300ms"]


def write(name, text):
    Path(name).write_text(text)
    return name


def places(trace):
    return [(stall["phase"], stall["queue"]) for stall in trace.stalls()]


def test_job_and_iteration_counts_are_exact(uvtrace, each_node):
    def count(ticks, microtasks):
        trace = uvtrace.record(each_node, LOOP / "counts.js", ticks, microtasks)
        (loop,) = trace.json()["loops"]
        assert loop["degraded"] == [] and loop["runtime"].startswith(f"node {each_node.major}.")
        if trace.result.stdout:
            assert loop["iterations"] == int(trace.result.stdout)
        return [loop["queues"][queue]["jobs"] for queue in ("nexttick", "microtask")]

    own_ticks, own_microtasks = count(0, 0)
    assert count(7, 0) == [own_ticks + 7 * 110, own_microtasks]
    assert count(0, 5000) == [own_ticks, own_microtasks + 5000 * 100]


@pytest.mark.parametrize(
    "script, place",
    [
        ("setTimeout(block, 20)", ("timers", "none")),
        ("setImmediate(() => process.nextTick(block))", ("check", "nexttick")),
        (
            """process.on('uncaughtException', () => {});
            setTimeout(() => process.nextTick(() => JSON.parse('thrown')), 20);
            setTimeout(block, 20);
            for (const end = Date.now() + 30; Date.now() < end; );""",
            ("timers", "none"),
        ),
        ("require('fs').stat('.', () => Promise.resolve().then(block))", ("poll", "microtask")),
        ("setTimeout(() => require('child_process').execSync('sleep 0.4'))", ("timers", "none")),
        (
            "process.on('exit', () => { while (process.cpuUsage().user < 6e5); })",
            ("outside", "none"),
        ),
    ],
)
def test_a_stall_has_its_phase_and_queue(uvtrace, each_node, script, place):
    main = write("main.js", f"function block() {{ {BLOCK} }}\n{script}")
    assert places(uvtrace.record(each_node, main, flags=PATIENT)) == [place]


@pytest.mark.parametrize(
    "arguments",
    [
        ["slow.js"],
        ["imports.mjs"],
        ["awaits.mjs"],
        ["--import", "./agent.mjs", "imports.mjs"],
        ["--import", "./agent.mjs", "slow.js"],
        ["--require", "./agent.js", "imports.mjs"],
        ["--input-type=module", "-e", "import './slow.js'"],
        ["-e", "new (require('worker_threads').Worker)('./slow.js')"],
        ["-e", "new (require('worker_threads').Worker)('./imports.mjs')"],
    ],
    ids=" ".join,
)
def test_loading_is_start_up_and_what_follows_is_not(uvtrace, each_node, arguments):
    write(
        "slow.js",
        f"{BLOCK}; require('child_process').execSync('true'); setImmediate(() => {{ {BLOCK} }});",
    )
    write("imports.mjs", "import 'node:os'; import './between.mjs';")
    write("between.mjs", "import './slow.js';")
    write("awaits.mjs", "import './imports.mjs'; await null;")
    write("agent.js", "setInterval(() => {}, 1).unref();")
    write("agent.mjs", "import './agent.js'; await new Promise((done) => setTimeout(done, 5));")
    trace = uvtrace.record(each_node, *arguments, flags=PATIENT)
    assert places(trace) == [("check", "none")]
    startups = [s["duration_ns"] for s in trace.json()["stalls"] if s["phase"] == "startup"]
    assert max(startups) >= 400 * MS


def test_gc_pauses_are_counted_by_kind(uvtrace, each_node):
    script = """setTimeout(() => {
        for (let i = 0; i < 3; i++) gc();
        for (let i = 0; i < 5; i++) gc({ type: 'minor' });
    })"""
    trace = uvtrace.record(each_node, "--expose-gc", "-e", script)
    pauses = {row["kind"]: row["pauses"] for row in trace.rows("SELECT * FROM gc_totals")}
    assert pauses["major"] == 3 and 5 <= pauses["minor"] <= 7


def test_workers_children_and_cluster(uvtrace, each_node):
    trace = uvtrace.record(each_node, LOOP / "family.js", flags=["--stall", "280ms"])
    loops = trace.json()["loops"]
    assert (len(loops), len({loop["pid"] for loop in loops})) == (4, 3)
    assert len({stall["loop"] for stall in trace.stalls() if stall["phase"] == "timers"}) == 3


def test_a_launch_through_npm_and_a_shell(uvtrace):
    write("app.js", f"setTimeout(() => {{ {BLOCK} }})")
    write("package.json", json.dumps({"scripts": {"start": "sh -c 'node app.js'"}}))
    trace = uvtrace.record(shutil.which("npm"), "--offline", "--no-update-notifier", "start")
    query = """SELECT script FROM stall_details s JOIN processes USING (pid)
               WHERE phase = 'timers' AND duration_ns > 390e6"""
    assert trace.rows(query) == [{"script": str(Path.cwd() / "app.js")}]


def test_no_argument_but_the_script_is_kept(uvtrace, node):
    write("app.js", "")
    write("preload.js", "")
    trace = uvtrace.record(node, "--conditions", "hunter2", "-r", "./preload.js", "app", "hunter2")
    assert trace.rows("SELECT script FROM processes") == [{"script": str(Path.cwd() / "app")}]
    assert b"hunter2" not in trace.path.read_bytes()


def test_what_keeps_the_loop_alive(uvtrace, node):
    script = """require('net').createServer().listen(0, '127.0.0.1');
                setTimeout(() => process.kill(process.pid, 'SIGKILL'), 200);"""
    trace = uvtrace.record(node, "-e", script, status=-9)
    alive = {row["type"]: row["count"] for row in trace.rows("SELECT * FROM handles WHERE count")}
    assert alive == {"tcp": 1, "timer": 1}


def test_without_v8_the_queue_is_unknown_and_workers_are_still_traced(uvtrace, node):
    write("work.js", f"setTimeout(() => process.nextTick(() => {{ {BLOCK} }}), 10)")
    script = "new (require('worker_threads').Worker)('./work.js')"
    trace = uvtrace.record(node, "-e", script, flags=["--without", "v8", *PATIENT])
    assert ("timers", None) in places(trace)
    assert all("v8" in str(loop["degraded"]) for loop in trace.json()["loops"])


def test_javascript_cannot_tell(uvtrace, each_node):
    write("module.mjs", "console.log(new Error('here').stack);")
    script = """Error.stackTraceLimit = 99;
        const { executionAsyncId } = require('async_hooks');
        const show = () => console.log(new Error().stack, executionAsyncId());
        process.nextTick(show); queueMicrotask(show); setImmediate(show);
        console.log(Reflect.ownKeys(globalThis), Reflect.ownKeys(process));
        setTimeout(() => import('./module.mjs'), 50);"""
    for main in write("main.js", script), "module.mjs":
        assert uvtrace.record(each_node, main).result.stdout == run(each_node, main).stdout


def test_a_snapshot_can_be_built_and_run(uvtrace, node):
    main = "require('v8').startupSnapshot.setDeserializeMainFunction(() => console.log('restored'))"
    uvtrace.record(node, "--snapshot-blob", "app.blob", "--build-snapshot", write("app.js", main))
    assert uvtrace.record(node, "--snapshot-blob", "app.blob").result.stdout == "restored\n"


def test_each_read_follows_its_alloc_and_the_system_call_is_in_neither(uvtrace, each_node):
    script = write(
        "echo.js",
        """const net = require('net');
        const server = net.createServer((socket) => socket.pipe(socket));
        server.listen(0, '127.0.0.1', () => {
          let left = 100;
          const client = net.connect(server.address().port, '127.0.0.1');
          client.on('data', () => (--left ? client.write('.') : process.exit())).write('.');
        });""",
    )
    query = "SELECT * FROM spans WHERE name IN ('alloc', 'read') ORDER BY start_ns"
    spans = json.loads(uvtrace("sql", "--json", uvtrace.record(each_node, script), query).stdout)
    assert [span["name"] for span in spans] == ["alloc", "read"] * 200
    assert {(span["phase"], span["depth"]) for span in spans} == {("poll", 1)}
    assert all(alloc["end_ns"] < read["start_ns"] for alloc, read in zip(spans[::2], spans[1::2]))
