"""`uvtrace explain`: what it says of a run, and that the run stays as it was."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest
from explanation import WIDE, Explanation, explain
from support import MS, NODE_MODULES, PROGRAMS, ROOT, compile_c, run, wait_until

HERE = PROGRAMS / "explain"
PUZZLE = ROOT / "examples" / "tour" / "puzzle.js"


def script(source, name="script.js"):
    Path(name).write_text(source, encoding="utf-8")
    return name


def on_terminal(*command):
    """What a command sends to a terminal."""
    master, slave = pty.openpty()
    env = {**os.environ, **WIDE, "TERM": "xterm", "NO_COLOR": ""}
    process = subprocess.Popen(list(map(str, command)), stdout=slave, stderr=slave, env=env)
    os.close(slave)
    output = b""
    with open(master, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:  # It fails once the last writer has gone.
            output += terminal.read(4096)
    assert process.wait() == 0
    return output.decode()


def test_program_cannot_tell(uvtrace, each_node):
    plain = run(each_node, HERE / "observant.js", status=1)
    tree = explain(uvtrace, each_node, HERE / "observant.js", status=1)
    assert (tree.result.stdout, tree.result.stderr) == (plain.stdout, plain.stderr)
    assert [line.split() for line in tree.lines] == list(map(str.split, plain.stdout.splitlines()))
    assert "setImmediate" in tree.printing("Error: the end").under
    assert tree.one("^end").text == "end, exit status 1 nothing caught the exception"


def check_writes(tree):
    for line, place, job in [
        ("one", "4 viaConsole", "A setImmediate viaConsole from writes.js:17"),
        ("two", "4 viaConsole", "A setImmediate viaConsole from writes.js:17"),
        ("three", "7 viaStream", "B setImmediate viaStream from writes.js:18"),
        ("four", "9 viaStream", "B setImmediate viaStream from writes.js:18"),
        ("five", "12 viaDescriptor", "C setImmediate viaDescriptor from writes.js:19"),
        ("six", "15 viaStderr", "D setImmediate viaStderr from writes.js:20"),
    ]:
        assert tree.printing(line).text.endswith(f'" writes.js:{place}')
        assert tree.printing(line).path[-1].text == job
    assert tree.printing("six").text.startswith("stderr")


def test_writes_to_a_pipe_a_file_and_a_terminal(uvtrace, each_node):
    check_writes(explain(uvtrace, each_node, HERE / "writes.js"))

    with open("out.txt", "w") as file:
        options = {"capture_output": False, "stdout": file, "stderr": file}
        check_writes(explain(uvtrace, each_node, HERE / "writes.js", **options))
    assert Path("out.txt").read_text() == "one\ntwo\nthree\nfour\nfive\nsix\n"

    output = on_terminal(uvtrace, "explain", "--", each_node, HERE / "writes.js")
    assert output.startswith("one\r\ntwo\r\n") and "\x1b[" in output
    check_writes(Explanation(re.sub(r"\x1b\[[\d;]*m", "", output)))


def test_write_that_a_full_pipe_puts_off_stays_with_its_job(uvtrace, node):
    source = "console.log('x'.repeat(3e6));\nsetImmediate(() => console.log('after'));"
    tree = explain(uvtrace, node, script(source))
    assert len(tree.result.stdout) == 3_000_007
    assert re.search(r'x" and [\d.]+ MB more', tree.one('^prints "x').text)
    assert "setImmediate from script.js:2" in tree.printing("after").under


def test_promise_jobs(uvtrace, each_node):
    tree = explain(uvtrace, each_node, HERE / "promises.js")
    woken = tree.one("^settling")
    assert woken.text == "settling queues C promises.js:10 await at promises.js:2 waited for it"
    assert "waker" in woken.under
    assert tree.printing("woken").path[-1].text == "C await from promises.js:2"
    assert tree.printing("plain").path[-1].text == "D await from promises.js:4"
    assert tree.one("^cancels").text == "cancels B promises.js:12"
    assert "microtask drain" in tree.one("adoption for promises.js:13").text


def test_es_module_with_top_level_await(uvtrace, each_node):
    source = """import { readFile } from 'node:fs/promises';
        console.log('before');
        await readFile(new URL(import.meta.url));
        console.log('after');"""
    tree = explain(uvtrace, each_node, script(source, "a b é.mjs"))
    assert "script" in tree.printing("before").path[-1].text
    assert tree.printing("after").text == 'prints "after" a b é.mjs:4 top level'
    assert "await from a b é.mjs:3" in tree.printing("after").path[-1].text
    assert tree.all("^A readFile from a b é.mjs:3 .* pool thread")


def test_workers_and_children_have_their_own_trees(uvtrace, each_node):
    text = explain(uvtrace, each_node, HERE / "family.js").text
    parent, worker, child = map(Explanation, re.split(r"\n\n(?=node |worker )", text))
    assert parent.one("^nested loop").path[-1].text.startswith("script")
    assert parent.lines == ["worker"]
    assert "setTimeout from family.js:10" in worker.printing("worker").under
    assert "hands its output to its parent" in worker.printing("worker").text
    assert "setImmediate from family.js:5" in child.printing("child").under


def test_source_maps_give_the_authors_lines(uvtrace, node):
    script("type A = 1;\n\n\nsetImmediate(() => {\n  console.log('hi');\n});\n", "app.ts")
    run(NODE_MODULES / ".bin/esbuild", "app.ts", "--minify", "--sourcemap", "--outfile=app.js")
    row = explain(uvtrace, node, "app.js").printing("hi")
    assert "app.ts:5" in row.text and "from app.ts:4" in row.under


def test_a_package_acts_for_the_line_that_called_it(uvtrace, node):
    Path("node_modules").mkdir()
    script("module.exports = (f) => setImmediate(f, console.log('hi'));", "node_modules/lib.js")
    tree = explain(uvtrace, node, script("const lib = require('lib');\nlib(() => {});"))
    assert tree.printing("hi").text == 'prints "hi" script.js:2 top level'
    assert tree.one("^setImmediate").text == "setImmediate queues A script.js:2"


def test_says_why_poll_waited(uvtrace, each_node):
    tree = explain(uvtrace, each_node, script("setTimeout(() => {}, 1500);"))
    assert tree.all(r"waits .* A is due in")
    assert sum(row.durations_ns[0] for row in tree.all("waits")) > 100 * MS
    assert tree.one("^end").text == "end, exit status 0 no referenced handle or request is left"


def test_process_exit(uvtrace, each_node):
    source = "setTimeout(() => {}, 1e6);\nsetImmediate(() => process.exit(4));"
    tree = explain(uvtrace, each_node, script(source), status=4)
    assert "B setImmediate" in tree.one(r"^process\.exit script.js:2").under
    assert tree.one("^setTimeout script.js:1").under == (
        "end, exit status 4 process.exit does not wait for the loop / left unrun"
    )


def test_handled_exception_does_not_end_the_loop(uvtrace, each_node):
    source = """process.on('uncaughtException', () => console.log('caught'));
        setImmediate(() => { throw 1; });
        setImmediate(() => console.log('next'));"""
    tree = explain(uvtrace, each_node, script(source))
    assert "A setImmediate" in tree.one("^uncaught exception").under
    assert "A setImmediate" in tree.printing("caught").under
    assert "A setImmediate" not in tree.printing("next").under
    assert "no referenced handle" in tree.one("^end").text


@pytest.mark.parametrize("call", ["new Promise(() => {})", "process.nextTick(() => {})"])
def test_caught_stack_overflow_stays_caught(uvtrace, each_node, call):
    if each_node.major == 18 and "Promise" in call:
        pytest.skip("Node 18 exits when any promise hook overflows the stack")
    source = f"function f() {{ {call}; f(); }} try {{ f(); }} catch (e) {{ console.log(e.name); }}"
    source += "process.on('unhandledRejection', () => {});"
    assert explain(uvtrace, each_node, script(source)).result.stdout == "RangeError\n"


def test_rejection_ends_a_program_that_has_a_monitor(uvtrace, node):
    source = "process.on('uncaughtExceptionMonitor', () => {}); Promise.reject(new Error('no'));"
    tree = explain(uvtrace, node, script(source), status=1)
    assert tree.one("^uncaught exception") and tree.one("^end, .* nothing caught the exception")


def test_ctrl_c_tells_what_keeps_the_loop_alive(uvtrace, each_node, spawn):
    command = [uvtrace, "explain", "--", each_node, HERE / "server.js"]
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    process = spawn(*command, env={**os.environ, **WIDE}, **options)
    pid = int(process.stdout.readline())
    wait_until(lambda: "poll" in Path(f"/proc/{pid}/wchan").read_text(), "the server to sleep")
    os.killpg(process.pid, signal.SIGINT)
    tree = Explanation(process.stdout.read())
    assert process.wait() == -signal.SIGINT
    end = tree.one("^end, by SIGINT the loop was waiting")
    holders = [re.sub(r" descriptor \d+", "", row.text) for row in tree.rows if end in row.path]
    assert holders == [
        "kept alive by 1 tcp handle",
        "server server.js:4",
        "kept alive by 1 timer handle",
        "setInterval server.js:6",
    ]


def test_long_run_is_folded_and_bounded(uvtrace, node):
    source = """let n = 0;
        for (let i = 0; i < 20000; i++) console.log('line', i);
        (function again() { ++n < 50000 ? setImmediate(again) : console.log('last'); })();"""
    tree = explain(uvtrace, node, script(source), flags=["--limit", "60"])
    assert len(tree.rows) < 100
    assert tree.one("printed 20,001 lines")
    counted = [re.search(r"printed ([\d,]+) line", row.text) for row in tree.all("^… .* printed")]
    assert len(tree.lines) + sum(int(each[1].replace(",", "")) for each in counted) == 20001
    assert tree.lines[0] == "line 0" and tree.lines[-2:] == ["line 19999", "last"]
    assert "check" in tree.printing("last").under
    assert tree.one("^Jobs came too fast") and tree.one("--limit shows more")


def test_housekeeping_is_shown_only_on_request(uvtrace, node):
    hidden = "Node's|empty|callback"
    assert not explain(uvtrace, node, PUZZLE).all(hidden)
    tree = explain(uvtrace, node, PUZZLE, flags=["--all"])
    assert tree.all("Node's nextTick") and tree.all("^pending empty") and tree.all("check callback")


def test_controls_stay_text(uvtrace, node):
    source = r"""const f = { ['\x1b]0;name\x07']() { console.log('\x1b[2J\0\r\u202e\x9b漢'); } };
        setImmediate(Object.values(f)[0]);
        process.stdout.write(Buffer.from([0xff, 10]));"""
    name = script(source, "\x1b[1m.js")
    tree = explain(uvtrace, node, name, errors="replace")
    assert "\x1b[2J" in tree.result.stdout
    assert all(character.isprintable() for character in tree.text.replace("\n", ""))
    assert tree.lines == [r"\xff", r"\x1b[2J\x00\x0d\u{202e}\u{9b}漢"]
    assert explain(uvtrace, node, name, errors="replace", env={"LC_ALL": "C"}).text.isascii()


@pytest.mark.parametrize("columns", [40, 60, 80, 120])
def test_fits_the_terminal_and_cuts_nothing(uvtrace, node, columns):
    text = explain(uvtrace, node, PUZZLE, env={"COLUMNS": str(columns)}).text
    assert max(map(len, text.splitlines())) <= columns
    words = " ".join(re.sub("[│├└─]", " ", text).split())
    assert "D nextTick from puzzle.js:8 ticks run as soon as code returns" in words


@pytest.mark.parametrize(
    "flags", [["-O0"], ["-O2", "-D_FORTIFY_SOURCE=2"], ["-no-pie", "-fno-plt"]], ids=" ".join
)
def test_c_program(uvtrace, flags):
    program = compile_c(HERE / "printer.c", "printer", *flags)
    plain, tree = run(program, status=3), explain(uvtrace, program, status=3)
    assert (tree.result.stdout, tree.result.stderr) == (plain.stdout, plain.stderr)
    assert tree.lines == plain.stdout.splitlines()
    for line, place, above in [
        ("before", "44 main", "start-up"),
        ("timer 0!", "26 on_timer", "timer callback on_timer"),
        ("second", "28 on_timer", "timer callback on_timer"),
        ("third: No such file or directory", "30 on_timer", "timer callback on_timer"),
        ("handler", "11 on_signal from another thread or a signal handler", ""),
        ("pool 1", "15 work from another thread or a signal handler", ""),
        ("after 1 0", "20 after_work", "work callback after_work"),
        ("last", "51 main", "outside the loop"),
    ]:
        assert tree.printing(line).text.endswith(f'" printer.c:{place}')
        assert above in tree.printing(line).path[-1].text
    assert "callback" not in tree.printing("pool 1").under
    tail = tree.printing("tail")
    assert "idle callback on_idle" in tail.under and "main" not in tail.text


def test_record_notes_nothing(uvtrace, node):
    trace = uvtrace.record(node, PUZZLE)
    kinds = uvtrace("sql", trace, "SELECT DISTINCT kind FROM events").stdout.split()
    assert "drain" in kinds and "note" not in kinds


def test_leaves_no_file_behind(uvtrace, node, tmp_path):
    (tmp_path / "tmp").mkdir()
    result = uvtrace("explain", "--", node, PUZZLE, env={**os.environ, "TMPDIR": "tmp"})
    assert result.stdout.startswith("2\n7\n1\n6\n3\n") and "WHAT RAN" in result.stdout
    assert list(tmp_path.rglob("*")) == [tmp_path / "tmp"]


def test_failures(uvtrace, node):
    assert "not found" in uvtrace("explain", "--", "no-such-command", status=127).stderr
    assert "no libuv loop" in uvtrace("explain", "--", "false", status=1).stderr
    assert "--limit" in uvtrace("explain", "--limit", "0", "--", node, status=125).stderr
    result = uvtrace("explain", "-o", "no/folder", "--", node, PUZZLE, status=125)
    assert "cannot write no/folder" in result.stderr and not result.stdout
    full = uvtrace("explain", "-o", "/dev/full", "--", node, PUZZLE, status=125)
    assert "No space left" in full.stderr
