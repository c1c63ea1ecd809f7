"""Each stall is blamed on the right function and line, for the right cause."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest
from reading import edited, flowing
from support import MS, PROGRAMS, compile_c, wait_until

CASES = sorted((PROGRAMS / "culprits").iterdir())
SAMPLING = PROGRAMS / "sampling"
STALLS = "SELECT * FROM stall_details WHERE phase != 'startup' ORDER BY duration_ns DESC"


def marked_lines(path, mark):
    lines = path.read_text(encoding="utf-8").split("\n")
    return [number for number, text in enumerate(lines, 1) if mark in text]


def own_cause(stall):
    """What the thread did when it had a processor, which other load does not change."""
    pauses_ns = stall["duration_ns"] - sum(
        stall[part] for part in ("cpu_ns", "wait_ns", "descheduled_ns")
    )
    parts = {"cpu": stall["cpu_ns"], "wait": stall["wait_ns"], "gc": pauses_ns}
    return max(parts, key=parts.get)


def check_case(case, stall):
    """A case's second line says what to expect, and comments mark the lines that may be named."""
    words = case.read_text(encoding="utf-8").split("\n")[1].removeprefix("// expect:").split()
    want = {key: unquote(value).split("|") for key, value in (word.split("=") for word in words)}
    places = [f"{case.name}:{line}" for line in marked_lines(case, "<- blocks")]
    assert f"{Path(stall['file'] or '').name}:{stall['line']}" in want.pop("place", places), stall
    causes = want.pop("cause")
    assert stall["cause"] in [*causes, "descheduled"], stall
    assert (stall["cause"] if causes == ["descheduled"] else own_cause(stall)) in causes, stall
    for part in ("wait_call", "note"):
        assert want.pop(part, [""])[0] in (stall[part] or ""), stall
    for field, values in want.items():
        assert stall[field] in values, stall


def worst_stall(uvtrace, *command, **options):
    return uvtrace.record(*command, **options).rows(STALLS)[0]


@pytest.mark.parametrize("case", [c for c in CASES if c.suffix != ".c"], ids=lambda c: c.stem)
def test_javascript(uvtrace, each_node, case):
    check_case(case, worst_stall(uvtrace, each_node, case))


@pytest.mark.parametrize("case", [c for c in CASES if c.suffix == ".c"], ids=lambda c: c.stem)
def test_c(uvtrace, case):
    check_case(case, worst_stall(uvtrace, compile_c(case, "case", "-O2")))


TIERS = {
    "interpreted": ["--max-lazy", "--no-opt", "--no-sparkplug", "--max-optimized-bytecode-size=0"],
    "baseline": ["--always-sparkplug", "--no-opt"],
    "maglev": ["--no-opt"],
    "turbofan": ["--no-sparkplug"],
    "jitless": ["--jitless"],
}


@pytest.mark.parametrize("tier", TIERS)
def test_every_tier_gives_each_frame_its_line(uvtrace, each_node, tier):
    maglev = ["--maglev" if tier == "maglev" else "--no-maglev"] if each_node.major >= 24 else []
    script = SAMPLING / "tiers.js"
    stall = uvtrace.record(each_node, *TIERS[tier], *maglev, script).stalls()[0]
    names = ["inner", "middle", "outer"]
    stack = [frame for frame in stall["stack"] if frame["function"] != "imul"]  # A builtin.
    assert [(frame["function"], frame["line"]) for frame in stack[:3]] == [
        (name, *marked_lines(script, f"// {name}")) for name in names
    ]
    assert stack[3]["function"] == "onTimer"


def test_a_dependency_is_shown_with_the_applications_call(uvtrace, node):
    package = Path("node_modules/slow")
    package.mkdir(parents=True)
    (package / "index.js").write_text(
        "exports.run = function grind(end) {\n  while (Date.now() < end);\n};\n"
    )
    Path("app.js").write_text(
        "const slow = require('slow');\n"
        "setTimeout(function onJob() {\n  slow.run(Date.now() + 300);\n}, 20);\n"
    )
    stall = worst_stall(uvtrace, node, "app.js")
    assert (stall["function"], stall["line"]) == ("grind", 2)
    assert (stall["caller_function"], stall["caller_line"]) == ("onJob", 3)
    assert stall["share"] > 0.8


def install(package, source):
    folder = Path("node_modules", package)
    folder.mkdir(parents=True)
    (folder / "index.js").write_text(source)


# Asleep, so that each part has its share whatever the machine's load.
SLEEP = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, {});"


def test_an_installed_program_is_shown_as_its_dependencys_caller(uvtrace, node):
    install(
        "@tools/slow",
        f"function grind() {{ {SLEEP.format(300)} }}\nexports.run = () => void grind();\n",
    )
    install(
        "@tools/server",
        "const slow = require('@tools/slow');\n"
        "setTimeout(function onJob() {\n  slow.run();\n}, 20);\n",
    )
    stall = worst_stall(uvtrace, node, "node_modules/@tools/server/index.js")
    assert (stall["function"], stall["line"]) == ("grind", 1)
    assert (stall["caller_function"], stall["caller_line"]) == ("onJob", 3)


def test_a_framework_gives_way_to_the_plugin_that_it_calls(uvtrace, node):
    install(
        "builder",
        f"""function read() {{ {SLEEP.format(250)} }}
        function write() {{ {SLEEP.format(250)} }}
        function render(plugin) {{ plugin(); }}
        exports.build = (plugin) => {{
            let chain = Promise.resolve().then(read).then(() => render(plugin)).then(write);
            for (let i = 0; i < 2000; i++) chain = chain.then(() => {{}});
        }};""",
    )
    Path("app.js").write_text(
        f"function filter() {{\n  {SLEEP.format(400)}\n}}\n"
        "setTimeout(require('builder').build, 20, filter);\n"
    )
    trace = uvtrace.record(node, "app.js")
    stall = trace.stalls()[0]
    assert (stall["function"], stall["line"]) == ("filter", 2)
    text = flowing(trace.text())
    assert "jobs without returning to the loop." in text and "keeps queueing" not in text


def test_a_child_that_is_waited_for_is_named_without_its_arguments(uvtrace, node):
    stall = worst_stall(uvtrace, node, PROGRAMS / "culprits/exec-sync-slow-command.js")
    assert (stall["native_call"], stall["wait_call"]) == ("execSync", "epoll_pwait (child sleep)")


def test_a_mixed_stall_is_split_by_cause(uvtrace, node):
    script = """setTimeout(function mixed() {
        for (const start = process.cpuUsage(); process.cpuUsage(start).user < 100000; )
            for (let i = 0; i < 1e6; i++);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
    }, 20)"""
    stall = worst_stall(uvtrace, node, "-e", script)
    assert 40 * MS < stall["cpu_ns"] < 200 * MS
    assert 300 * MS < stall["wait_ns"] < 500 * MS


def test_a_contended_processor_does_not_turn_computing_into_waiting(uvtrace, node, spawn):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    for _ in range(5):
        spawn(*pinned, "sh", "-c", "while :; do :; done")
    stall = worst_stall(uvtrace, *pinned, node, PROGRAMS / "culprits/stream-reentrancy.js")
    assert stall["descheduled_ns"] > stall["cpu_ns"] > 2 * stall["wait_ns"]


def test_a_stall_of_one_and_a_half_thresholds_has_a_culprit(uvtrace, each_node):
    trace = uvtrace.record(each_node, SAMPLING / "short_stalls.js")
    named = [stall["function"] for stall in trace.rows(STALLS) if stall["duration_ns"] >= 75 * MS]
    assert {"compute", "sleep"} <= set(named) <= {"compute", "sleep", None}


def test_a_slow_start_up_has_a_culprit(uvtrace, each_node):
    Path("app.js").write_text(
        "function buildRoutes(end) {\n  while (Date.now() < end);\n}\n"
        "buildRoutes(Date.now() + 500);\n"
    )
    stalls = uvtrace.record(each_node, "app.js").json()["stalls"]
    start = next(stall for stall in stalls if stall["phase"] == "startup")
    assert (start["function"], start["line"]) == ("buildRoutes", 2)


def test_a_loop_that_hung_before_the_collector_started_is_named(uvtrace, node, spawn):
    Path("app.js").write_text(
        "setTimeout(function hang() {\n"
        "  require('fs').writeFileSync('hung', '');\n  for (;;);\n}, 20);"
    )
    spawn(node, "app.js", env={**os.environ, "LD_PRELOAD": str(uvtrace.shim)})
    wait_until(Path("hung").exists)
    collector = spawn(uvtrace, "collect", "-o", "trace.db", stdout=subprocess.PIPE)
    alerts = (json.loads(line) for line in collector.stdout)
    alert = next(alert for alert in alerts if alert["event"] == "stall_begin")
    assert (alert["function"], alert["line"]) == ("hang", 3)
    collector.send_signal(signal.SIGTERM)
    assert collector.wait(30) == 0


@pytest.mark.parametrize("feature, word", [("stacks", "left off"), ("v8", "feature v8")])
def test_without_stacks_the_cause_stays_and_a_note_says_why(uvtrace, node, feature, word):
    case = PROGRAMS / "culprits/atomics-wait.js"
    stall = worst_stall(uvtrace, node, case, flags=["--without", feature])
    assert (stall["phase"], stall["cause"], stall["function"]) == ("timers", "wait", None)
    assert word in stall["note"]


def test_the_unsampled_part_of_a_start_up_is_in_no_share(uvtrace, node):
    """Sampling begins at two fifths of the threshold, when `late` has long begun."""
    Path("app.js").write_text(
        "function late(end) {\n  while (Date.now() < end);\n}\n"
        "const start = Date.now();\nlate(start + 1100);\nconsole.log(Date.now() - start);\n"
    )
    trace = uvtrace.record(node, "app.js", flags=["--stall", "1s"])
    (start,) = trace.json()["stalls"]
    assert start["function"] == "late"
    assert start["share"] * start["duration_ns"] < int(trace.result.stdout) * MS


ZLIB_CALLS = {
    "zlib.gzipSync": "gzipSync",
    "deflateSync": "deflateSync",
    "(0, zlib.deflateRawSync)": "deflateRawSync",
    "zlib[method]": "zlib.*Sync",
}


def test_a_zlib_call_has_the_name_that_its_caller_gives_it(uvtrace, each_node):
    Path("app.js").write_text(
        "const zlib = require('zlib'), { deflateSync } = zlib, method = 'gzipSync';\n"
        "const data = require('crypto').randomBytes(8e6);\n"
        "const next = () => steps.length && setTimeout(() => {\n"
        "  steps.shift()();\n  setImmediate(() => setImmediate(next));\n}, 20);\n"
        "const steps = [\n"
        + "".join(f"function pack{i}() {{ {call}(data); }},\n" for i, call in enumerate(ZLIB_CALLS))
        + "];\nnext();\n"
    )
    trace = uvtrace.record(each_node, "app.js", flags=["--profile"])
    expected = {f"pack{i}": name for i, name in enumerate(ZLIB_CALLS.values())}.items()
    profiled = [entry for place in trace.json()["profile"] for entry in place["functions"]]
    for entries in (trace.stalls(), profiled):
        assert expected <= {(entry["function"], entry["native_call"]) for entry in entries}


BLOCKERS = {
    "fs.readFileSync(process.execPath)": "fs.promises.readFile",
    "fs.readdirSync('/usr/bin')": "fs.promises",
    "crypto.scryptSync('a', 'b', 64)": "crypto.scrypt",
    "zlib.gzipSync(text)": "zlib function without Sync",
    "child_process.execSync('sleep 0.3')": "child_process.execFile",
    "JSON.parse(text)": "parse it as a stream",
    "/^(a+)+$/.test('a'.repeat(24) + '!')": "regular expression",
    "require('./big.js'); delete require.cache[require.resolve('./big.js')]": "top level",
}


@pytest.mark.parametrize("call", BLOCKERS, ids=lambda call: call.split("(")[0])
def test_a_well_known_blocker_gets_its_remedy(uvtrace, node, call):
    Path("big.js").write_text("".join(f"exports.f{i} = () => {i};\n" for i in range(30_000)))
    Path("app.js").write_text(
        "const [fs, crypto, zlib, child_process] = "
        "['fs', 'crypto', 'zlib', 'child_process'].map(require);\n"
        "const text = JSON.stringify(Array.from({ length: 2e5 }, Math.random));\n"
        "setTimeout(function work() {\n"
        f"  for (const end = Date.now() + 300; Date.now() < end; ) {{ {call}; }}\n}}, 20);\n"
    )
    trace = edited(uvtrace.record(node, "app.js"), "UPDATE diagnoses SET cause = 'cpu'")
    assert BLOCKERS[call] in flowing(trace.text())


def test_a_late_import_is_called_so(uvtrace, node):
    Path("big.mjs").write_text("".join(f"export const f{i} = () => {i};\n" for i in range(300_000)))
    Path("app.mjs").write_text("setTimeout(function load() {\n  import('./big.mjs');\n}, 20);\n")
    trace = uvtrace.record(node, "app.mjs", flags=["--profile"])
    trace = edited(trace, "UPDATE diagnoses SET cause = 'cpu'")
    assert re.search(r"load +app.mjs:2 +in import\(\)", trace.text())
    stall = trace.stalls()[0]
    assert (stall["function"], stall["line"], stall["native_call"]) == ("load", 2, "import()")
    assert "Import this module at the top level" in flowing(trace.text())


STARVERS = {
    "nextTick": "process.nextTick(again, n - 1)",
    "microtask": "Promise.resolve(n - 1).then(again)",
}


@pytest.mark.parametrize("queue", STARVERS)
def test_starvation_is_said_with_the_function_that_queues(uvtrace, node, queue):
    script = f"""function again(n) {{
        for (const end = performance.now() + 0.1; performance.now() < end; );
        if (n > 1) {STARVERS[queue]};
    }}
    setTimeout(again, 20, 3000)"""
    text = flowing(uvtrace.record(node, "-e", script).text())
    words = (
        rf"The {queue} queue ran [\d,]+ jobs without returning to the loop: again keeps queueing"
    )
    assert re.search(words, text)


def test_a_phase_of_many_short_callbacks_is_said_in_words(uvtrace, node):
    script = """const channels = Array.from({ length: 1000 }, () => new MessageChannel());
    for (const { port2 } of channels)
        port2.on('message', () => {
            for (const end = performance.now() + 0.5; performance.now() < end; );
            port2.close();
        });
    setTimeout(() => channels.forEach(({ port1 }) => port1.postMessage(1)), 200)"""
    text = flowing(uvtrace.record(node, "-e", script).text())
    assert re.search(r"[\d,]{5} short callbacks ran, mostly in the poll phase", text)


CROWDS = {
    "timers": "for (let i = 0; i < 3000; i++) setTimeout(work, 1, i); spin(5)",
    "check": "for (let i = 0; i < 3000; i++) setImmediate(work, i)",
    "poll": """const { port1, port2 } = new MessageChannel();
        port2.on('message', (i) => (work(i), i === 2999 && port2.close()));
        for (let i = 0; i < 3000; i++) port1.postMessage(i)""",
}
SPIN = "const spin = (ms) => { for (ms += performance.now(); performance.now() < ms; ); };"


@pytest.mark.parametrize("phase", CROWDS)
def test_a_crowd_inside_one_libuv_callback_is_counted(uvtrace, each_node, phase):
    script = f"{SPIN} const work = () => spin(0.3); setTimeout(() => {{ {CROWDS[phase]} }}, 20)"
    text = flowing(uvtrace.record(each_node, "-e", script).text())
    assert re.search(rf"3,00\d short callbacks ran in the {phase} phase", text)


def test_one_long_callback_among_many_is_no_crowd(uvtrace, node):
    work = "const work = (i) => spin(i === 1500 ? 300 : 0);"
    script = f"{SPIN} {work} setTimeout(() => {{ {CROWDS['check']} }}, 20)"
    text = flowing(uvtrace.record(node, "-e", script).text())
    assert text.startswith("BLOCKED") and "short callbacks" not in text


def test_a_full_pool_is_blamed_on_the_jobs_that_ran_meanwhile(uvtrace, node):
    """The crypto job runs for longer, but while nothing waits."""
    os.mkfifo("pipe")
    script = """crypto.pbkdf2('a', 'b', 3e6, 64, 'sha512', () => {
        fs.open('pipe', 'r', () => {});
        fs.stat('.', () => {});
        setTimeout(() => fs.openSync('pipe', 'w'), 600);
    })"""
    environment = {**os.environ, "UV_THREADPOOL_SIZE": "1"}
    trace = uvtrace.record(node, "-e", script, env=environment, flags=["--stall", "300ms"])
    assert re.search(r"filled by fs open \(\S+ of its work meanwhile\)\.", flowing(trace.text()))


def test_a_stall_is_named_while_it_lasts(uvtrace, each_node, spawn):
    script = "setTimeout(function hang() {\n  for (;;);\n}, 20)"
    record = spawn(uvtrace, "record", "-o", "trace.db", "--", each_node, "-e", script)

    def named():
        report = uvtrace("report", "trace.db", "--json", status=None).stdout
        return [
            stall
            for stall in json.loads(report or "{}").get("stalls", [])
            if stall["ongoing"] and stall["function"] == "hang"
        ]

    try:
        assert wait_until(named)[0]["line"] == 2
    finally:
        record.terminate()
        record.wait(30)


def test_a_module_that_computes_as_it_loads_is_told_to_load_sooner(uvtrace, each_node):
    Path("tables.js").write_text("for (const end = Date.now() + 300; Date.now() < end; );")
    trace = uvtrace.record(each_node, "-e", "setTimeout(() => require('./tables.js'), 20)")
    text = flowing(edited(trace, "UPDATE diagnoses SET cause = 'cpu'").text())
    assert "tables.js:1" in text and "require() at the top level" in text
