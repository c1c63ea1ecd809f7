"""What the tests that compare a program traced and untraced share."""

import functools
import re

from support import MS, PROGRAMS, run

SUBJECT = PROGRAMS / "faults" / "subject.c"


def record_alike(uvtrace, *command, status, **options):
    """Runs a command untraced and then traced, with sampling active, and compares the two."""
    plain = run(*command, status=status, **options)
    trace = uvtrace.record(*command, flags=["--stall", "1ms"], status=status, **options)
    assert trace.result.stdout == plain.stdout != ""
    assert trace.result.stderr.startswith(plain.stderr)
    return trace


def blocked_in(trace):
    """The phases of the stalls that are as long as the one that each program makes."""
    return [stall["phase"] for stall in trace.stalls() if stall["duration_ns"] > 250 * MS]


@functools.cache
def system_call_numbers():
    macros = run("cc", "-E", "-dM", "-", input="#include <sys/syscall.h>").stdout
    return dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))


def rules(verdict, *calls):
    """Arguments for sandbox.c."""
    return [f"{verdict}={system_call_numbers()[call]}" for call in calls]
