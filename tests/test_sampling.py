"""Sampling leaves the traced program alone, and says so when it has to give up."""

import os
import shutil
from pathlib import Path

import pytest
from support import PROGRAMS, Trace, compile_c, run

BUSY_LOOP = PROGRAMS / "culprits/timer-busy-loop.js"
WORST = "SELECT * FROM stall_details WHERE phase != 'startup' ORDER BY duration_ns DESC LIMIT 1"


@pytest.fixture(scope="module")
def signals(tmp_path_factory):
    return compile_c(PROGRAMS / "sampling/signals.c", tmp_path_factory.mktemp("c") / "signals")


def reasons(trace):
    rows = trace.rows("SELECT reason FROM degraded WHERE feature = 'stacks'")
    return " ".join(row["reason"] for row in rows)


@pytest.mark.parametrize("mode", ["sleep", "take-one", "block", "exec"])
def test_the_program_sees_no_signal_and_is_still_sampled(uvtrace, signals, mode):
    trace = uvtrace.record(signals, mode, flags=["--profile"])
    assert trace.result.stdout == "0\n"
    assert trace.rows("SELECT 1 FROM frames WHERE function = 'compute'")
    assert not reasons(trace)


@pytest.mark.parametrize("mode", ["take-all", "reset"])
def test_sampling_steps_aside_when_the_program_takes_its_signals(uvtrace, signals, mode):
    trace = uvtrace.record(signals, mode)
    assert trace.result.stdout == "0\n"
    assert "SIGURG" in reasons(trace)
    assert "no CPU timer" in trace.rows(WORST)[0]["note"]


def test_an_old_kernel_gets_no_timer_but_native_calls_are_still_named(uvtrace, node):
    case = PROGRAMS / "culprits/pbkdf2-sync-login.js"
    trace = uvtrace.record("setarch", "--uname-2.6", node, case)
    assert "Linux 5.10" in reasons(trace)
    assert trace.rows(WORST)[0]["function"] == "hashPassword"


def test_the_timer_runs_only_while_a_collector_listens(uvtrace, signals):
    assert (
        run(signals, "armed", env={**os.environ, "LD_PRELOAD": str(uvtrace.shim)}).stdout == "0\n"
    )
    assert uvtrace.record(signals, "armed").result.stdout == "1\n"


def test_a_listener_for_the_signal_hears_only_its_own(uvtrace, each_node):
    Path("listen.js").write_text(
        "let heard = 0;\n"
        "process.on('SIGURG', () => heard++).on('exit', () => console.log(`heard ${heard}`));\n"
        "process.kill(process.pid, 'SIGURG');\n"
    )
    trace = uvtrace.record(each_node, "-r", "./listen.js", BUSY_LOOP)
    assert trace.result.stdout.endswith("heard 1\n")
    assert trace.rows(WORST)[0]["function"] == "recalculatePrices"


@pytest.mark.parametrize(
    "flag", ["--cpu-prof", "--inspect=127.0.0.1:0", "--interpreted-frames-native-stack"]
)
def test_it_works_beside_nodes_own_tools(uvtrace, each_node, flag):
    stall = uvtrace.record(each_node, flag, BUSY_LOOP).rows(WORST)[0]
    assert (stall["function"], stall["line"] in (8, 9)) == ("recalculatePrices", True)


def test_it_works_under_code_coverage(uvtrace, each_node):
    trace = uvtrace.record(each_node, BUSY_LOOP, env={**os.environ, "NODE_V8_COVERAGE": "coverage"})
    stall = trace.rows(WORST)[0]
    assert (stall["function"], stall["line"] in (8, 9)) == ("recalculatePrices", True)


def test_a_process_that_may_not_be_read_keeps_its_phase_and_gets_a_note(uvtrace, signals):
    powerless = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    run(*powerless, uvtrace, "record", "-o", "trace.db", "--", signals, "hide")
    stall = Trace(uvtrace, "trace.db").rows(WORST)[0]
    assert (stall["phase"], stall["function"]) == ("timers", None)
    assert stall["cpu_ns"] > stall["wait_ns"]
    assert "CAP_SYS_PTRACE" in stall["note"]


def test_an_unknown_v8_gets_a_note_and_no_name(uvtrace, node):
    """Hides one of the constants that describe V8's layout, in a copy of Node."""
    known, hidden = b"v8dbg_type_Script__SCRIPT_TYPE\0", b"v8dbg_type_Script__SCRIPT_GONE\0"
    binary = node.path.read_bytes()
    if known not in binary:
        pytest.skip("this Node has V8 in a library")
    Path("node").write_bytes(binary.replace(known, hidden))
    shutil.copymode(node, "node")
    stall = uvtrace.record("./node", BUSY_LOOP).rows(WORST)[0]
    os.remove("node")
    assert (stall["phase"], stall["function"], stall["stack"]) == ("timers", None, None)
    assert "this build of V8" in stall["note"]


def test_short_sleeps_among_quick_iterations_are_all_named(uvtrace, node):
    Path("turning.js").write_text(
        "const cell = new Int32Array(new SharedArrayBuffer(4));\n"
        "function nap() { Atomics.wait(cell, 0, 0, 300); }\n"
        "let turns = 0;\n"
        "const timer = setInterval(() => {\n"
        "  if (++turns % 170 === 0) nap();\n"
        "  if (turns === 900) clearInterval(timer);\n"
        "}, 1);\n"
    )
    trace = uvtrace.record(node, "turning.js", flags=["--stall", "200ms"])
    assert [(stall["function"], stall["cause"]) for stall in trace.stalls()] == [
        ("nap", "wait")
    ] * 5
    assert trace.json()["lost_events"] == 0
