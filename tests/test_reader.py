"""Every verb that reads a trace must cope with any file."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from reading import edited, query
from support import Trace, run, wait_until

pytest_plugins = ["reading"]

ALL_DETAIL = """SELECT
    (SELECT max(queue) FROM iterations), (SELECT max(name || function) FROM spans),
    (SELECT max(operands) FROM events), (SELECT max(name) FROM jobs), (SELECT count(*) FROM gaps),
    (SELECT count(*) FROM stall_details)"""


def readers(path, iteration=1):
    return [
        ("report", path, "--all"),
        ("report", path, "--json"),
        ("report", path, "--iteration", iteration),
        ("sql", path, ALL_DETAIL),
        ("diff", path, path),
        ("diff", path, path, "--json"),
        *[("export", path, "--format", f, "-o", "out") for f in ("chrome", "cpuprofile", "folded")],
    ]


def make_foreign(_):
    with closing(sqlite3.connect("bad.db")) as db:
        db.execute("CREATE TABLE t (x)")


BAD_FILES = {
    "No such file": lambda _: None,
    "it is empty": lambda _: Path("bad.db").touch(),
    "it is a folder": lambda _: os.mkdir("bad.db"),
    "not a regular file": lambda _: os.mkfifo("bad.db"),
    "it is not a uvtrace trace": lambda _: Path("bad.db").write_text("hello\n" * 500),
    "SQLite database, but not": make_foreign,
    "Install a newer uvtrace": lambda trace: edited(trace, "PRAGMA user_version = 99", "bad.db"),
    "cut short": lambda trace: Path("bad.db").write_bytes(trace.path.read_bytes()[:20000]),
    "no such table": lambda trace: edited(trace, "DROP TABLE loops", "bad.db"),
    "computed columns": lambda t: edited(t, "ALTER TABLE loops ADD x AS (zeroblob(1e9))", "bad.db"),
    "it is damaged": lambda trace: edited(
        trace,
        """DROP TABLE processes; CREATE VIEW processes AS
        WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT * FROM n""",
        "bad.db",
    ),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_gets_a_message_that_names_the_cause(uvtrace, shop, message):
    BAD_FILES[message](shop)
    files = os.listdir()
    for command in readers("bad.db"):
        result = uvtrace(*command, status=2)
        assert message in result.stderr and "bad.db" in result.stderr and not result.stdout
    assert os.listdir() == files


def test_the_files_own_views_never_run(shop):
    endless = """DROP VIEW stall_details; CREATE VIEW stall_details AS
        WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT * FROM n"""
    sql = "SELECT count(*) FROM stall_details"
    assert query(edited(shop, endless), sql) == query(shop, sql)


@pytest.mark.parametrize("name", ["a b?mode=rw#%41.db", "file:трасса.db", ":memory:"])
def test_any_file_name_will_do(uvtrace, shop, name):
    shutil.copy(shop, name)
    assert json.loads(uvtrace("report", name, "--json").stdout) == shop.json()


def test_a_trace_is_readable_while_it_is_written(uvtrace, node, spawn):
    script = "setTimeout(() => { for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4))) })"
    recorder = spawn(uvtrace, "record", "--", node, "-e", script, stderr=subprocess.DEVNULL)

    def is_blocked():
        return uvtrace("report", status=None).stdout.startswith("BLOCKED")

    try:
        wait_until(is_blocked)
        live = Trace(uvtrace, "uvtrace.db")
        assert live.stalls()[0]["ongoing"] and "still being written" in live.text()
    finally:
        recorder.terminate()
        recorder.wait()
    assert live.json()["complete"]


@pytest.mark.parametrize("suffixes", [[""], ["", "-wal"], ["", "-wal", "-shm"]], ids=len)
def test_a_killed_writers_trace_opens_on_read_only_media(uvtrace, shop, suffixes):
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(edited(shop))) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; INSERT INTO notices VALUES ('in the log')")
        for suffix in suffixes:
            os.chmod(shutil.copy(f"edited.db{suffix}", folder), 0o444)
        program = shutil.copy(uvtrace, folder)
        os.chmod(folder, 0o555)
        user = "nobody" if os.geteuid() == 0 else None
        report = json.loads(
            run(program, "report", f"{folder}/edited.db", "--json", user=user).stdout
        )
    assert report["stalls"] == shop.json()["stalls"]
    assert report["notices"] == ([] if suffixes == [""] else ["in the log"])


def flip_bytes(trace, chance):
    data = bytearray(trace.path.read_bytes())
    used = [at for at in range(100, len(data)) if data[at]]
    for at in chance.sample(used, chance.choice([1, 5, 50])):
        data[at] = chance.randrange(256)
    Path("damaged.db").write_bytes(data)


def spoil_values(trace, chance):
    values = "0 1 -1 2 512 -9223372036854775808 9223372036854775807 1e300 0.5 '' 'x' x'ff00' NULL"
    tables = [
        row["name"] for row in trace.rows("SELECT name FROM sqlite_schema WHERE type='table'")
    ]
    shutil.copy(trace, "damaged.db")
    with closing(sqlite3.connect("damaged.db", isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.create_function("sometimes", 0, lambda: chance.random() < 0.5)
        for table in chance.choices(tables, k=12):
            column = chance.choice(db.execute(f"PRAGMA table_info({table})").fetchall())[1]
            change = f"SET {column} = {chance.choice(values.split())} WHERE sometimes()"
            try:
                db.execute(f"UPDATE OR IGNORE {table} {change}")
            except sqlite3.IntegrityError:  # A row id must be a whole number.
                pass


def stored_chunk(words):
    """A chunk is byte planes in zstd frames, and a frame may hold its bytes as they are."""
    planes = [b"".join(word[2:] for word in words), *(bytes(w[i] for w in words) for i in (1, 0))]
    header = b"\x28\xb5\x2f\xfd\x00\x58"
    return b"".join(header + (len(p) << 3 | 1).to_bytes(3, "little") + p for p in planes)


def scramble_events(trace, chance):
    """A sound SYNC, then any words at all."""
    ticks = trace.rows("SELECT origin_ns FROM trace")[0]["origin_ns"] >> 5
    state = [1 << 27 | ticks % (1 << 27), ticks >> 27, *[0] * 9]
    shutil.copy(trace, "damaged.db")
    with closing(sqlite3.connect("damaged.db")) as db, db:
        for row in trace.rows("SELECT id FROM chunks"):
            kinds = chance.choices([0, 1, 2, 3, 3, 3, 3, 3, 3, 3, *range(4, 16)], k=3000)
            mask = chance.choice([0xFFFFFFF, 0x1FFFFF])
            words = [*state, 0xF0130000, *(k << 28 | chance.getrandbits(28) & mask for k in kinds)]
            chunk = stored_chunk([word.to_bytes(4, "little") for word in words])
            db.execute("UPDATE chunks SET words = ? WHERE id = ?", (chunk, row["id"]))
    assert query(Trace(trace.uvtrace, "damaged.db"), "SELECT kind FROM events LIMIT 1")


@pytest.mark.parametrize("damage", [flip_bytes, spoil_values, scramble_events])
def test_no_damage_crashes_or_hangs_a_reader(uvtrace, shop, damage):
    iteration = shop.stalls()[0]["iteration"]
    for seed in range(int(os.environ.get("UVTRACE_TEST_SEEDS", 25))):
        damage(shop, random.Random(seed))
        for command in readers("damaged.db", iteration if seed % 2 else 1):
            result = uvtrace(*command, status=None)
            assert result.returncode in (0, 2), (seed, command, result.stderr)
            assert "CRITICAL" not in result.stderr, (seed, command, result.stderr)
            if result.returncode == 0 and "--json" in command:
                json.loads(result.stdout)
