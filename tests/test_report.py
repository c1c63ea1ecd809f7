import json
import os
import pty
import re
import subprocess
import unicodedata

import pytest
from reading import edited, flowing, recorded
from support import MS, PROGRAMS, compile_c

pytest_plugins = ["reading"]

PHASES = "timers pending idle prepare poll check closing outside startup".split()
# A busy machine adds stalls of its own, and may change the cause of the program's.
HEALTHY = "DELETE FROM stalls; DELETE FROM pool_totals;"
ON_CPU = "UPDATE diagnoses SET cause = 'cpu';"


def columns(line):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)


def stalls_of(trace, function):
    return [stall for stall in trace.stalls() if stall["function"] == function]


def test_json_follows_the_contract(shop):
    report = shop.json()
    (loop,) = report["loops"]
    assert (report["format"], report["lost_events"]) == (1, 0)
    assert loop["pid"] == loop["tid"] and loop["runtime"].startswith("node ")
    assert list(loop["phases"]) == PHASES and loop["degraded"] == []
    assert sum(phase["busy_ns"] for phase in loop["phases"].values()) == loop["busy_ns"]
    assert loop["queues"]["nexttick"]["jobs"] >= 50_000
    assert report["pool"]["jobs"] == 5 and report["pool"]["max_wait_ns"] > 20 * MS
    (stall,) = stalls_of(shop, "hashPassword")
    assert (stall["loop"], stall["phase"], stall["queue"]) == (loop["id"], "timers", "microtask")
    assert stall["ongoing"] is False and stall["request"] is None and stall["line"] == 6
    names = [frame["function"] for frame in stall["stack"]]
    assert names.index("hashPassword") < names.index("signIn")
    assert "secret" not in json.dumps(report)


def test_what_is_not_known_is_null(uvtrace, node):
    trace = uvtrace.record(node, PROGRAMS / "report/spin.js", 10, flags=["--without", "v8"])
    (loop,) = trace.json()["loops"]
    assert loop["queues"]["microtask"] == {"drains": None, "jobs": None, "busy_ns": None}
    assert "v8" in [entry["feature"] for entry in loop["degraded"]]
    assert "! Without v8" in trace.text()


def test_culprits_come_grouped_with_source_and_advice(shop):
    text = edited(shop, ON_CPU).text()
    assert text.startswith("BLOCKED  ") and re.search(r"^Start-up took", text, re.M)
    assert re.search(r" 2 .* timers > buildIndex  shop.js:15$", text, re.M)
    assert re.search(r"> 6 │ +return crypto.pbkdf2Sync\('secret'", text)
    for phrase in [
        "timers > microtask > hashPassword shop.js:6",
        "on CPU in pbkdf2Sync",
        "called from signIn shop.js:10",
        "Try crypto.pbkdf2",
        "jobs without returning to the loop",
        "The thread pool was full",
        "filled by crypto",
    ]:
        assert phrase in flowing(text)


def test_the_profile_ranks_functions_within_phase_and_queue(shop):
    places = {(place["phase"], place["queue"]): place for place in shop.json()["profile"]}
    top = places["timers", "microtask"]["functions"][0]
    assert (top["function"], top["native_call"]) == ("hashPassword", "pbkdf2Sync")
    assert places["timers", "none"]["functions"][0]["function"] == "buildIndex"
    for place in places.values():
        assert sum(entry["self_ns"] for entry in place["functions"]) == place["sampled_ns"]
    assert re.search(r"%  .*hashPassword  shop.js:6  in pbkdf2Sync", shop.text())


def test_the_summary_of_a_recording_starts_with_the_same_verdict(shop):
    assert shop.result.stderr.splitlines()[0] == shop.text().splitlines()[0]
    assert f"uvtrace report {shop.path}" in shop.result.stderr


def test_the_suggested_command_draws_the_worst_stall(shop):
    number = re.search(r"--iteration (\d+)", shop.text())[1]
    assert int(number) == shop.stalls()[0]["iteration"]
    assert "STALL of" in shop.text("--iteration", number)


def test_an_iteration_is_that_of_the_loop_that_stalled_in_it(uvtrace, node):
    child = "setTimeout(() => { for (const end = Date.now() + 400; Date.now() < end; ); }, 20)"
    trace = uvtrace.record(node, "-e", f"child_process.spawn(process.execPath, ['-e', '{child}'])")
    stall = trace.stalls()[0]
    assert stall["loop"] != trace.json()["loops"][0]["id"]
    shown = json.loads(trace.text("--iteration", stall["iteration"], "--json"))
    assert shown["loop"] == stall["loop"]


def test_an_iteration_shows_its_wait_callbacks_and_drains(shop):
    (stall,) = stalls_of(shop, "hashPassword")
    text = flowing(shop.text("--iteration", stall["iteration"]))
    assert re.search(r"wait for I/O · timeout .*: \w", text)
    assert re.search(r"timer callback .* late .* microtask drain · 1 job", text)
    assert re.search(r"T[█▓▒]*▒{20}", text) and "from signIn shop.js:10" in text


@pytest.mark.parametrize("number", [0, 10**9])
def test_an_iteration_that_never_ran(uvtrace, shop, number):
    result = uvtrace("report", shop, "--iteration", number, status=2)
    assert "ran iterations 1 to" in result.stderr and not result.stdout


def test_an_iteration_of_very_many_callbacks_stays_short(uvtrace):
    trace = uvtrace.record(compile_c(PROGRAMS / "report/crowd.c", "crowd"), 300_000)
    text = trace.text("--iteration", 1)
    assert len(text.splitlines()) < 100 and "check callback slow" in text

    spans = json.loads(trace.text("--iteration", 1, "--json"))["spans"]
    (check,) = [span for span in spans if (span["type"], span["name"]) == ("phase", "check")]
    assert check["hidden_children"] + sum(s["type"] == "callback" for s in spans) == 300_000


def test_a_culprit_from_few_samples_says_so(shop):
    assert "from only 2 samples" in flowing(edited(shop, "UPDATE diagnoses SET samples = 2").text())
    assert "from only" not in flowing(edited(shop, "UPDATE diagnoses SET samples = 50").text())


def test_fail_over_counts_only_stalls_after_start_up(uvtrace, shop):
    longest_ns = shop.stalls()[0]["duration_ns"]
    assert uvtrace("report", shop, "--fail-over", f"{longest_ns}ns").stdout.startswith("BLOCKED")
    result = uvtrace("report", shop, "--json", "--fail-over", f"{longest_ns - 1}ns", status=1)
    assert "over the limit" in result.stderr and json.loads(result.stdout)
    starting = edited(shop, "UPDATE stalls SET phase = 'startup'")
    assert uvtrace("report", starting, "--fail-over", "50ms").stdout.startswith("OK")


def test_fail_over_does_not_pass_a_trace_of_nothing(uvtrace, shop):
    trace = edited(shop, "DELETE FROM loops; DELETE FROM stalls")
    assert "no event loop was traced" in trace.text() and trace.json()["loops"] == []
    assert "nothing to check" in uvtrace("report", trace, "--fail-over", "1s", status=2).stderr


def test_all_that_weakens_a_verdict_is_shown(shop):
    script = """UPDATE loops SET lost_events = 1234;
        UPDATE trace SET complete = 0, dropped_chunks = 7;
        INSERT INTO notices VALUES ('The disk was full.');
        INSERT INTO degraded VALUES (1, 'stacks', 'reading the process was refused');"""
    text = flowing(edited(shop, HEALTHY + script).text())
    assert text.startswith("OK No stall over 50 ms in the events that were not lost")
    for phrase in ["1,234 events were lost", "writer was killed", "7 chunks", "disk was full"]:
        assert phrase in text
    assert "Without stacks: reading the process was refused" in text


def test_a_stall_that_never_ended_and_what_kept_the_loop_alive(uvtrace, node):
    script = """require('net').createServer().listen(0, '127.0.0.1');
        setTimeout(() => {}, 1200);
        setTimeout(function hang() {
            for (const end = Date.now() + 300; Date.now() < end; );
            process.kill(process.pid, 'SIGKILL');
        }, 1500);"""
    text = flowing(uvtrace.record(node, "-e", script, status=-9).text())
    assert "at least" in text and "Ongoing: the loop never came back" in text
    assert re.search(r"kept alive by .*1 tcp handle \(fd \d+\)", text)


def test_each_loop_can_be_chosen(uvtrace, node):
    block = "setTimeout(function busy() { for (const t = Date.now(); Date.now() < t + 200; ); }, 9)"
    trace = recorded(uvtrace, node, "-e", f"new worker_threads.Worker('{block}', {{eval: true}})")
    main, worker = trace.json()["loops"]
    assert (main["role"], worker["role"]) == ("main", "worker")
    assert re.search(rf"^ +{worker['id']} +{worker['pid']} .* worker ", trace.text(), re.M)
    assert "busy  [worker eval]" in trace.text("--loop", worker["id"])
    alone = json.loads(trace.text("--loop", main["id"], "--json"))
    assert [loop["id"] for loop in alone["loops"]] == [main["id"]]
    assert all(stall["loop"] == main["id"] for stall in alone["stalls"])
    assert "has no loop 99" in uvtrace("report", trace, "--loop", 99, status=2).stderr


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("width", [60, 80, 120])
def test_any_text_stays_text_and_fits(shop, monkeypatch, locale, width):
    hostile = "'名前' || char(27) || '[2J' || char(155, 10, 8238) || CAST(x'ff' AS TEXT)"
    trace = edited(
        shop,
        f"""UPDATE frames SET function = {hostile} || hex(zeroblob(70)) || function;
        UPDATE source_lines SET text = {hostile} || hex(zeroblob(5000));
        UPDATE diagnoses SET request = {hostile}, note = {hostile};
        UPDATE processes SET script = {hostile}; UPDATE callbacks SET function = {hostile};
        INSERT INTO notices VALUES ({hostile});""",
    )
    monkeypatch.setenv("LC_ALL", locale)
    monkeypatch.setenv("COLUMNS", str(width))
    text = trace.text() + trace.text("--iteration", trace.stalls()[0]["iteration"])
    assert all(c == "\n" or c.isprintable() for c in text) and r"\x1b[2J" in text
    assert text.isascii() == (locale == "C")
    assert all(columns(line) <= width for line in text.splitlines() if "uvtrace " not in line)
    assert trace.stalls()[0]["request"] == "名前\x1b[2J\x9b\n\u202e\ufffd"


def on_terminal(*command, **environment):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    output = b""
    with subprocess.Popen(command, stdout=theirs, env=environment), open(ours, "rb", 0) as screen:
        os.close(theirs)
        try:
            while piece := screen.read(4096):
                output += piece
        except OSError:  # How a terminal tells that its other end has closed.
            pass
    return output.decode()


def test_colour_is_for_terminals_and_only_repeats_the_text(uvtrace, shop):
    coloured = on_terminal(uvtrace, "report", shop)
    plain = on_terminal(uvtrace, "report", shop, NO_COLOR="1")
    assert "\x1b[" in coloured and re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain
    assert on_terminal(uvtrace, "report", shop, TERM="dumb") == plain
    assert "\x1b" not in shop.text()
