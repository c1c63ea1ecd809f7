"""`uvtrace collect` and `uvtrace recover`, as an operator uses them."""

import fcntl
import json
import os
import random
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest
from collecting import (
    AS_NOBODY,
    NOBODY,
    PIPES,
    PUPPET,
    bytes_on_disk,
    children_of,
    fill,
    finish,
    needs_root,
    small_disk,
    tell,
)
from support import CACHE, MS, ROOT, Trace, run, wait_until

RULES = ROOT / "deploy" / "alerts.yml"
PROMETHEUS = CACHE / "prometheus" / "usr" / "bin"
INTACT = [{"integrity_check": "ok"}]
STALL_FIELDS = {"loop", "iteration", "start_ns", "duration_ns", "ongoing", "phase", "queue"}
STALL_FIELDS |= {"cause", "function", "file", "line", "request", "stack", "pid"}
TIMER_STALLS = "SELECT * FROM stalls WHERE phase = 'timers' AND duration_ns >= 100e6"


class Collector:
    """A running `uvtrace collect`."""

    def __init__(self, spawn, command, trace, stdout=None):
        self.trace = trace
        self.log, self.messages = Path("alerts.log"), Path("messages.log")
        with self.log.open("a") as log, self.messages.open("w") as messages:
            self.process = spawn(*command, stdout=stdout or log, stderr=messages)

    def wait_for_message(self, pattern):
        return wait_until(lambda: re.search(pattern, self.messages.read_text()), pattern)

    def lines(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def alerts(self, event, count=1, **fields):
        def matching():
            wanted = {"event": event, **fields}.items()
            found = [line for line in self.lines() if all(line[k] == v for k, v in wanted)]
            return len(found) >= count and found

        return wait_until(matching, f"{count} {event} with {fields}")

    def metrics(self):
        return fetch(self.wait_for_message(r"http://\S+")[0])

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read().decode()


def total(metrics, name):
    return sum(float(value) for value in re.findall(rf"^{name}\b.* (\S+)$", metrics, re.M))


def ring_files(rings):
    return list(Path(rings).glob("*.ring"))


@pytest.fixture
def collect(uvtrace, spawn):
    def start(*flags, output="trace.db", program=(uvtrace,), wait=True, **options):
        command = [*program, "collect", "-o", output, *flags]
        collector = Collector(spawn, command, Trace(uvtrace, Path(output).resolve()), **options)
        if wait:
            collector.wait_for_message("collecting from")
        return collector

    return start


@pytest.fixture
def puppet(uvtrace, node, spawn):
    def start(*wrapper, shim=uvtrace.shim, script=PUPPET):
        process = spawn(*wrapper, "env", f"LD_PRELOAD={shim}", node, script, **PIPES)
        tell(process, "ping")
        return process

    return start


@pytest.fixture
def nobodys_home(uvtrace, rings):
    """A folder of another user's, with the product and puppet.js in it. The rings are theirs."""
    with tempfile.TemporaryDirectory() as folder:
        for file in [uvtrace.path, uvtrace.shim, PUPPET]:
            shutil.copy(file, folder)
        for owned in [folder, rings]:
            os.chown(owned, NOBODY, NOBODY)
        yield Path(folder)


def test_a_hang_is_announced_while_it_lasts_and_is_there_in_the_morning(collect, puppet, rings):
    earlier = puppet()
    collector = collect()
    later = puppet()
    for process in [earlier, later]:
        tell(process, "hang")
        alert = collector.alerts("stall_begin", pid=process.pid, queue="microtask")[-1]
        assert STALL_FIELDS <= alert.keys()
        assert (alert["phase"], alert["ongoing"], alert["function"]) == ("check", True, "compute")
        assert alert["file"] == str(PUPPET) and alert["start_ns"] >= 0
        process.kill()
        assert collector.alerts("stall_end", id=alert["id"])[0]["ongoing"]
    wait_until(lambda: not ring_files(rings))
    collector.stop()
    assert "startup" not in [line["phase"] for line in collector.lines()]
    assert "performance.now" not in collector.log.read_text().replace('"performance.now"', "")
    hangs = [stall for stall in collector.trace.stalls() if stall["ongoing"]]
    assert [stall["function"] for stall in hangs] == ["compute"] * 2


def test_events_are_kept_only_around_stalls(collect, puppet):
    collector = collect("--stall", "1s")
    process = puppet()
    for command in ["spin 600000", "block 1100", "spin 1000"]:
        tell(process, command)
    finish(process)
    collector.stop()
    (loop,) = collector.trace.rows("SELECT * FROM loops")
    stall = collector.trace.rows(TIMER_STALLS)[0]
    kept = "SELECT min(first_iteration) AS first, max(last_iteration) AS last FROM chunks"
    kept = collector.trace.rows(f"{kept} WHERE first_iteration > 100")[0]
    assert 300000 < kept["first"] < stall["iteration"] < kept["last"] <= loop["iterations"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_counts_nothing_twice_and_misses_nothing(collect, puppet, number):
    collector = collect()
    process, hung = puppet(), puppet()
    tell(process, "spin 3000")
    tell(process, "block 100")
    tell(hung, "hang")
    hang = collector.alerts("stall_begin", pid=hung.pid, queue="microtask")[-1]
    collector.alerts("stall_end", pid=process.pid, phase="timers")
    collector.process.send_signal(number)
    collector.process.wait()
    tell(process, "spin 4000")
    tell(process, "block 100")
    collector = collect()
    collector.alerts("stall_begin", 2, id=hang["id"])
    tell(process, "spin 5000")
    finish(process)
    hung.kill()
    collector.alerts("stall_end", id=hang["id"])
    collector.stop()
    trace = collector.trace
    loops = trace.rows("SELECT * FROM loops ORDER BY iterations")
    assert [(loop["ended"], loop["lost_events"]) for loop in loops] == [(1, 0), (1, 0)]
    assert 12000 < loops[1]["iterations"] < 12100
    for loop in loops:
        assert loop["busy_ns"] + loop["waiting_ns"] == loop["end_ns"] - loop["start_ns"]
    assert len(trace.rows(f"{TIMER_STALLS} AND loop = ?", loops[1]["id"])) == 2
    assert trace.rows("SELECT id FROM stalls WHERE ongoing") == [{"id": hang["id"]}]
    assert [line["event"] for line in collector.lines() if line["id"] == hang["id"]] == [
        "stall_begin",
        "stall_begin",
        "stall_end",
    ]


def test_a_trace_goes_on_after_a_reboot(collect, puppet, uvtrace):
    for boot in range(2):
        collector = collect()
        process = puppet()
        tell(process, "block 100")
        finish(process)
        collector.stop()
        if boot == 0:
            with closing(sqlite3.connect(collector.trace.path)) as database, database:
                database.execute("UPDATE trace SET boot_id = 'an earlier one'")
                database.execute("UPDATE trace SET start_unix_ns = start_unix_ns - 3600e9")
    stall = collector.trace.rows(f"{TIMER_STALLS} ORDER BY id")[-1]
    assert 3600e9 < stall["start_ns"] < 3700e9
    spans = "SELECT max(start_ns) AS at FROM spans WHERE end_ns - start_ns >= 100e6"
    answer = uvtrace("sql", collector.trace, spans).stdout
    assert (
        abs(int(re.findall(r"\d[\d,]{9,}", answer)[0].replace(",", "")) - stall["start_ns"]) < 1e9
    )


def test_a_hundred_kills_harm_neither_the_program_nor_the_trace(collect, puppet):
    process = puppet()
    tell(process, "churn 12")
    collect().stop()
    chance = random.Random(5)
    for kill in range(100):
        collector = collect("--stall", "10ms", "--max-size", "4M", wait=kill % 4 > 0)
        time.sleep(chance.uniform(0, 0.12))
        assert collector.process.poll() is None, collector.messages.read_text()
        collector.process.kill()
        collector.process.wait()
        assert collector.trace.rows("PRAGMA integrity_check") == INTACT
        assert bytes_on_disk(collector.trace.path) <= 4 << 20
        stored = {(s["id"], s["start_ns"]) for s in collector.trace.rows("SELECT * FROM stalls")}
        assert {(line["id"], line["start_ns"]) for line in collector.lines()} <= stored
    tell(process, "ping")
    finish(process)
    assert len(collector.lines()) > 20
    assert len({start_ns for _, start_ns in stored}) == len(stored)
    assert len(collector.trace.rows("SELECT * FROM loops")) == 1


def test_the_hook_gets_json_on_stdin_and_is_rate_limited(collect, puppet):
    script = Path("$(touch owned) `touch owned` \x1b[2J.js").resolve()
    shutil.copy(PUPPET, script)
    hook = "cat >> hook.log; echo $$ >> hook.pids; echo noise; exec sleep 100"
    collector = collect("--on-stall", hook, "--metrics", "127.0.0.1:0")
    process = puppet(script=script)
    for _ in range(8):
        tell(process, "block 100")
    collector.alerts("stall_end", 8, phase="timers")
    wait_until(lambda: len(Path("hook.pids").read_text().split()) >= 3)
    metrics = collector.metrics()
    collector.stop()
    told = [json.loads(line) for line in Path("hook.log").read_text().splitlines()]
    assert 3 <= len(told) < 8 and all(alert in collector.lines() for alert in told)
    assert total(metrics, "uvtrace_skipped_hooks_total") >= 8 - len(told)
    assert not Path("owned").exists() and "\x1b" not in collector.log.read_text() + metrics
    run(PROMETHEUS / "promtool", "check", "metrics", input=metrics)
    assert not any(Path(f"/proc/{pid}").exists() for pid in Path("hook.pids").read_text().split())


@pytest.mark.parametrize("pipe", ["full", "closed"])
def test_a_log_that_nobody_reads_stops_nothing(collect, puppet, pipe):
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    if pipe == "closed":
        os.close(reading)
    collector = collect(stdout=writing)
    process = puppet()
    for count in range(1, 4):
        tell(process, "block 100")
        wait_until(lambda: len(collector.trace.rows(TIMER_STALLS)) >= count)
    collector.stop()


@needs_root
def test_a_full_disk_loses_nothing_stored_and_alerts_go_on(collect, puppet):
    with small_disk("8m") as disk:
        collector = collect("--stall", "10ms", output=disk / "trace.db")
        process = puppet()
        tell(process, "block 100")
        collector.alerts("stall_end", phase="timers")
        before = collector.trace.rows(TIMER_STALLS)
        ballast = fill(disk)
        # The files have some room of their own left.
        wait_until(lambda: tell(process, "block 20") or "is full" in collector.messages.read_text())
        tell(process, "block 777")
        long = wait_until(lambda: [a for a in collector.lines() if a["duration_ns"] >= 777 * MS])
        assert long[-1]["function"] == "compute"
        assert collector.trace.rows(TIMER_STALLS)[: len(before)] == before
        ballast.unlink()
        collector.wait_for_message("writing .* again")
        collector.stop()
        assert collector.trace.rows(f"{TIMER_STALLS} AND duration_ns >= 777e6")
        assert collector.trace.rows("PRAGMA integrity_check") == INTACT


def test_at_the_cap_the_oldest_detail_goes_and_the_stalls_stay(collect, puppet):
    collector = collect("--max-size", "1M", "--stall", "20ms")
    process = puppet()
    tell(process, "churn 25")

    def has_dropped_much():
        assert bytes_on_disk(collector.trace.path) <= 1 << 20
        return collector.trace.rows("SELECT * FROM trace WHERE dropped_chunks > 200")

    wait_until(has_dropped_much)
    finish(process)
    collector.stop()
    stalls = collector.trace.rows("SELECT * FROM stalls WHERE phase = 'check' ORDER BY id")
    assert {line["id"] for line in collector.lines() if line["phase"] == "check"} == {
        stall["id"] for stall in stalls
    }
    kept = collector.trace.rows("SELECT min(start_ns) AS first, max(end_ns) AS last FROM chunks")
    assert stalls[0]["start_ns"] < kept[0]["first"] and stalls[-1]["start_ns"] < kept[0]["last"]
    assert any("dropped" in row["text"] for row in collector.trace.rows("SELECT * FROM notices"))


def test_prometheus_scrapes_and_the_shipped_rule_fires(collect, puppet, spawn):
    run(PROMETHEUS / "promtool", "check", "rules", RULES)
    collector = collect("--metrics", "127.0.0.1:0")
    target = collector.wait_for_message(r"http://(\S+)/metrics")[1]
    scrape = {"job_name": "uvtrace", "static_configs": [{"targets": [target]}]}
    config = {
        "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
        "rule_files": [str(RULES)],
        "scrape_configs": [scrape],
    }
    Path("prometheus.yml").write_text(json.dumps(config))
    with Path("prometheus.log").open("w") as log:
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        spawn(PROMETHEUS / "prometheus", *flags, "--web.listen-address=127.0.0.1:0", stderr=log)
    process = puppet()
    tell(process, "spin 1000")
    tell(process, "block 100")
    wait_until(lambda: total(collector.metrics(), "uvtrace_stalls_total") >= 1)
    metrics = collector.metrics()
    assert run(PROMETHEUS / "promtool", "check", "metrics", input=metrics).stdout == ""
    assert total(metrics, "uvtrace_iteration_busy_seconds_count") > 1000
    assert (
        total(metrics, 'uvtrace_busy_seconds_total{service="[^"]*puppet.js",phase="timers') >= 0.1
    )
    assert all(f"\n{name}" in metrics for name in re.findall(r"uvtrace_\w+", RULES.read_text()))

    log = Path("prometheus.log")
    wait_until(lambda: "Server is ready" in log.read_text())
    address = re.search(r'"Listening on" address=(\S+)', log.read_text())[1]

    def firing():
        alerts = json.loads(fetch(f"http://{address}/api/v1/alerts"))["data"]["alerts"]
        return [alert["labels"]["alertname"] for alert in alerts if alert["state"] == "firing"]

    assert firing() == []
    tell(process, "hang")
    assert wait_until(firing) == ["EventLoopStuck"]
    process.kill()
    wait_until(lambda: not firing())


def test_labels_are_bounded(collect, uvtrace):
    collector = collect("--metrics", "127.0.0.1:0")
    source = "#include <uv.h>\nint main(void) { return uv_run(uv_default_loop(), 0); }"
    run("cc", "-xc", "-", "-o", "program", "-luv", input=source)
    for number in range(40):
        os.link("program", f"program{number}")
        run("env", f"LD_PRELOAD={uvtrace.shim}", f"./program{number}")
    wait_until(lambda: len(collector.trace.rows("SELECT * FROM loops")) == 40)
    labels = set(re.findall(r'service="(.*?)"', collector.metrics()))
    assert len(labels) == 33 and "other" in labels


@pytest.mark.parametrize("address", ["9464", ":9464", "127.0.0.1", "127.0.0.1:", "127.0.0.1:99999"])
def test_metrics_need_a_whole_address(uvtrace, address):
    assert "an address and a port" in uvtrace("collect", "--metrics", address, status=2).stderr
    assert os.listdir() == []


def test_it_listens_only_where_it_is_told_to(collect, uvtrace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "in use" in uvtrace("collect", "--metrics", address, status=2).stderr
    descriptors = Path(f"/proc/{collect().process.pid}/fd").iterdir()
    assert not any("socket" in os.path.realpath(fd) for fd in descriptors if int(fd.name) > 2)


def test_a_folder_has_one_collector_and_a_file_must_be_a_trace(collect, uvtrace):
    collector = collect()
    assert "another uvtrace is collecting" in uvtrace("collect", status=2).stderr
    collector.stop()
    with closing(sqlite3.connect("trace.db")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "format 99" in uvtrace("collect", "-o", "trace.db", status=2).stderr
    Path("notes.db").write_text("mine")
    assert "not a trace" in uvtrace("collect", "-o", "notes.db", status=2).stderr
    assert Path("notes.db").read_text() == "mine"


def test_a_rings_folder_that_is_removed_is_made_again(collect, puppet, rings):
    collector = collect()
    earlier = puppet()
    wait_until(lambda: collector.trace.rows("SELECT * FROM loops"))
    shutil.rmtree(rings)
    collector.wait_for_message("made again")
    for process in [earlier, puppet()]:
        tell(process, "block 200")
        collector.alerts("stall_end", pid=process.pid, phase="timers", function="compute")


@pytest.mark.parametrize("verb", ["collect", "recover"])
@pytest.mark.parametrize(
    "fault", ["link", "link/", "open", pytest.param("owner", marks=needs_root)]
)
def test_an_unsafe_rings_folder_is_refused(uvtrace, rings, monkeypatch, verb, fault):
    if fault == "open":
        os.chmod(rings, 0o1777)
    elif fault == "owner":
        os.chown(rings, NOBODY, NOBODY)
    else:
        os.symlink(rings, "link")
        monkeypatch.setenv("UVTRACE_DIR", f"{os.getcwd()}/{fault}")
    words = {"open": "other users may write", "owner": "another user"}.get(fault, "symbolic link")
    assert words in uvtrace(verb, status=2).stderr
    assert os.listdir(rings) == []


@needs_root
def test_another_user_can_neither_read_nor_feed(collect, puppet, rings, nobodys_home):
    os.rmdir(rings)
    collector = collect(output=nobodys_home / "trace.db")
    ours = puppet()
    shim, script = nobodys_home / "libuvtrace.so", nobodys_home / PUPPET.name
    tell(puppet(*AS_NOBODY, shim=shim, script=script), "block 100")
    tell(ours, "block 100")
    collector.alerts("stall_end", pid=ours.pid)
    for file in [*ring_files(rings), *nobodys_home.glob("trace.db*")]:
        assert "denied" in run(*AS_NOBODY, "cat", file, status=1).stderr
    assert collector.trace.rows("SELECT pid FROM processes") == [{"pid": ours.pid}]


@needs_root
def test_a_sidecar_without_root_and_with_other_files(collect, puppet, nobodys_home):
    program = [*AS_NOBODY, nobodys_home / "uvtrace"]
    collector = collect(output=nobodys_home / "trace.db", program=program)
    inside = nobodys_home / "only-inside"
    inside.mkdir()
    mount = f'mount -t tmpfs tmpfs {inside} && cp {PUPPET} {inside} && exec "$@"'
    container = ["unshare", "--mount", "sh", "-c", mount, "sh", *AS_NOBODY]
    process = puppet(*container, shim=nobodys_home / "libuvtrace.so", script=inside / PUPPET.name)
    tell(process, "block 300")
    alert = collector.alerts("stall_end", phase="timers")[-1]
    assert (alert["function"], alert["file"]) == ("compute", str(inside / PUPPET.name))
    collector.stop()
    assert not list(inside.iterdir())
    assert collector.trace.rows("SELECT * FROM source_lines WHERE text LIKE '%performance.now%'")


@needs_root
@pytest.mark.parametrize("apart", ["collector", "program"])
def test_another_pid_namespace(collect, puppet, uvtrace, apart):
    namespace = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    collector = collect(program=[*namespace, uvtrace] if apart == "collector" else [uvtrace])
    process = puppet(*namespace) if apart == "program" else puppet()
    tell(process, "hang")
    alert = collector.alerts("stall_begin", phase="check", queue="microtask")[-1]
    assert alert["function"] == (None if apart == "collector" else "compute")
    os.kill(children_of(process.pid)[0] if apart == "program" else process.pid, signal.SIGKILL)
    collector.alerts("stall_end", id=alert["id"])


def test_recover_shows_where_a_killed_loop_was(uvtrace, puppet, rings):
    finish(puppet())
    assert "nothing to recover" in uvtrace("recover", status=2).stderr
    assert os.listdir() == []
    idle, dead, alive = puppet(), puppet(), puppet()
    tell(dead, "spin 300000")
    for process in [dead, alive]:
        tell(process, "hang")
    time.sleep(0.1)
    for process in [idle, dead]:
        process.kill()
        process.wait()
    before = {ring: ring.read_bytes() for ring in ring_files(rings)}
    uvtrace("recover")
    assert sum(ring.read_bytes() == content for ring, content in before.items()) >= 2
    report = Trace(uvtrace, "uvtrace.db").json()
    pids = {loop["id"]: loop["pid"] for loop in report["loops"]}
    hangs = {pids[stall["loop"]]: stall for stall in report["stalls"] if stall["ongoing"]}
    assert len(pids) == 3 and hangs.keys() == {dead.pid, alive.pid}
    assert all((s["phase"], s["queue"]) == ("check", "microtask") for s in hangs.values())
    assert 300000 < hangs[dead.pid]["iteration"] < 300100
    assert hangs[alive.pid]["duration_ns"] >= 100 * MS
    assert report["lost_events"] == 0


def test_recover_names_the_callback_that_a_loop_died_in(uvtrace, node, rings):
    script = """setImmediate(() => {
        setTimeout(() => process.kill(process.pid, 'SIGKILL'));
        for (const end = performance.now() + 10; performance.now() < end; );
    })"""
    run("env", f"LD_PRELOAD={uvtrace.shim}", node, "-e", script, status=-signal.SIGKILL)
    uvtrace("recover")
    (death,) = [stall for stall in Trace(uvtrace, "uvtrace.db").stalls() if stall["ongoing"]]
    assert (death["phase"], death["callback_kind"]) == ("timers", "timer")


def test_a_collector_takes_in_the_rings_of_the_dead(collect, puppet, rings):
    process = puppet()
    tell(process, "hang")
    process.kill()
    process.wait()
    collector = collect()
    wait_until(lambda: not ring_files(rings))
    collector.stop()
    assert [s["queue"] for s in collector.trace.stalls() if s["ongoing"]] == ["microtask"]


def test_damaged_rings_give_a_trace_that_opens(uvtrace, puppet, rings):
    process = puppet()
    tell(process, "spin 3000")
    process.kill()
    process.wait()
    (ring,) = ring_files(rings)
    whole, chance = ring.read_bytes()[: 256 << 10], random.Random(2)
    for copy in range(60):
        damaged = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        for _ in range(chance.choice([10, 1000, 10000])):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        ring.with_name(f"{copy}.ring").write_bytes(damaged)
    os.mkfifo(ring.with_name("pipe.ring"))
    uvtrace("recover", stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, capture_output=False)
    trace = Trace(uvtrace, "uvtrace.db")
    assert trace.rows("PRAGMA integrity_check") == INTACT
    assert len(trace.json()["loops"]) > 20
