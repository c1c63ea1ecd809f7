"""The LTTng sink, record --lttng and the CTF import, against real daemons of the tests' own."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import MS, PROGRAMS, Trace, compile_c, run, wait_until

GUARDS = "liblttng-ust-fd.so.1:liblttng-ust-fork.so.1"
MIXED = PROGRAMS / "formats/mixed.js"
# Root's daemon has sockets for the whole machine. Any other user's are under $LTTNG_HOME.
PLAIN_UID = 50_000 + os.getpid() % 10_000
AS_USER = (
    []
    if os.getuid()
    else ["unshare", "--user", f"--map-user={PLAIN_UID}", f"--map-group={PLAIN_UID}"]
)


@contextmanager
def running(*command, **options):
    process = subprocess.Popen([str(word) for word in command], **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


class Lttng:
    """The lttng command, for one session daemon. The tracing group would lead it to root's."""

    def __init__(self, home, shim):
        self.prefix = [*AS_USER, "env", f"LTTNG_HOME={home}"]
        self.traced = [
            *self.prefix,
            f"LD_PRELOAD={shim}:{GUARDS}",
            "UVTRACE_LTTNG=1",
            "LTTNG_UST_REGISTER_TIMEOUT=60000",
        ]

    def __call__(self, *arguments, **options):
        return run(
            *self.prefix, "lttng", "--no-sessiond", "--group=no-group", *arguments, **options
        )

    @contextmanager
    def session(self, *create, channel=("--subbuf-size=1M", "--num-subbuf=8"), events="uvtrace:*"):
        self("create", *(create or ["--output", Path("ctf").resolve()]))
        try:
            self("enable-channel", "--userspace", *channel, "channel")
            self("enable-event", "--userspace", "--channel=channel", events)
            self("start")
            yield
        finally:
            self("destroy")


@pytest.fixture(scope="module")
def lttng(uvtrace):
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        lttng = Lttng(home, uvtrace.shim)
        with running(*lttng.prefix, "lttng-sessiond", "--no-kernel", "--quiet") as lttng.daemon:
            wait_until(lambda: lttng("list", status=None).returncode == 0, "lttng-sessiond")
            yield lttng
    for leftover in Path("/dev/shm").glob(f"lttng-ust-wait-*-{PLAIN_UID}"):
        leftover.unlink()


@pytest.fixture
def load(uvtrace):
    def load(folder="ctf"):
        return Trace(uvtrace, "ctf.db", uvtrace("import", folder, "-o", "ctf.db"))

    return load


@pytest.fixture
def record(uvtrace, lttng):
    def record(*command, **options):
        words = ["record", "--lttng", "-o", "lttng.db", "--", *command]
        return Trace(uvtrace, "lttng.db", run(*AS_USER, uvtrace, *words, **options))

    return record


@contextmanager
def on_demand(lttng, node):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running(*lttng.traced, node, PROGRAMS / "formats/on_demand.js", **pipes) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"

        ask("spin 1")
        yield ask
        process.communicate()


def counts(trace):
    return trace.rows(
        "SELECT loop, phase, queue, count, jobs FROM phase_totals WHERE count ORDER BY 1, 2, 3"
    )


def long_stalls(trace):
    stalls = [stall for stall in trace.stalls() if stall["duration_ns"] > 199 * MS]
    return {(stall["phase"], stall["queue"]) for stall in stalls}


def test_one_run_gives_the_same_through_the_ring_and_lttng(uvtrace, lttng, load, each_node):
    with lttng.session():
        command = ["env", "UVTRACE_LTTNG=1", f"LD_PRELOAD={uvtrace.shim}:{GUARDS}", each_node]
        run(*lttng.prefix, uvtrace, "record", "-o", "ring.db", "--", *command, MIXED)
    ring, ctf = Trace(uvtrace, "ring.db"), load()
    for query in [
        "SELECT phase, queue, busy_ns, count, jobs FROM phase_totals ORDER BY 1, 2",
        "SELECT iteration, duration_ns, phase, queue, callbacks, site, nexttick_jobs,"
        " microtask_jobs, gc_ns FROM stalls ORDER BY start_ns",
        "SELECT tid, role, libuv, phase_order, queues_traced, ended, iterations, lost_events"
        " FROM loops",
        "SELECT pid, parent_pid, program, script, runtime FROM processes",
        "SELECT site, kind, function, module, calls, busy_ns FROM callbacks WHERE calls ORDER BY 1",
        "SELECT * FROM pool_totals",
        "SELECT * FROM histograms",
    ]:
        assert ctf.rows(query) == ring.rows(query) != []
    events = "SELECT kind, argument, count(*) FROM events WHERE kind != 'sync' GROUP BY 1, 2"
    assert uvtrace("sql", ctf, events).stdout == uvtrace("sql", ring, events).stdout
    assert long_stalls(ctf) >= {("timers", "none"), ("poll", "microtask")}


def test_record_sets_up_its_own_session(record, node):
    trace = record(node, MIXED)
    assert os.listdir() == ["lttng.db"] and trace.result.stderr.startswith("BLOCKED")
    report = trace.json()
    assert (report["source"], report["lost_events"]) == ("lttng", 0)
    assert report["loops"][0]["queues"]["microtask"]["jobs"] >= 5506
    assert long_stalls(trace) >= {("timers", "none"), ("poll", "microtask")}


def test_record_exits_as_the_command_did(record, uvtrace, node):
    assert record(node, "-e", "console.log(1); process.exit(7)", status=7).result.stdout == "1\n"
    before = Path("lttng.db").read_bytes()
    assert "not found" in record("no-such-program", status=127).result.stderr
    assert os.listdir() == ["lttng.db"] and Path("lttng.db").read_bytes() == before
    absent = uvtrace("record", "--lttng", "--", node, env={"PATH": "/nowhere"}, status=125)
    assert "lttng-tools" in absent.stderr


def test_a_command_that_is_killed_while_stuck_has_an_ongoing_stall(record, node):
    script = (
        "setTimeout(() => { for (const end = Date.now() + 300; Date.now() < end;);"
        " process.kill(process.pid, 'SIGKILL') })"
    )
    stall = record(node, "-e", script, status=-signal.SIGKILL).stalls()[0]
    assert stall["ongoing"] and stall["phase"] == "timers" and stall["duration_ns"] > 299 * MS


@pytest.mark.skipif(os.getuid() != 0, reason="only root has a daemon for the whole machine")
def test_as_root_it_shares_the_daemon_but_records_only_its_command(uvtrace, node):
    isolated = ["unshare", "--mount", "sh", "-ec"]
    script = """
        mount -t tmpfs none /run; mount -t tmpfs none /dev/shm; unset UVTRACE_DIR
        "$0" record --lttng -o outer.db -- sh -c '
            LD_PRELOAD= "$0" record --lttng -o inner.db -- "$1" -e 1
            "$1" "$2"' "$0" "$1" "$2"
        test ! -e /run/lttng/lttng-sessiond.pid
    """
    run(*isolated, script, uvtrace, node, MIXED)
    [inner], [outer] = [Trace(uvtrace, name).json()["loops"] for name in ["inner.db", "outer.db"]]
    assert outer["script"].endswith("mixed.js") and inner["pid"] != outer["pid"]


@pytest.mark.parametrize("how", ["close", "closefrom", "close_range"])
def test_a_daemon_that_closes_all_descriptors_and_forks(lttng, load, how):
    program = compile_c(PROGRAMS / "formats/descriptors.c", "descriptors")
    # Small buffers make LTTng write to its descriptors often.
    with lttng.session(channel=["--subbuf-size=8k", "--num-subbuf=512"]):
        assert run(*lttng.traced, program, how).stdout == "unharmed\n"
    parent, child = load().json()["loops"]
    assert (parent["iterations"], child["iterations"]) == (5000, 70)
    assert parent["pid"] != child["pid"]


def test_children_and_workers(record, node):
    script = """
        new (require('node:worker_threads').Worker)('setTimeout(() => {})', { eval: true });
        require('node:child_process').spawn(process.execPath, ['-e', 'setTimeout(() => {})']);
    """
    loops = record(node, "-e", script).json()["loops"]
    assert sorted(loop["role"] for loop in loops) == ["main", "main", "worker"]
    assert len({loop["pid"] for loop in loops}) == 2


def test_two_loops_on_one_thread(lttng, load, uvtrace):
    program = compile_c(PROGRAMS / "formats/two_loops.c", "two_loops")
    with lttng.session():
        run(*lttng.traced, program)
    assert [loop["iterations"] for loop in load().json()["loops"]] == [30, 60]
    assert counts(load()) == counts(uvtrace.record(program))


def test_a_session_that_starts_late(lttng, load, node):
    with on_demand(lttng, node) as ask, lttng.session():
        ask("block 200")
    trace = load()
    [loop] = trace.json()["loops"]
    assert loop["script"].endswith("on_demand.js") and loop["lost_events"] == 0
    assert (trace.stalls()[0]["phase"], trace.stalls()[0]["callback_kind"]) == ("poll", "read")


def test_a_loop_that_was_stuck_before_the_session_began(lttng, load, node):
    script = "setTimeout(() => { fs.writeSync(1, 'stuck\\n'); fs.readFileSync('gate') })"
    os.mkfifo("gate")
    with running(*lttng.traced, node, "-e", script, stdout=subprocess.PIPE) as stuck:
        stuck.stdout.readline()
        with lttng.session():
            run(*lttng.traced, node, "-e", "setTimeout(() => {}, 100)")
            Path("gate").write_text("")
            stuck.communicate()
    trace = load()
    stall = trace.stalls()[0]
    [other] = [loop for loop in trace.json()["loops"] if loop["pid"] != stuck.pid]
    assert (stall["phase"], stall["pid"]) == ("timers", stuck.pid)
    assert 0 <= stall["start_ns"] < other["start_ns"]
    assert stall["start_ns"] + stall["duration_ns"] > other["end_ns"]


def test_discarded_events_are_counted(lttng, load, node):
    """The consumer daemon is stopped for a while, so that the buffers fill."""
    with lttng.session(channel=["--subbuf-size=64k", "--num-subbuf=4"]):
        with on_demand(lttng, node) as ask:
            tasks = Path(f"/proc/{lttng.daemon.pid}/task").glob("*/children")
            children = [int(pid) for task in tasks for pid in task.read_text().split()]
            [consumer] = [p for p in children if "consumerd" in Path(f"/proc/{p}/comm").read_text()]
            os.kill(consumer, signal.SIGSTOP)
            try:
                ask("spin 20000")
            finally:
                os.kill(consumer, signal.SIGCONT)
            lttng("stop")  # Waits until the buffers are empty.
            lttng("start")
            ask("block 200")
    warnings = run("babeltrace2", "ctf").stderr
    discarded = sum(map(int, re.findall(r"discarded (\d+) event", warnings)))
    trace = load()
    assert trace.json()["lost_events"] == discarded > 10_000
    assert ("poll", "none") in long_stalls(trace) and "discarded" in trace.text()


def test_through_a_relay_daemon_beside_another_provider(lttng, load, node):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
    ports = [listener.getsockname()[1] for listener in listeners]
    control, data, live = [f"tcp://127.0.0.1:{port}" for port in ports]
    for listener in listeners:
        listener.close()
    output = Path("relayed traces").resolve()
    relay = ["lttng-relayd", "-C", control, "-D", data, "-L", live, "--output", output]

    def listens(port):
        return f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()

    with running(*lttng.prefix, *relay):
        wait_until(lambda: all(map(listens, ports)), "lttng-relayd")
        with lttng.session("--ctrl-url", control, "--data-url", data, events="--all"):
            run(*lttng.traced, node, MIXED)
    text = run("babeltrace2", output).stdout
    assert "lttng_ust_statedump:" in text
    assert re.search(r'uvtrace:drain: .* queue = \( "microtask"', text)
    assert re.search(r'uvtrace:leave: .* span = \( "drain".* count = 5000 ', text)
    trace = load(output)
    assert long_stalls(trace) >= {("timers", "none"), ("poll", "microtask")}
    assert trace.json()["lost_events"] == 0


@pytest.mark.parametrize("guard, missing", [("", "-fd"), ("liblttng-ust-fd.so.1", "-fork")])
def test_it_refuses_without_lttngs_guards(uvtrace, lttng, node, guard, missing):
    script = "console.log(require('fs').readFileSync('/proc/self/maps', 'utf8'))"
    settings = [f"LD_PRELOAD={uvtrace.shim} {guard}", "UVTRACE_LTTNG=1"]
    alone = run(*lttng.prefix, *settings, node, "-e", script)
    assert f"liblttng-ust{missing}.so.1" in alone.stderr and "libuvtrace-lttng" not in alone.stdout
    quiet = ["sh", "-c", 'exec env "$@" 2>stderr', "-", *settings, node, "-e", "1"]
    run(*lttng.prefix, uvtrace, "record", "--", *quiet)
    assert missing in str(Trace(uvtrace, "uvtrace.db").json()["loops"][0]["degraded"])
    assert Path("stderr").read_text() == ""


def test_it_is_not_loaded_unless_asked_for(uvtrace, node):
    script = "console.log(require('fs').readFileSync('/proc/self/maps', 'utf8'))"
    maps = uvtrace.record(node, "-e", script).result.stdout
    assert "libuvtrace.so" in maps and not re.search(r"lttng[^/]*\.so", maps)


def test_a_shim_without_its_provider_says_so(uvtrace, lttng, node):
    shim = Path(shutil.copy(uvtrace.shim, ".")).resolve()
    result = run(*lttng.traced, f"LD_PRELOAD={shim}:{GUARDS}", node, "-p", "1")
    assert result.stdout == "1\n" and "libuvtrace-lttng.so" in result.stderr


def test_bad_folders_are_named_and_leave_nothing(uvtrace, lttng, node, monkeypatch):
    def refusal(folder):
        message = uvtrace("import", folder, "-o", "out/ctf.db", status=2).stderr
        assert os.listdir("out") == []
        return message

    os.mkdir("out")
    assert "no CTF trace" in refusal("out")
    for folder, events in [("ctf", "uvtrace:*"), ("foreign", "lttng_ust*"), ("few", "uvtrace:d*")]:
        with lttng.session("--output", Path(folder).resolve(), events=events):
            run(*lttng.traced, node, "-p", "1")
    assert "no uvtrace events" in refusal("foreign")
    assert "no uvtrace:state" in refusal("few")
    for pattern in ["channel_*", "metadata"]:
        copy = Path(shutil.copytree("ctf", f"cut {pattern}"))
        largest = max(copy.rglob(pattern), key=lambda path: path.stat().st_size)
        os.truncate(largest, largest.stat().st_size // 3)
        if pattern == "metadata":  # Babeltrace's own parser leaks a few bytes when it gives up.
            monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
        assert "truncated" in refusal(copy)
