"""What the tests of record, collect and recover share."""

import os
import sqlite3
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import PROGRAMS, run

PUPPET = PROGRAMS / "collector" / "puppet.js"
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}

needs_root = pytest.mark.skipif(
    os.geteuid() != 0 or run("unshare", "-mpf", "true", status=None).returncode != 0,
    reason="needs root, with the right to mount and to make namespaces",
)


def tell(puppet, command):
    """Gives puppet.js a command, and waits until it says that it is done."""
    puppet.stdin.write(f"{command}\n")
    puppet.stdin.flush()
    assert puppet.stdout.readline() == "done\n"


def finish(puppet):
    puppet.stdin.close()
    assert puppet.wait(60) == 0


def rows_so_far(trace, query, *parameters):
    """Like Trace.rows, for a trace that may not be there yet."""
    try:
        return trace.rows(query, *parameters)
    except sqlite3.OperationalError:
        return []


def bytes_on_disk(path):
    """Of a trace and its log. The log is measured first, since it is emptied into the trace."""
    total = 0
    for suffix in ["-wal", "-shm", ""]:
        try:
            total += os.stat(f"{path}{suffix}").st_size
        except FileNotFoundError:
            pass
    return total


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@contextmanager
def small_disk(size):
    folder = Path("disk").resolve()
    folder.mkdir()
    run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)
    try:
        yield folder
    finally:
        run("umount", "--lazy", folder)


def fill(folder):
    ballast = folder / "ballast"
    run("dd", "if=/dev/zero", f"of={ballast}", "bs=4k", status=1)
    return ballast
