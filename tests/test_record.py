"""`uvtrace record`: how it runs a command, and what it does to files."""

import os
import pty
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from collecting import (
    NOBODY,
    PIPES,
    PUPPET,
    bytes_on_disk,
    children_of,
    fill,
    finish,
    needs_root,
    rows_so_far,
    small_disk,
    tell,
)
from support import MS, PROGRAMS, Trace, compile_c, run, wait_until

STALLS = "SELECT * FROM stalls WHERE phase != 'startup' ORDER BY duration_ns DESC"
COUNT_SIGNALS = """
let count = 0;
process.on('SIGINT', () => console.log(++count));
process.on('SIGTERM', () => process.exit(40 + count));
setInterval(() => {}, 1000);
console.log('ready');
"""


@pytest.fixture
def recording(uvtrace, node, spawn):
    """Starts recording puppet.js, and returns the recorder and its trace."""

    def start(*flags, output="trace.db"):
        recorder = spawn(uvtrace, "record", "-o", output, *flags, "--", node, PUPPET, **PIPES)
        tell(recorder, "ping")
        return recorder, Trace(uvtrace, Path(output).resolve())

    return start


def command_of(recorder):
    return children_of(recorder.pid)[0]


def ring_of(recorder):
    maps = Path(f"/proc/{recorder.pid}/maps")
    return wait_until(lambda: [w for w in maps.read_text().split() if w.endswith(".ring")])[0]


def test_a_trace_is_one_private_file_whose_tables_agree(uvtrace, node):
    trace = uvtrace.record(node, PUPPET, input="block 120\nspin 50000\n")
    assert trace.result.stdout == "done\ndone\n"
    assert trace.result.stderr.startswith("BLOCKED")
    assert os.listdir() == ["trace.db"]
    assert trace.path.stat().st_mode & 0o777 == 0o600
    assert trace.rows("PRAGMA journal_mode") == [{"journal_mode": "delete"}]
    assert trace.rows("SELECT complete FROM trace") == [{"complete": 1}]
    assert trace.rows("PRAGMA foreign_key_check") == []
    (loop,) = trace.rows("SELECT * FROM loops")
    assert loop["ended"] and loop["iterations"] > 50000 and loop["lost_events"] == 0
    assert loop["busy_ns"] + loop["waiting_ns"] == loop["end_ns"] - loop["start_ns"]
    sums = "SELECT sum(busy_ns) AS ns FROM phase_totals"
    sums += " UNION ALL SELECT sum(busy_ns) FROM rollups GROUP BY scale_ns"
    assert [row["ns"] for row in trace.rows(sums)] == [loop["busy_ns"]] * 4
    stall = trace.rows(STALLS + ", id")[0]
    assert (stall["phase"], stall["queue"], stall["ongoing"]) == ("timers", "none", 0)
    (iteration,) = trace.rows("SELECT * FROM slow_iterations WHERE number = ?", stall["iteration"])
    assert iteration["busy_ns"] >= 120 * MS
    (callback,) = trace.rows("SELECT * FROM callbacks WHERE site = ?", stall["site"])
    assert callback["kind"] == "timer" and callback["max_ns"] >= 120 * MS


def test_time_outside_the_loop_counts_only_while_computing(uvtrace):
    trace = uvtrace.record(compile_c(PROGRAMS / "collector" / "embedder.c", "embedder"))
    stalls = trace.rows("SELECT * FROM stalls WHERE phase = 'outside'")
    assert 140 * MS <= sum(stall["duration_ns"] for stall in stalls) <= 200 * MS
    assert [loop["iterations"] for loop in trace.rows("SELECT * FROM loops")] == [2002, 2000]
    assert len(trace.rows("SELECT id FROM chunks")) < 40


@pytest.mark.parametrize("status", [0, 3, 125, 255])
def test_exit_status_is_the_commands(uvtrace, node, status):
    uvtrace.record(node, "-e", f"process.exit({status})", status=status)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM])
def test_a_command_killed_in_a_stall_leaves_it_ongoing(recording, number):
    recorder, trace = recording()
    folder = Path(ring_of(recorder)).parent
    tell(recorder, "hang")
    wait_until(lambda: any(s["duration_ns"] > 500 * MS for s in rows_so_far(trace, STALLS)))
    resource.prlimit(command_of(recorder), resource.RLIMIT_CORE, (0, 0))
    os.kill(command_of(recorder), number)
    assert recorder.wait(60) == -number
    stall = trace.rows(STALLS)[0]
    assert (stall["phase"], stall["queue"], stall["ongoing"]) == ("check", "microtask", 1)
    assert trace.rows("SELECT complete FROM trace") == [{"complete": 1}]
    assert not folder.exists()


def test_a_killed_recorder_leaves_a_trace_that_the_next_one_keeps(recording, uvtrace, node):
    recorder, trace = recording()
    folder = Path(ring_of(recorder)).parent
    tell(recorder, "block 100")
    wait_until(lambda: rows_so_far(trace, STALLS))
    recorder.kill()
    tell(recorder, "spin 1000")
    os.utime(folder, (0, 0))
    recorder.wait()
    uvtrace.record(node, "-e", "")
    assert Trace(uvtrace, "trace.db.old").rows(STALLS)
    assert not folder.exists()
    recorder.stdin.close()


@pytest.mark.parametrize("sender", ["terminal", "group", "process"])
def test_a_signal_reaches_the_command_once(uvtrace, node, spawn, sender):
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", uvtrace, "record", "--", node, "-e", COUNT_SIGNALS]
    recorder = spawn(*command, stdin=terminal, stdout=subprocess.PIPE, text=True)
    assert recorder.stdout.readline() == "ready\n"
    for count in range(1, 4):
        if sender == "terminal":
            os.write(keyboard, b"\x03")
        else:
            (os.killpg if sender == "group" else os.kill)(recorder.pid, signal.SIGINT)
        assert recorder.stdout.readline() == f"{count}\n"
        status = Path(f"/proc/{recorder.pid}/status")
        wait_until(lambda: "ShdPnd:\t0000000000000000" in status.read_text())
    recorder.terminate()
    assert recorder.wait(60) == 43
    assert Trace(uvtrace, "uvtrace.db").rows("SELECT complete FROM trace") == [{"complete": 1}]
    os.close(keyboard)
    os.close(terminal)


def test_the_command_inherits_what_it_would_have(uvtrace):
    def unusual():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 400))
        os.close(0)

    program = compile_c(PROGRAMS / "collector" / "surroundings.c", "surroundings")
    for setting in [None, unusual]:
        expected = run(program, preexec_fn=setting).stdout
        assert uvtrace.record(program, preexec_fn=setting).result.stdout == expected


def test_an_awkward_folder_and_the_users_own_preload(uvtrace, node):
    folder = Path("my tools: $LIB").resolve()
    folder.mkdir()
    for file in [uvtrace.path, uvtrace.shim]:
        shutil.copy(file, folder)
    command = [folder / "uvtrace", "record", "-o", "file:é b.db?x", "--", node]
    environment = {**os.environ, "LD_PRELOAD": f"libm.so.6 {uvtrace.shim}"}
    environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    own, link = run(*command, "-p", "process.env.LD_PRELOAD", env=environment).stdout.split(":")
    assert own == "libm.so.6" and Path(link.strip()).resolve() == folder / "libuvtrace.so"
    os.unlink(link.strip())
    assert len(Trace(uvtrace, "file:é b.db?x").rows("SELECT * FROM loops")) == 1


def test_the_collector_never_traces_itself(uvtrace, node, rings):
    environment = {**os.environ, "LD_PRELOAD": str(uvtrace.shim)}
    environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    script = "fs.readdirSync(process.argv[1]).length"
    assert uvtrace.record(node, "-p", script, rings, env=environment).result.stdout == "0\n"


def make_unrecordable(kind):
    if kind == "missing":
        return "no-such-command", 127, "command not found"
    if kind == "plain":
        return "true", 0, "ran no libuv loop"
    program = Path("program").resolve()
    if kind in ["unexecutable", "interpreter"]:
        program.write_text("#!/no/such/interpreter\n")
        program.chmod(0o644 if kind == "unexecutable" else 0o755)
        return (program, 126, "denied") if kind == "unexecutable" else (program, 127, "interpreter")
    linking = ["-static"] if kind == "static" else []
    run("cc", *linking, "-xc", "-", "-o", program, input="int main(void) { return 7; }")
    if kind == "setuid":
        os.chown(program, NOBODY, NOBODY)
        program.chmod(0o4755)
    return program, 7, kind


@pytest.mark.parametrize(
    "kind",
    ["missing", "unexecutable", "interpreter", "plain", "static"]
    + [pytest.param("setuid", marks=needs_root)],
)
def test_a_command_that_cannot_be_recorded_destroys_nothing(uvtrace, node, kind):
    uvtrace.record(node, "-e", "")
    uvtrace.record(node, "-e", "")
    command, status, words = make_unrecordable(kind)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    message = uvtrace.record(command, status=status).result.stderr
    assert message.count("uvtrace: ") == 1 and words in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["trace.db", "trace.db.old"])
@pytest.mark.parametrize("kind", ["text", "database"])
def test_only_a_trace_is_ever_replaced(uvtrace, node, name, kind):
    if name != "trace.db":
        uvtrace.record(node, "-e", "")
    if kind == "text":
        Path(name).write_text("my thesis")
    else:
        with closing(sqlite3.connect(name)) as database:
            database.execute("CREATE TABLE trace (x)")
    before = Path(name).read_bytes()
    result = uvtrace.record(node, "-p", "'ran'", status=125).result
    assert f"{name} is not a trace" in result.stderr and result.stdout == ""
    assert Path(name).read_bytes() == before


def test_a_file_that_the_command_makes_is_not_replaced_either(uvtrace, node):
    script = 'echo mine > trace.db && "$0" -e ""'
    assert "is not a trace" in uvtrace.record("sh", "-c", script, node, status=125).result.stderr
    assert Path("trace.db").read_text() == "mine\n"


@pytest.mark.parametrize(
    "flags, words",
    [
        (["-o", "no/folder.db"], "cannot write no/folder.db: No such file"),
        (["-o", "."], "Is a directory"),
        (["-o", "/dev/null"], "is not a trace"),
        (["--max-size", "10K"], "at least 1M"),
    ],
)
def test_a_trace_that_cannot_be_written_is_refused_first(uvtrace, flags, words):
    result = uvtrace("record", *flags, "--", "echo", "ran", status=125)
    assert words in result.stderr and result.stdout == ""
    assert os.listdir() == []


def test_a_trace_has_one_writer(recording, uvtrace):
    recorder, trace = recording()
    assert "another uvtrace is writing" in uvtrace.record("true", status=125).result.stderr
    finish(recorder)
    assert trace.rows("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


@needs_root
def test_a_full_disk(uvtrace, node, recording):
    with small_disk("4m") as disk:
        recorder, trace = recording(output=disk / "trace.db")
        tell(recorder, "block 100")
        stored = wait_until(lambda: [s for s in rows_so_far(trace, STALLS) if not s["ongoing"]])
        fill(disk)
        result = uvtrace.record("echo", "ran", output=disk / "other.db", status=125).result
        assert "the disk is full" in result.stderr and result.stdout == ""
        tell(recorder, "spin 300000")
        recorder.stdin.close()
        assert recorder.wait(60) in [0, 125]
        assert stored[0] in trace.rows(STALLS)
        assert trace.rows("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


@pytest.mark.parametrize("reader", ["none", "holds a snapshot"])
def test_the_size_cap_counts_the_log_and_drops_quiet_detail_first(recording, reader):
    recorder, trace = recording("--max-size", "1M", "--stall", "300ms")
    tell(recorder, "block 400")
    stall = wait_until(lambda: rows_so_far(trace, STALLS))[0]
    around = "SELECT id FROM chunks WHERE start_ns <= ?1 AND end_ns > ?1"
    wait_until(lambda: trace.rows(around, stall["start_ns"]))
    with closing(sqlite3.connect(trace.path, isolation_level=None)) as snapshot:
        if reader != "none":
            snapshot.execute("BEGIN")
            snapshot.execute("SELECT * FROM loops").fetchall()
        for _ in range(60):
            tell(recorder, "spin 20000")
            assert bytes_on_disk(trace.path) <= 1 << 20
    finish(recorder)
    assert bytes_on_disk(trace.path) <= 1 << 20
    assert trace.rows("SELECT dropped_chunks FROM trace")[0]["dropped_chunks"] > 0
    assert trace.rows(around, stall["start_ns"])
    (loop,) = trace.rows("SELECT * FROM loops")
    assert loop["iterations"] > 1_200_000 or loop["lost_events"]
    if reader == "none":
        assert trace.rows(around, loop["end_ns"] - 1)


def test_events_that_were_overwritten_are_counted(recording):
    recorder, trace = recording()
    ring_of(recorder)
    recorder.send_signal(signal.SIGSTOP)
    tell(recorder, "spin 400000")
    recorder.send_signal(signal.SIGCONT)
    tell(recorder, "block 100")
    finish(recorder)
    (loop,) = trace.rows("SELECT * FROM loops")
    (seen,) = trace.rows("SELECT sum(count) AS n FROM histograms WHERE metric = 'iteration_busy'")
    assert loop["iterations"] > 400000 > seen["n"]
    assert 4 < loop["lost_events"] / (loop["iterations"] - seen["n"]) < 20
    assert any(stall["phase"] == "timers" for stall in trace.rows(STALLS))


def test_a_ring_that_is_cut_short_does_not_end_the_recorder(recording):
    recorder, trace = recording()
    tell(recorder, "block 100")
    wait_until(lambda: [row for row in rows_so_far(trace, STALLS) if not row["ongoing"]])
    os.truncate(ring_of(recorder), 0)
    wait_until(lambda: trace.rows("SELECT 1 FROM trace WHERE end_ns > 2e9"))
    os.kill(command_of(recorder), signal.SIGKILL)
    assert recorder.wait(60) == -signal.SIGKILL
    assert trace.rows("SELECT complete FROM trace") == [{"complete": 1}]
