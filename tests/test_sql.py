import csv
import io
import os
import random
import re
from pathlib import Path

import pytest
from reading import edited, query
from support import ROOT

pytest_plugins = ["reading"]

MANUAL = (ROOT / "docs/sql.md").read_text()
EXAMPLES = re.findall(r"```sql\n(.*?)```", MANUAL, re.S)


def value(trace, sql):
    (row,) = query(trace, sql)
    return next(iter(row.values()))


@pytest.mark.parametrize("number", range(10))
def test_the_manuals_queries_find_something(shop, number):
    assert len(EXAMPLES) == 10 and query(shop, EXAMPLES[number])


def test_the_manual_names_every_table_and_virtual_column(shop):
    names = [
        row["name"] for row in shop.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")
    ]
    for table in ["iterations", "spans", "events", "jobs", "gaps"]:
        names += [table] + [row["name"] for row in query(shop, f"PRAGMA table_info({table})")]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


def test_detail_adds_up_to_the_totals(spin):
    (loop,) = spin.json()["loops"]
    assert value(spin, "SELECT count(*) FROM iterations") == loop["iterations"]
    assert value(spin, "SELECT count(*) FROM events WHERE kind = 'iteration'") == loop["iterations"]
    callbacks = sum(phase["callbacks"] for phase in loop["phases"].values())
    assert value(spin, "SELECT count(*) FROM spans WHERE type = 'callback'") == callbacks
    assert value(spin, "SELECT sum(check_ns) FROM iterations") == loop["phases"]["check"]["busy_ns"]
    for name, queue in loop["queues"].items():
        drains = f"SELECT sum(count) FROM spans WHERE type = 'drain' AND name = '{name}'"
        assert value(spin, drains) == queue["jobs"] >= 1000
    assert query(spin, "SELECT * FROM gaps") == []


def test_jobs_add_up_to_the_totals(shop):
    (row,) = query(shop, "SELECT count(*) AS jobs, max(wait_ns) AS max_wait_ns FROM jobs")
    assert row.items() <= shop.json()["pool"].items()


@pytest.mark.parametrize(
    "table, times",
    [("iterations", "start_ns end_ns"), ("spans", "start_ns end_ns"), ("events", "time_ns")],
)
def test_a_filter_gives_what_a_full_scan_would(spin, table, times):
    """A unary plus hides a column from the planner. The edges of chunks are the hard places."""
    chunks = spin.rows("SELECT end_ns, last_iteration FROM chunks")
    chance = random.Random(table)
    for _ in range(8):
        chunk = chance.choice(chunks)
        time, number = chunk["end_ns"], chunk["last_iteration"]
        column, slack = chance.choice(times.split()), chance.choice([0, 1, 4000, 10**7])
        for condition in [
            f"@{column} BETWEEN {time - slack} AND {time + slack}.5 AND @loop = 1",
            f"@iteration = {number} OR @iteration > {number - 3} AND @iteration < {number + 3}",
        ]:
            sums = "total(busy_ns)" if table == "iterations" else "total(depth)"
            sql = f"SELECT count(*), total({column}), {sums} FROM {table} WHERE {condition}"
            assert query(spin, sql.replace("@", "")) == query(spin, sql.replace("@", "+")), sql


def test_a_filter_reads_only_the_chunks_that_it_needs(uvtrace, spin):
    def chunks_read(sql):
        return int(re.search(r"read (\d+)", uvtrace("sql", spin, "--stats", sql).stderr)[1])

    time = value(spin, "SELECT start_ns FROM iterations WHERE number = 50000")
    assert chunks_read("SELECT count(*) FROM spans") == len(spin.rows("SELECT id FROM chunks")) > 8
    for sql in [
        "SELECT * FROM iterations WHERE number = 50000",
        f"SELECT * FROM spans WHERE start_ns >= {time} AND end_ns < {time} + 1000",
        f"SELECT * FROM events WHERE time_ns = {time}",
        "SELECT * FROM events LIMIT 5",
        """SELECT * FROM spans s JOIN (SELECT * FROM slow_iterations LIMIT 1) i
           ON s.loop = i.loop AND s.iteration = i.number""",
    ]:
        assert 1 <= chunks_read(sql) <= 3, sql
    assert chunks_read("SELECT * FROM spans WHERE loop = 99") == 0


def test_missing_detail_is_a_gap_and_is_mentioned(uvtrace, spin):
    trace = edited(
        spin,
        """DELETE FROM chunks WHERE sequence IN (0, 3); UPDATE trace SET dropped_chunks = 2;
        UPDATE chunks SET words = substr(words, 1, 99) WHERE sequence = 6""",
    )
    gaps = query(trace, "SELECT * FROM gaps")
    assert [gap["reason"] for gap in gaps] == ["dropped", "dropped", "damaged"]
    inside = f"time_ns > {gaps[1]['start_ns']} AND time_ns < {gaps[1]['end_ns']}"
    result = uvtrace("sql", trace, "--csv", f"SELECT count(*) FROM events WHERE {inside}")
    assert result.stdout.split() == ["count(*)", "0"] and "detail is missing" in result.stderr
    assert not uvtrace("sql", trace, "SELECT * FROM iterations WHERE number = 99999").stderr


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM stalls",
        "WITH x AS (SELECT 1) DELETE FROM stalls RETURNING id",
        "SELECT 1; DROP TABLE stalls",
        "CREATE TEMP TABLE t (x)",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA journal_mode = WAL",
        "PRAGMA writable_schema = ON",
        "BEGIN EXCLUSIVE",
        "SELECT load_extension('./other')",
    ],
)
def test_a_query_changes_nothing(uvtrace, shop, sql):
    trace = edited(shop)
    result = uvtrace("sql", trace, sql, status=2)
    assert not result.stdout and os.listdir() == [trace.path.name]
    assert trace.path.read_bytes() == Path(shop).read_bytes()


@pytest.mark.parametrize(
    "sql, message",
    [
        (" ", "the query is empty"),
        ("SELEC 1", "syntax error"),
        ("SELECT * FROM span", "There are: iterations, spans"),
        ("SELECT percentile(1, 101)", "from 0 to 100"),
    ],
)
def test_a_wrong_query_says_why(uvtrace, shop, sql, message):
    assert message in uvtrace("sql", shop, sql, status=2).stderr


def test_csv_holds_no_formula(uvtrace, shop):
    texts = ["=1+1", "+1", "-1", "@x", " =1", "\t=1", "＝1", "a;=1", 'say "a,b"\nnow', "名前"]
    sql = "SELECT -5 AS '=a', NULL, x'00ff', " + ", ".join(f"'{text}'" for text in texts)
    output = uvtrace("sql", shop, "--csv", sql).stdout
    header, row = csv.reader(io.StringIO(output))
    assert header[0] == "'=a" and '"a;=1"' in output
    assert row == ["-5", "", "00ff"] + ["'" + text for text in texts[:7]] + texts[7:]


def test_a_table_is_aligned_and_escaped(uvtrace, shop):
    sql = "SELECT '名前' AS name, 5 AS n, char(27) AS c UNION ALL SELECT 'a', 1000, NULL"
    assert uvtrace("sql", shop, sql).stdout == "name     n  c\n名前     5  \\x1b\na     1000\n"


def test_json_keeps_types(shop):
    sql = "SELECT 1 AS i, 0.1 AS r, NULL AS n, CAST(x'61ff' AS TEXT) AS t, duration(1.5e6) AS d"
    assert query(shop, sql) == [{"i": 1, "r": 0.1, "n": None, "t": "a\ufffd", "d": "1.50 ms"}]


@pytest.mark.parametrize("percent", [0, 1, 50, 99, 100])
def test_percentile_is_the_nearest_rank(shop, percent):
    chance = random.Random(percent)
    numbers = [chance.randrange(300) for _ in range(400)]
    rows = ", ".join(f"({number})" for number in numbers)
    found = value(shop, f"SELECT percentile(column1, {percent}) FROM (VALUES {rows}, (NULL))")
    assert found == sorted(numbers)[max(percent * 4 - 1, 0)]
