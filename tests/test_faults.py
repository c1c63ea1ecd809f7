"""Whatever goes wrong around it, the program runs as it would have, and uvtrace says what it lost.

Each fault is inside the test's own namespaces, limits and processes.
"""

import itertools
import os
import re
import shutil
import signal
import struct
import time
from pathlib import Path

import pytest
from collecting import PIPES, PUPPET, children_of, finish, tell
from comparing import SUBJECT, blocked_in, record_alike, rules
from support import MS, PROGRAMS, ROOT, Trace, compile_c, run, wait_until

FAULTS = PROGRAMS / "faults"

needs_namespaces = pytest.mark.skipif(
    run("unshare", "-Urm", "true", status=None).returncode != 0, reason="needs user namespaces"
)


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    return compile_c(SUBJECT, tmp_path_factory.mktemp("c") / "subject")


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    return compile_c(FAULTS / "sandbox.c", tmp_path_factory.mktemp("c") / "sandbox")


def calls_in_the_manual():
    section = (ROOT / "docs/safety.md").read_text().split("## System calls")[1]
    return section.split("```")[1].split()


def confession(trace):
    """What uvtrace says that it could not do."""
    if not trace.path.exists():
        return trace.result.stderr.partition("ran untraced: ")[2]
    rows = trace.rows("SELECT text FROM notices UNION SELECT reason FROM degraded")
    return " ".join(row["text"] for row in rows)


def loop_count(trace):
    return len(trace.rows("SELECT 1 FROM loops")) if trace.path.exists() else 0


def assert_whole_or_explained(trace, loops=2):
    assert loop_count(trace) == loops or confession(trace), trace.result.stderr


def record_anew(uvtrace, *command, **options):
    Path("trace.db").unlink(missing_ok=True)
    return uvtrace.record(*command, flags=["--stall", "1ms"], **options)


SHM_FAULTS = {
    "full": "mount -t tmpfs -o size=64k tmpfs /dev/shm; head -c 64k /dev/zero >/dev/shm/ballast",
    "small": "mount -t tmpfs -o size=64k tmpfs /dev/shm",
    "out of inodes": "mount -t tmpfs -o nr_inodes=1 tmpfs /dev/shm",
    "missing": "mount -t tmpfs tmpfs /dev",
    "read-only": "mount -t tmpfs -o ro tmpfs /dev/shm",
}


def with_shm(fault):
    script = f'{SHM_FAULTS[fault]}; unset UVTRACE_DIR; exec "$@"'
    return ["unshare", "-Urm", "sh", "-ec", script, "-"]


@needs_namespaces
@pytest.mark.parametrize("fault", SHM_FAULTS)
def test_shared_memory_that_cannot_be_used(uvtrace, subject, fault, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    expected = run(subject, status=7).stdout
    alone = run(*with_shm(fault), "env", f"LD_PRELOAD={uvtrace.shim}", subject, status=7)
    assert (alone.stdout, alone.stderr) == (expected, "")

    recorded = run(*with_shm(fault), uvtrace, "record", "-o", "trace.db", "--", subject, status=7)
    assert recorded.stdout == expected
    trace = Trace(uvtrace, "trace.db", recorded)
    assert loop_count(trace) == 2
    on_tmpfs = run("stat", "-fc", "%T", ".").stdout == "tmpfs\n"
    assert on_tmpfs or "not on tmpfs" in confession(trace)


@needs_namespaces
def test_shared_memory_that_fills_while_the_program_runs(uvtrace, node):
    script = (
        "try { for (;;) fs.appendFileSync('/dev/shm/ballast', Buffer.alloc(4096)) } catch {}\n"
        "let turns = 0;\n"
        "const spin = () => (++turns < 300000 ? setImmediate(spin) : console.log(turns));\n"
        "new worker_threads.Worker('console.log(1)', { eval: true }).on('exit', spin)"
    )
    mount = 'mount -t tmpfs -o size=16m tmpfs /dev/shm; exec "$@"'
    record = [uvtrace, "record", "-o", "trace.db", "--", node, "-e", script]
    assert run("unshare", "-Urm", "sh", "-ec", mount, "-", *record).stdout == "1\n300000\n"
    trace = Trace(uvtrace, "trace.db")
    assert trace.json()["loops"][0]["iterations"] >= 299999
    assert "the rings folder is full" in confession(trace)


def test_each_limit_on_descriptors(uvtrace, subject):
    loops_seen = set()
    for limit in range(4, 24):
        command = ["prlimit", f"--nofile={limit}", subject]
        plain = run(*command, status=None)
        if plain.returncode == 7:
            trace = record_anew(uvtrace, *command, status=7)
            assert trace.result.stdout == plain.stdout
            assert_whole_or_explained(trace)
            loops_seen.add(loop_count(trace))
    assert loops_seen >= {1, 2}


@pytest.mark.parametrize(
    "limit, loops, words",
    [
        ("--fsize=0", 0, "ulimit -f"),
        ("--fsize=200000", 2, ""),
        ("--sigpending=0", 2, "timer_create was refused"),
    ],
)
def test_limits_on_file_size_and_signals(uvtrace, subject, limit, loops, words):
    trace = record_alike(uvtrace, "prlimit", limit, subject, 50, status=7)
    assert loop_count(trace) == loops
    assert words in confession(trace)


def test_a_limit_on_address_space(uvtrace, subject, monkeypatch):
    """The shim's file takes 256 kB, and each thread at most a 64th of the limit."""
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    expected = run(subject, status=7).stdout

    def fits(bytes_):
        return run("prlimit", f"--as={bytes_}", subject, status=None).returncode == 7

    needed = next(size << 18 for size in itertools.count(128) if fits(size << 18))
    for spare in [(1 << 18) + needed // 32, 1 << 22, 1 << 25, 1 << 30]:
        trace = record_anew(uvtrace, "prlimit", f"--as={needed + spare}", subject, status=7)
        assert trace.result.stdout == expected
        assert_whole_or_explained(trace)
        assert ("ulimit -v" in confession(trace)) == (spare < 1 << 30)
    assert loop_count(trace) == 2


def test_each_system_call_refused(uvtrace, subject, sandbox):
    needed = {"clock_gettime", "rt_sigreturn"}  # By the subject, and by any signal handler.
    for call in sorted(set(calls_in_the_manual()) - needed):
        command = [sandbox, *rules("refuse", call), "--", subject, 10]
        plain = run(*command, status=None)
        if plain.returncode == 7:
            trace = record_anew(uvtrace, *command, status=7)
            assert trace.result.stdout == plain.stdout, call
            # Without its user's id the shim trusts no folder, so it has nowhere to say so.
            assert loop_count(trace) == 2 or confession(trace) or call == "geteuid", call


def test_a_filter_that_kills_on_calls_outside_the_manual(uvtrace, subject, sandbox, rings):
    log = run("strace", "-f", subject, 1, status=7).stderr
    own_calls = set(re.findall(r"(?m)^(?:\[pid +\d+\] )?(\w+)\(", log))
    allowed = rules("allow", *own_calls, "futex", *calls_in_the_manual())
    trace = record_alike(uvtrace, sandbox, *allowed, "kill", "--", subject, 300, status=7)
    assert (loop_count(trace), confession(trace)) == (2, "")
    no_collector = ["env", f"LD_PRELOAD={uvtrace.shim}", f"UVTRACE_DIR={rings}/new"]
    run(*no_collector, sandbox, *allowed, "kill", "--", subject, status=7)


def test_writable_code_is_forbidden(uvtrace, subject, sandbox, node):
    for command in [[subject], [node, "--jitless", "-p", "process.exitCode = 7"]]:
        trace = record_alike(uvtrace, sandbox, "no-new-code", "--", *command, status=7)
        assert "may not rewrite its own code" in confession(trace)


def test_a_collector_under_a_filter_that_refuses_debugging(uvtrace, subject, sandbox, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # In a sanitizer build, that takes ptrace.
    confined = [sandbox, *rules("refuse", "process_vm_readv", "ptrace"), "--"]
    result = run(*confined, uvtrace, "record", "-o", "trace.db", "--", subject, 300, status=7)
    assert result.stdout == run(subject, status=7).stdout
    trace = Trace(uvtrace, "trace.db")
    assert trace.stalls()[0]["function"] == "compute"


def test_no_permission_to_read_the_program(uvtrace, subject):
    """A program whose file may be run but not read may not have its memory read either."""
    Path("secret").write_bytes(subject.read_bytes())
    os.chmod("secret", 0o111)
    powerless = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    result = run(*powerless, uvtrace, "record", "-o", "trace.db", "--", "./secret", 300, status=7)
    assert result.stdout == run(subject, status=7).stdout
    trace = Trace(uvtrace, "trace.db")
    assert "timers" in blocked_in(trace) and trace.stalls()[0]["function"] is None
    assert "CAP_SYS_PTRACE" in trace.text()


@pytest.mark.parametrize("fate", ["stopped", "killed", "slow"])
def test_a_collector_that_does_not_keep_up(uvtrace, subject, spawn, fate):
    script = 'echo $UVTRACE_DIR; read go; "$0" 300; echo "status $?"'
    record = [uvtrace, "record", "-o", "trace.db", "--stall", "1ms", "--"]
    recorder = spawn(*record, "sh", "-c", script + " | tee ended", subject, **PIPES)
    folder = recorder.stdout.readline().strip()
    recorder.send_signal(signal.SIGKILL if fate == "killed" else signal.SIGSTOP)
    recorder.stdin.close()

    def has_ended():
        if fate == "slow":
            recorder.send_signal(signal.SIGCONT)
            time.sleep(0.001)
            recorder.send_signal(signal.SIGSTOP)
        return Path("ended").exists()

    wait_until(has_ended)
    recorder.send_signal(signal.SIGCONT)
    assert recorder.stdout.read() == run(subject, status=7).stdout + "status 7\n"
    if fate == "killed":
        assert not list(Path(folder).glob("*.ring"))
        shutil.rmtree(folder)
    else:
        assert recorder.wait(60) == 0
        trace = Trace(uvtrace, "trace.db")
        assert loop_count(trace) == 2 and "timers" in blocked_in(trace)


def is_stopped(pid):
    return all(") T " in stat.read_text() for stat in Path(f"/proc/{pid}/task").glob("*/stat"))


def test_a_suspend_is_no_stall_and_leaves_later_times_right(uvtrace, node, spawn):
    pause_s = 3
    library = compile_c(FAULTS / "suspend.c", "suspend.so", "-shared", "-fPIC")
    Path("pause").write_bytes(bytes(8))
    environment = {**os.environ, "LD_PRELOAD": str(library), "SUSPEND_FILE": "pause"}
    environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    began_ns = time.monotonic_ns()
    recorder = spawn(
        uvtrace, "record", "-o", "trace.db", "--", node, PUPPET, env=environment, **PIPES
    )
    tell(recorder, "churn 0")
    tell(recorder, "spin 20000")
    everyone = [recorder.pid, children_of(recorder.pid)[0]]
    for pid in everyone:
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(pid))
    time.sleep(pause_s)
    with open("pause", "r+b") as file:
        file.write(struct.pack("q", pause_s * 1000 * MS))
    for pid in everyone:
        os.kill(pid, signal.SIGCONT)
    tell(recorder, "block 300")
    finish(recorder)
    awake_ns = time.monotonic_ns() - began_ns - pause_s * 1000 * MS

    trace = Trace(uvtrace, "trace.db")
    (loop,) = trace.json()["loops"]
    assert loop["end_ns"] < awake_ns
    stall = [stall for stall in trace.stalls() if stall["phase"] == "timers"][-1]
    assert 299 * MS < stall["duration_ns"] < awake_ns


@pytest.mark.skipif(
    run("unshare", "-UrT", "true", status=None).returncode != 0, reason="needs time namespaces"
)
@pytest.mark.parametrize("offset_s", [-5, 100_000])
def test_a_program_whose_clock_is_set_apart(uvtrace, subject, offset_s):
    """As in a container that was restored from a checkpoint."""
    apart = ["unshare", "-UrTf", f"--monotonic={offset_s}"]
    trace = record_alike(uvtrace, *apart, subject, status=7)
    assert loop_count(trace) == 0 and "time namespace" in confession(trace)
    run(*apart, uvtrace, "record", "-o", "trace.db", "--", subject, 300, status=7)
    assert "timers" in blocked_in(Trace(uvtrace, "trace.db"))


@pytest.mark.parametrize("host", ["c", "node"])
@pytest.mark.parametrize("for_good", [False, True], ids=["once", "from-then-on"])
def test_each_call_of_the_shim_failing_in_turn(uvtrace, subject, node, host, for_good):
    library = compile_c(FAULTS / "failing.c", "failing.so", "-shared", "-fPIC")
    command, loops = ([subject], 2) if host == "c" else ([node, "-p", "process.exitCode = 7"], 1)
    expected = run(*command, status=7).stdout
    failed, log = set(), Path("failed")
    for number in itertools.count(1):
        log.unlink(missing_ok=True)
        faults = [f"LD_PRELOAD={uvtrace.shim}:{library}", f"FAIL_FIRST={number}"]
        faults += [f"FAIL_LAST={10**9 if for_good else number}"]
        trace = record_anew(uvtrace, "env", *faults, *command, status=7)
        assert trace.result.stdout == expected
        if not log.exists():
            break
        failed.add(call := log.read_text().split()[0])
        # With every call failing, the shim has no way left to say so.
        assert for_good or loop_count(trace) == loops or confession(trace), (number, call)
    assert loop_count(trace) == loops
    assert failed >= {"mmap", "mprotect", "open", "posix_fallocate", "renameat", "syscall"}
