"""What every test needs: the built product, Node builds, and programs to trace."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests" / "programs"
NODE_MODULES = ROOT / "node_modules"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "uvtrace-dev"
MS = 1_000_000


@dataclass(frozen=True)
class Node:
    path: Path
    major: int

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__


def find_nodes():
    """The machine's Node first, then those that ./dev fetched and any in $UVTRACE_TEST_NODES."""
    extra = filter(None, os.environ.get("UVTRACE_TEST_NODES", "").split(":"))
    paths = [shutil.which("node"), *sorted(CACHE.glob("node-*/bin/node")), *extra]
    versions = [subprocess.check_output([path, "--version"], text=True) for path in paths]
    return [Node(Path(p), int(v[1:].split(".")[0])) for p, v in zip(paths, versions)]


def run(*command, status=0, **options):
    """Runs a command to its end, and checks its exit status unless that is None."""
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 120, **options}
    result = subprocess.run([str(word) for word in command], **options)
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result


def wait_until(condition, what="the condition", timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Trace:
    """A trace file, and the run that made it."""

    def __init__(self, uvtrace, path, result=None):
        self.uvtrace, self.path, self.result = uvtrace, Path(path), result

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def json(self):
        return json.loads(self.uvtrace("report", self.path, "--json").stdout)

    def text(self, *options):
        return self.uvtrace("report", self.path, *options).stdout

    def stalls(self):
        """The stalls after start-up, the longest first."""
        stalls = [stall for stall in self.json()["stalls"] if stall["phase"] != "startup"]
        return sorted(stalls, key=lambda stall: -(stall["duration_ns"] or 0))

    def rows(self, query, *parameters):
        """A query over the plain tables, through an ordinary SQLite client."""
        with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(query, parameters)]


class Uvtrace:
    """The built product. Calling it runs a verb."""

    def __init__(self, build):
        self.build = Path(build).resolve()
        self.path = self.build / "uvtrace"
        self.shim = self.build / "libuvtrace.so"

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def __call__(self, *arguments, **options):
        return run(self.path, *arguments, **options)

    def record(self, *command, flags=(), output="trace.db", **options):
        result = self("record", "-o", output, *flags, "--", *command, **options)
        return Trace(self, Path(output).resolve(), result)


def compile_c(source, output, *flags):
    """Builds a program against the machine's libuv."""
    run("cc", "-g", "-O1", "-D_GNU_SOURCE", source, "-o", output, *flags, "-Wl,--as-needed", "-luv")
    return Path(output).resolve()
