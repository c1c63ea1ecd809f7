"""Traces for the tests of the verbs that read them. PYTEST_DONT_REWRITE"""

import functools
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from support import PROGRAMS, Trace

recordings = tempfile.TemporaryDirectory(prefix="uvtrace-recordings-")


@functools.cache
def recorded(uvtrace, *command, flags=()):
    """One recording of each command serves every test; none may change it."""
    output = Path(tempfile.mkdtemp(dir=recordings.name), "trace.db")
    return uvtrace.record(*command, flags=flags, output=output)


@pytest.fixture(name="shop")
def shop_fixture(uvtrace, node):
    return recorded(uvtrace, node, PROGRAMS / "report/shop.js", flags=("--profile",))


@pytest.fixture(name="spin")
def spin_fixture(uvtrace, node):
    return recorded(uvtrace, node, PROGRAMS / "report/spin.js", 100_000)


def edited(trace, script="", name="edited.db"):
    shutil.copy(trace, name)
    with closing(sqlite3.connect(name)) as db:
        db.executescript(script)
    return Trace(trace.uvtrace, Path(name).resolve())


def query(trace, sql):
    return json.loads(trace.uvtrace("sql", trace, "--json", sql).stdout)


def flowing(text):
    """The text with its wrapping undone."""
    return " ".join(text.split())
