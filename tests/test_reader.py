"""Every verb that reads a trace must cope with any file."""

import json
import os
import pty
import random
import select
import shutil
import sqlite3
import struct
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


def browse(uvtrace, verb, path):
    """Visits each screen, and quits. Returns the exit status and all that was shown."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    process = subprocess.Popen(
        [uvtrace, verb, path], env={**os.environ, "TERM": "xterm"}, **streams
    )
    os.close(theirs)
    keys, shown = list("nw\rjj+]fj1sG2j\r3j\r4j\r5j6q"), b""
    try:
        while select.select([ours], [], [], 60)[0]:
            shown += os.read(ours, 1 << 16)
            while keys and not select.select([ours], [], [], 0.005)[0]:
                os.write(ours, keys.pop(0).encode())
        process.kill()
    except OSError:  # It has closed the terminal.
        pass
    os.close(ours)
    return process.wait(), shown.decode(errors="replace")


def carry_on(uvtrace, path):
    """Lets collect add a program to a trace. Returns its exit status and its messages."""
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([uvtrace, "collect", "-o", path, "--stall=5ms"], **streams) as process:
        try:
            said = process.stderr.readline()
            if "collecting from" in said:
                script = "setTimeout(() => { for (const t = Date.now(); Date.now() < t + 30; ); })"
                run("env", f"LD_PRELOAD={uvtrace.shim}", "node", "-e", script)
                process.terminate()
            return process.wait(60), said + process.stderr.read()
        finally:
            process.kill()


def assert_survived(uvtrace, path, iteration, case):
    outcomes = [browse(uvtrace, verb, path) for verb in ["view", "top"]]
    for command in readers(path, iteration):
        result = uvtrace(*command, status=None)
        assert result.returncode in (0, 2), (case, command, result.stderr)
        outcomes.append((result.returncode, result.stderr))
        if result.returncode == 0 and "--json" in command:
            json.loads(result.stdout)
    for status, said in [*outcomes, carry_on(uvtrace, path)]:
        assert status in (0, 2) and "CRITICAL" not in said, (case, status, said[-2000:])


def make_foreign(_):
    with closing(sqlite3.connect("bad.db")) as db:
        db.execute("CREATE TABLE t (x)")


def make_maze(trace, table, name):
    """Puts pages above a table, each of which leads to the next by a hundred ways. With no table,
    they lead to a row of the schema that may be repeated."""
    script = """CREATE TABLE spare (type, name, owner, page, sql);
        INSERT INTO spare VALUES ('view', 'v', 'v', 0, 'CREATE VIEW IF NOT EXISTS v AS SELECT 1')"""
    path = edited(trace, script, name).path
    with closing(sqlite3.connect(path)) as db:
        (size,) = db.execute("PRAGMA page_size").fetchone()
        roots = dict(db.execute("SELECT name, rootpage FROM sqlite_schema"))
    data = bytearray(path.read_bytes())

    def fork(child, start=0):
        ways, cell = 100, struct.pack(">IB", child, 1).ljust(8, b"\0")
        header = struct.pack(">BHHHBI", 5, 0, ways, size - len(cell), 0, child)
        return (header + struct.pack(">H", size - len(cell)) * ways).ljust(size - start - 8) + cell

    bottom = (roots[table or "spare"] - 1) * size
    data += data[bottom : bottom + size]
    for _ in range(8):
        data += fork(len(data) // size)
    top, start = (bottom, 0) if table else (0, 100)
    data[top + start : top + size] = fork(len(data) // size, start)
    data[28:32] = struct.pack(">I", len(data) // size)
    path.write_bytes(data)


BAD_FILES = {
    "No such file": lambda _: None,
    "it is empty": lambda _: Path("bad.db").touch(),
    "it is a folder": lambda _: os.mkdir("bad.db"),
    "not a regular file": lambda _: os.mkfifo("bad.db"),
    "it is not a uvtrace trace": lambda _: Path("bad.db").write_text("hello\n" * 500),
    "SQLite database, but not": make_foreign,
    "Install a newer uvtrace": lambda trace: edited(trace, "PRAGMA user_version = 99", "bad.db"),
    "cut short": lambda trace: Path("bad.db").write_bytes(trace.path.read_bytes()[:20000]),
    "'loops' is missing": lambda trace: edited(trace, "DROP TABLE loops", "bad.db"),
    "'chunks_by_time' is missing": lambda t: edited(t, "DROP INDEX chunks_by_time", "bad.db"),
    "computed columns": lambda t: edited(t, "CREATE TABLE spans (a, b AS (a))", "bad.db"),
    "'diagnoses' is missing or altered": lambda trace: edited(
        trace,
        """ALTER TABLE diagnoses RENAME TO keyed;
        CREATE TABLE diagnoses AS SELECT * FROM keyed, stalls""",
        "bad.db",
    ),
    "its list of tables": lambda trace: make_maze(trace, None, "bad.db"),
    "'processes' is missing": lambda trace: edited(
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
    for verb in ["view", "top"]:
        status, shown = browse(uvtrace, verb, "bad.db")
        assert status == 2 and message in shown
    assert os.listdir() == files


@pytest.mark.parametrize("message", list(BAD_FILES)[2:])
def test_collect_leaves_a_bad_file_as_it_is(uvtrace, shop, message):
    BAD_FILES[message](shop)
    before = Path("bad.db").is_file() and Path("bad.db").read_bytes()
    if message == "computed columns":  # Of a table that collect never reads.
        assert carry_on(uvtrace, "bad.db")[0] == 0
        return
    status, said = carry_on(uvtrace, "bad.db")
    assert status == 2 and "bad.db" in said
    assert before == (Path("bad.db").is_file() and Path("bad.db").read_bytes())


@pytest.mark.parametrize(
    "change, message",
    [
        (
            "CREATE INDEX slow ON trace (instr(hex(zeroblob(1e3)), source))",
            "an index has been added",
        ),
        ("UPDATE trace SET origin_ns = 9223372036854775807", "make no sense"),
        ("UPDATE stalls SET id = 9223372036854775807 WHERE id = 1", "make no sense"),
        ("DELETE FROM trace", "make no sense"),
    ],
)
def test_collect_does_not_build_on_nonsense(uvtrace, shop, change, message):
    status, said = carry_on(uvtrace, edited(shop, change))
    assert status == 2 and message in said


def test_readers_allow_what_the_user_has_added(shop):
    added = "CREATE TABLE mine AS SELECT 7 AS x; CREATE INDEX by_phase ON stalls (phase); ANALYZE"
    trace = edited(shop, added)
    assert trace.json() == shop.json() and query(trace, "SELECT x FROM mine") == [{"x": 7}]


@pytest.mark.parametrize("table", ["loops", "stacks", "chunks"])
def test_a_maze_of_pages_hangs_no_verb(uvtrace, shop, table):
    make_maze(shop, table, "maze.db")
    for total in ["count(*)", "total(id)"]:
        sql = f"SELECT {total} FROM {table} NOT INDEXED"
        assert "it is damaged" in uvtrace("sql", "maze.db", sql, status=2).stderr
    assert "it is damaged" in carry_on(uvtrace, "maze.db")[1]
    assert_survived(uvtrace, "maze.db", 1, table)


def test_the_users_own_query_may_take_long(uvtrace, shop, spawn):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    process = spawn(uvtrace, "sql", shop, endless)

    def has_outlasted_the_check():
        assert process.poll() is None
        fields = Path(f"/proc/{process.pid}/stat").read_text().split()
        return int(fields[13]) > 2 * os.sysconf("SC_CLK_TCK") and int(fields[19]) == 1

    wait_until(has_outlasted_the_check)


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
    tops, middles = b"".join(word[2:] for word in words), bytes(word[1] for word in words)
    planes = [tops, middles, b"\1" * len(words), bytes(word[0] for word in words)]
    magic = b"\x28\xb5\x2f\xfd\xa0"
    return b"".join(
        magic + len(p).to_bytes(4, "little") + (len(p) << 3 | 1).to_bytes(3, "little") + p
        for p in planes
    )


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
def test_no_damage_crashes_or_hangs_a_verb(uvtrace, shop, damage):
    iteration = shop.stalls()[0]["iteration"]
    for seed in range(int(os.environ.get("UVTRACE_TEST_SEEDS", 12))):
        damage(shop, random.Random(seed))
        assert_survived(uvtrace, "damaged.db", iteration if seed % 2 else 1, seed)
        for log in Path().glob("damaged.db-*"):
            log.unlink()
