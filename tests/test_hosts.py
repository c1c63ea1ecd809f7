"""Real hosts behave the same traced and untraced, and their loops are in the trace."""

import json
from pathlib import Path

import pytest
from comparing import SUBJECT, blocked_in, record_alike
from support import PROGRAMS, compile_c, run

HOSTS = PROGRAMS / "hosts"
JEMALLOC = "libjemalloc.so.2"


@pytest.fixture(params=["hooked", "inferred"])
def phases(request, monkeypatch):
    """Forces, in its second round, the mode that a libuv built with LTO gets."""
    if request.param == "inferred":
        monkeypatch.setenv("UVTRACE_INFER_PHASES", "1")


def build_plugin(name, *flags):
    return compile_c(HOSTS / "plugin.c", name, "-shared", "-fPIC", *flags)


@pytest.fixture
def loader():
    return compile_c(HOSTS / "loader.c", "loader")


def preloading(libraries):
    """A command's prefix. `$LD_PRELOAD` among the libraries is the shim, if it is traced."""
    return ["sh", "-c", f'LD_PRELOAD="{libraries}" exec "$@"', "-"]


@pytest.mark.parametrize("other", ["", JEMALLOC], ids=["alone", "jemalloc"])
def test_node(uvtrace, each_node, other):
    command = [*preloading(f"$LD_PRELOAD {other}"), each_node, HOSTS / "relay.js"]
    trace = record_alike(uvtrace, *command, status=7)
    assert "TypeError" in trace.result.stderr and "ld.so" not in trace.result.stderr
    loops = trace.json()["loops"]
    assert (len(loops), len({loop["pid"] for loop in loops})) == (3, 2)
    assert "computeFor" in [stall["function"] for stall in trace.stalls()]


@pytest.mark.parametrize("order", [f"$LD_PRELOAD {JEMALLOC}", f"{JEMALLOC} $LD_PRELOAD"])
def test_jemalloc_before_and_after_the_shim(uvtrace, order):
    trace = record_alike(uvtrace, *preloading(order), compile_c(SUBJECT, "subject"), 300, status=7)
    assert "ld.so" not in trace.result.stderr
    assert len(trace.json()["loops"]) == 2 and "timers" in blocked_in(trace)


@pytest.mark.parametrize(
    "command",
    [
        ["nvim", "--clean", "--headless", "-c", f"luafile {HOSTS}/luv.lua"],
        ["lua5.1", HOSTS / "luv.lua"],
        ["/usr/bin/python3", HOSTS / "echo_uvloop.py"],
    ],
    ids=["neovim", "luv", "uvloop"],
)
def test_other_runtimes(uvtrace, command, phases, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    trace = record_alike(uvtrace, *command, status=7)
    assert "child: 3" in trace.result.stdout
    (loop,) = trace.json()["loops"]
    assert loop["phases"]["poll"]["callbacks"] >= 2
    assert "timers" in blocked_in(trace)


def test_a_c_program(uvtrace, phases):
    trace = record_alike(uvtrace, compile_c(SUBJECT, "subject"), 300, status=7)
    assert len(trace.json()["loops"]) == 2 and "timers" in blocked_in(trace)


def test_libuv_is_loaded_and_unloaded(uvtrace, loader):
    trace = record_alike(uvtrace, loader, 3, build_plugin("plugin.so"), status=0)
    assert trace.result.stdout.count("unloaded: 1") == 3
    assert sum(loop["phases"]["timers"]["callbacks"] for loop in trace.json()["loops"]) == 3
    assert "timers" in blocked_in(trace)


def test_libuv_is_loaded_more_often_than_it_can_be_hooked(uvtrace, loader):
    trace = record_alike(uvtrace, loader, 70, build_plugin("plugin.so"), status=0)
    assert sum(loop["phases"]["timers"]["callbacks"] for loop in trace.json()["loops"]) == 64
    assert "loaded libuv more than 64 times" in trace.text()


def test_two_copies_of_libuv(uvtrace, loader):
    shared = run("cc", "-print-file-name=libuv.so.1").stdout.strip()
    Path("libvu.so.1").write_bytes(Path(shared).read_bytes().replace(b"libuv.so", b"libvu.so"))
    plugins = [
        build_plugin("first.so"),
        build_plugin("second.so", "libvu.so.1", "-Wl,-rpath,$ORIGIN"),
    ]
    assert "libuv.so" not in run("ldd", plugins[1]).stdout
    trace = record_alike(uvtrace, loader, 1, *plugins, status=0)
    assert blocked_in(trace).count("timers") == 2


def test_a_loop_runs_while_another_thread_holds_the_loader(uvtrace, loader, monkeypatch):
    monkeypatch.setenv("LOOP_WHILE_LOADING", "1")
    trace = record_alike(uvtrace, loader, 1, build_plugin("plugin.so"), status=0, timeout=30)
    assert len({loop["tid"] for loop in trace.json()["loops"]}) == 2


@pytest.mark.parametrize(
    "shape",
    [
        "exit-in-callback",
        "cancel-then-return",
        "cancel-then-exit",
        "cancel-then-signal",
        "fork-while-listing",
    ],
)
def test_threads_that_are_cancelled_or_fork(uvtrace, shape):
    trace = record_alike(uvtrace, compile_c(HOSTS / "threads.c", "threads"), shape, status=0)
    assert len(trace.json()["loops"]) == 2


def test_a_daemon_that_forks_and_closes_every_descriptor(uvtrace):
    trace = record_alike(uvtrace, compile_c(HOSTS / "daemon.c", "daemon"), status=0)
    assert " 63 next: " in trace.result.stdout
    parent, child = trace.json()["loops"]
    assert parent["pid"] != child["pid"]
    assert [s["function"] for s in trace.stalls() if s["loop"] == child["id"]][0] == "compute"


@pytest.mark.timeout(600)
def test_a_thousand_workers_leave_nothing_behind(uvtrace, node):
    trace = uvtrace.record(node, HOSTS / "workers.js", 1000, timeout=550)
    said = json.loads(trace.result.stdout)
    assert said["exits"] == {"0": 250, "1": 500, "3": 250}
    assert said["rings"] == 1 and said["timers"] <= 1
    assert len(trace.json()["loops"]) == 1001


@pytest.mark.parametrize("sanitizer", ["address", "thread", "undefined", "leak"])
def test_a_sanitizer_build(uvtrace, sanitizer):
    program = compile_c(SUBJECT, "subject", f"-fsanitize={sanitizer}")
    # Sanitizers older than the kernel may not know how far it scatters mappings.
    trace = record_alike(uvtrace, "setarch", "-R", program, 300, status=7)
    assert "Sanitizer" not in trace.result.stderr
    assert len(trace.json()["loops"]) == 2 and "timers" in blocked_in(trace)


def test_a_librarys_own_sanitizer_options_still_hold(uvtrace):
    Path("options.c").write_text(
        'const char *__asan_default_options(void) { return "verbosity=1"; }'
    )
    library = compile_c("options.c", "options.so", "-shared", "-fPIC")
    program = compile_c(SUBJECT, "subject", "-fsanitize=address")
    trace = uvtrace.record(
        "setarch", "-R", *preloading(f"$LD_PRELOAD {library}"), program, status=7
    )
    assert "AddressSanitizer Init done" in trace.result.stderr
