"""`uvtrace doctor` says what works, and for each fault what to do."""

import os
import re
import shutil
from pathlib import Path

import pytest
from comparing import rules
from support import PROGRAMS, compile_c, run

BLOCKER = PROGRAMS / "native" / "blocker.c"


def findings(result):
    """Each topic's grade and text."""
    rows = re.findall(r"^  (\w+) +(\w+) +(.*(?:\n {3,}.*)*)", result.stdout, re.M)
    return {topic: (grade, " ".join(text.split())) for grade, topic, text in rows}


def assert_finding(result, topic, grade, *phrases):
    found_grade, text = findings(result)[topic]
    assert found_grade == grade and all(phrase in text for phrase in phrases), result.stdout


def test_node_is_tried_but_the_command_is_not_run(uvtrace, each_node):
    result = uvtrace("doctor", "--", each_node, "-e", "fs.writeFileSync('ran', '')")
    assert result.stdout.startswith("OK"), result.stdout
    assert {"shim", "rings", "phases", "queues", "culprits", "requests"} <= set(findings(result))
    assert_finding(result, "program", "ok", f"node {each_node.major}.")
    assert os.listdir() == []


def test_a_script_stands_for_its_interpreter(uvtrace, node):
    script = Path("tool")
    script.write_text("#!/usr/bin/env -S node --no-warnings\r\n")
    script.chmod(0o755)
    assert_finding(uvtrace("doctor", "--", "./tool"), "program", "ok", f"node {node.major}.")


def test_a_feature_that_is_off_shows_in_the_trial(uvtrace, monkeypatch):
    monkeypatch.setenv("UVTRACE_WITHOUT", "v8")
    result = uvtrace("doctor")
    assert result.stdout.startswith("LIMITED")
    assert_finding(result, "queues", "limited")
    assert_finding(result, "trial", "limited", "left off")


def test_native_programs(uvtrace):
    result = uvtrace("doctor", "--", compile_c(BLOCKER, "full"))
    assert_finding(result, "program", "ok", "links libuv.so")
    assert_finding(result, "culprits", "ok")
    assert_finding(
        uvtrace("doctor", "--", compile_c(BLOCKER, "bare", "-s")), "culprits", "limited", "-g"
    )
    assert_finding(uvtrace("doctor", "--", "true"), "program", "limited", "does not link libuv")


@pytest.mark.parametrize(
    "flags, reason",
    [("-static -luv_a", "statically linked"), ("-s -luv_a", "symbols stripped")],
)
def test_programs_that_cannot_be_traced(uvtrace, flags, reason):
    run("cc", BLOCKER, "-o", "program", *flags.split())
    result = uvtrace("doctor", "--", "./program", status=1)
    assert result.stdout.startswith("BROKEN")
    assert_finding(result, "program", "broken", reason, "Use a build")


def test_a_missing_program_or_shim(uvtrace):
    result = uvtrace("doctor", "--", "no\x1b[31mthing", status=1)
    assert_finding(result, "program", "broken", "not found")
    assert "\x1b" not in result.stdout
    result = run(shutil.copy(uvtrace, "./alone"), "doctor", "--", "true", status=1)
    assert_finding(result, "shim", "broken", "Install uvtrace again")


def test_an_unsafe_rings_folder(uvtrace, rings):
    os.chmod(rings, 0o777)
    result = uvtrace("doctor", "--", "true", status=1)
    assert_finding(result, "rings", "broken", "other users may write", "$UVTRACE_DIR")


@pytest.mark.parametrize(
    "refused, status, topic, grade, remedy",
    [
        (*rules("refuse", "process_vm_readv"), 0, "stacks", "limited", "seccomp"),
        ("no-new-code", 1, "hooks", "broken", "MemoryDenyWriteExecute"),
    ],
)
def test_a_seccomp_filter(uvtrace, refused, status, topic, grade, remedy):
    sandbox = compile_c(PROGRAMS / "faults" / "sandbox.c", "sandbox")
    result = run(sandbox, refused, "--", uvtrace, "doctor", "--", "true", status=status)
    assert_finding(result, topic, grade, remedy)
