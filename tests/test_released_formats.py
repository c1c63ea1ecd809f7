"""A trace that a release has stored opens, whole, in this one."""

import json
import sqlite3
from contextlib import closing

from support import ROOT, Trace

DETAIL = """SELECT (SELECT count(*) FROM spans), (SELECT sum(duration_ns) FROM spans),
    (SELECT count(*) FROM iterations), (SELECT count(*) FROM jobs), (SELECT count(*) FROM gaps)"""


def test_format_1(uvtrace):
    with closing(sqlite3.connect("old.db")) as database:
        database.executescript((ROOT / "tests/traces/format-1.sql").read_text())
    trace = Trace(uvtrace, "old.db")
    (stall,) = trace.stalls()
    assert [stall[key] for key in ("phase", "queue", "function", "line", "duration_ns")] == [
        *("poll", "microtask", "priceOrders", 2, 120175360)
    ]
    assert "Date.now() + 120" in trace.text()
    (detail,) = json.loads(uvtrace("sql", trace, "--json", DETAIL).stdout)
    assert list(detail.values()) == [76, 559829664, 5, 1, 0]
