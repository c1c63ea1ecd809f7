"""uvtrace view and top in a real terminal. Their screens are compared in unit/tui_screens.c."""

import itertools
import json
import os
import pty
import re
import shlex
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import unicodedata
from contextlib import closing
from pathlib import Path

import pytest
from collecting import PIPES, PUPPET, rows_so_far, tell
from support import PROGRAMS, Trace, run, wait_until

COLOURS = re.compile(r"\x1b\[(?:\d+;)*(?:[34][0-8]|9[0-7])[;m]")


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, socket, columns, rows):
        self.socket, self.runs = socket, itertools.count()
        shell = ["env", "PS1=$ ", "dash", "-i"]
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, *shell)
        self.wait_for("$")
        self.modes = self.terminal_modes()

    def tmux(self, *words):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words).stdout

    def state(self, template):
        return self.tmux("display-message", "-p", template).strip()

    def terminal_modes(self):
        screen = self.state("#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_flag}")
        return screen, run("stty", "-g", "-F", self.state("#{pane_tty}")).stdout

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait_for(self, *texts):
        def look():
            self.latest = self.screen()
            return all(text in self.latest for text in texts) and self.latest

        try:
            return wait_until(look)
        except AssertionError:
            pytest.fail(f"{texts} did not appear in\n{self.latest}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.press("-l", line)
        self.press("Enter")

    def start(self, *command):
        self.type("env " + shlex.join(str(word) for word in command))

    def viewer(self):
        shell = self.state("#{pane_pid}")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def mouse(self, button, column, row):
        self.press("-l", f"\x1b[<{button};{column + 1};{row + 1}M")

    def click(self, column, row):
        self.mouse(0, column, row)
        self.press("-l", f"\x1b[<0;{column + 1};{row + 1}m")

    def wait_until_restored(self):
        wait_until(lambda: self.terminal_modes() == self.modes, "the terminal's old modes")

    def status(self):
        self.wait_until_restored()
        mark = f"run{next(self.runs)}"
        self.type(f"echo {mark}=$?.")
        return int(wait_until(lambda: re.search(rf"{mark}=(\d+)\.", self.screen("-J")))[1])


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(Path(folder) / "tmux", 80, 24)
        yield terminal
        terminal.tmux("kill-server")


@pytest.fixture(scope="module")
def recorded(uvtrace, node, tmp_path_factory):
    path = tmp_path_factory.mktemp("viewer") / "stalls.db"
    return uvtrace.record(node, PROGRAMS / "viewer/stalls.js", output=path, flags=["--stall=200ms"])


@pytest.fixture
def trace(uvtrace, recorded):
    return Trace(uvtrace, shutil.copy(recorded, Path("my trace.db").resolve()))


@pytest.fixture
def view(uvtrace, terminal, trace):
    def start(*options, environment=()):
        terminal.start(*environment, uvtrace, "view", trace, *options)
        return terminal.wait_for("q quit")

    return start


def edit(trace, script):
    with closing(sqlite3.connect(trace)) as database:
        database.executescript(script)


def title(stall):
    return f"iteration {stall['iteration']:,} "


def sleeping_stall(trace):
    return next(stall for stall in trace.stalls() if stall["function"] == "sleepInKernel")


def columns_of(text):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def test_opens_on_the_worst_stall_and_walks_down_to_its_source(view, terminal, trace):
    view()
    terminal.wait_for(title(trace.stalls()[0]), "> 計算する  stalls.js:6", "while (Date.now()")
    assert COLOURS.search(terminal.screen("-e"))
    terminal.press("Enter")
    terminal.wait_for("WHAT RAN", "check callback", "timeout 0")
    terminal.press("f")
    terminal.wait_for("▏> 計算する", "// 忙しい")
    terminal.press("Up")
    terminal.wait_for("▏> turn")
    terminal.press("Escape")
    terminal.wait_for("WHAT RAN")
    terminal.press("Escape")
    terminal.wait_for("ITERATION")
    terminal.press("q")
    assert terminal.status() == 0


def test_lists_and_search(view, terminal, trace):
    view()
    terminal.type("/sleepinkernel")
    terminal.wait_for("match 1 of 1", title(sleeping_stall(trace)))
    terminal.type("/計算")
    terminal.wait_for("match 1 of 1 for '計算'", title(trace.stalls()[0]))
    for text in ["CULPRIT", "thread pool", "libuv 1.", "keeps the loop alive"]:
        terminal.press("Tab")
        terminal.wait_for(text)
    terminal.press("?")
    terminal.wait_for("sort by time or by duration")


@pytest.mark.parametrize("flag", ["--at", "--iteration"])
def test_opens_where_it_is_told_to(view, terminal, trace, flag):
    stall = sleeping_stall(trace)
    view("--loop", 1, flag, f"{stall['start_ns']}ns" if flag == "--at" else stall["iteration"])
    terminal.wait_for(title(stall), "> sleepInKernel")


def test_wide_characters_line_up(view, terminal):
    view()
    lines = terminal.wait_for("> 計算する", "忙しい", "q quit").splitlines()
    assert len(lines) == 24 and all(columns_of(line) <= 80 for line in lines)
    assert {columns_of(line[: line.rindex("│")]) for line in lines[15:22]} == {32}


def test_without_colour_the_selection_still_shows(view, terminal):
    view(environment=["NO_COLOR=1"])
    styled = terminal.screen("-e")
    assert not COLOURS.search(styled)
    assert re.search(r"\x1b\[(0;)?7m(\x1b\[\d+m)*> ", styled)


@pytest.mark.parametrize("term", ["tmux-256color", "vt100"])
def test_c_locale_draws_ascii(view, terminal, term):
    view(environment=["LC_ALL=C", f"TERM={term}"])
    assert terminal.wait_for(r"\u{8a08}", "C check").isascii()


def test_control_characters_stay_text(view, terminal, trace):
    controls = "char(27) || ']2;taken' || char(7, 155, 13)"
    edit(
        trace,
        f"""UPDATE frames SET function = {controls} || function;
            UPDATE source_lines SET text = {controls} || text;
            UPDATE processes SET script = {controls};
            UPDATE callbacks SET function = {controls};
            UPDATE diagnoses SET request = {controls};""",
    )
    view()
    for key, text in zip("1f24", ["ITERATION", "all samples", "CULPRIT", "PID"]):
        terminal.press(key)
        terminal.wait_for(text, r"\x1b]2;taken\x07\u{9b}\x0d")
    assert terminal.state("#{pane_title}") != "taken"


def test_a_resize_keeps_the_selection(view, terminal, trace):
    view(environment=["COLUMNS=80", "LINES=24"])
    terminal.type(":150")
    terminal.wait_for("iteration 150 ")
    terminal.tmux("resize-window", "-x", 20, "-y", 5)
    terminal.wait_for("too")
    terminal.tmux("resize-window", "-x", 140, "-y", 40)
    lines = terminal.wait_for("CULPRIT", "iteration 150 ", "q quit").splitlines()
    assert len(lines) == 40 and len(lines[-1]) == 139


def test_mouse(view, terminal, trace):
    lines = view(environment=["TERM=xterm-256color"]).splitlines()
    assert terminal.state("#{mouse_any_flag}") == "1"
    terminal.click(lines[4].index("!") + 1, 3)
    terminal.wait_for(title(sleeping_stall(trace)))
    terminal.type(":50")
    terminal.wait_for("iteration 50 ")
    terminal.mouse(65, 10, 9)
    terminal.wait_for("iteration 53 ")
    terminal.click(lines[0].index("Culprits"), 0)
    terminal.wait_for("TOTAL")
    terminal.mouse(0, lines[-1].index("quit"), 23)
    assert terminal.status() == 0


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "SEGV", "ABRT"])
def test_a_fatal_signal_leaves_the_terminal_as_it_was(view, terminal, name):
    terminal.type("ulimit -c 0")
    view()
    assert terminal.terminal_modes() != terminal.modes
    number = signal.Signals[f"SIG{name}"]
    if name == "INT":
        terminal.press("C-c")
    else:
        os.kill(terminal.viewer(), number)
    assert terminal.status() == 128 + number


def test_suspends_and_resumes(view, terminal, trace):
    view()
    modes = terminal.terminal_modes()
    terminal.press("C-z")
    terminal.wait_until_restored()
    terminal.type("fg")
    terminal.wait_for(title(trace.stalls()[0]))
    wait_until(lambda: terminal.terminal_modes() == modes, "the viewer's modes")
    terminal.press("q")
    assert terminal.status() == 0


def test_ends_with_its_terminal_under_nohup(uvtrace, trace, spawn):
    ours, theirs = pty.openpty()
    command = ["env", "--ignore-signal=HUP", "TERM=xterm", uvtrace, "view", trace]
    viewer = spawn(*command, stdin=theirs, stdout=theirs)
    os.close(theirs)
    assert os.read(ours, 1)
    os.close(ours)
    assert viewer.wait(60) == 0


@pytest.mark.parametrize("verb", ["view", "top"])
def test_without_a_terminal_it_points_to_report(uvtrace, trace, verb):
    result = uvtrace(verb, "my trace.db", status=2, stdin=subprocess.DEVNULL)
    assert result.stdout == "" and "uvtrace report 'my trace.db'" in result.stderr


@pytest.mark.parametrize("term", ["dumb", "no-such-terminal"])
def test_a_terminal_that_cannot_draw(uvtrace, terminal, trace, term):
    terminal.start(f"TERM={term}", uvtrace, "view", trace)
    terminal.wait_for(f"(TERM={term})", "uvtrace report")
    assert terminal.status() == 2


@pytest.mark.parametrize(
    "options, message",
    [
        (["--loop", "9"], "has no loop 9"),
        (["--iteration", "99999"], "there is no iteration 99,999"),
        (["--at", "2h"], "past this loop's end"),
        (["--at", "1s", "--iteration", "1"], "not both"),
    ],
)
def test_a_place_that_is_not_there(uvtrace, trace, options, message):
    assert message in uvtrace("view", trace, *options, status=2).stderr


def test_empty_and_damaged_traces(uvtrace, trace):
    edit(trace, "DELETE FROM loops")
    assert "holds no event loop" in uvtrace("view", trace, status=2).stderr
    Path("empty.db").touch()
    Path("half.db").write_bytes(trace.path.read_bytes()[:20000])
    for name, cause in [("empty.db", "empty"), ("half.db", "damaged"), ("none.db", "No such")]:
        message = uvtrace("view", name, status=2).stderr
        assert name in message and re.search(cause, message.replace(name, ""), re.I)


def test_damaged_detail_leaves_the_summaries(view, terminal, trace):
    edit(trace, "UPDATE chunks SET words = x'00'")
    view()
    terminal.wait_for("The detail here is damaged.", "> 計算する")


def test_an_imported_browser_trace(uvtrace, terminal):
    event = {"cat": "", "ph": "X", "pid": 7, "tid": 1, "args": {}}
    spans = [("RunTask", 0, 90_000), ("Layout", 60_000, 25_000), ("RunTask", 100_000, 500)]
    events = [{**event, "name": name, "ts": 1e6 + ts, "dur": dur} for name, ts, dur in spans]
    Path("page.json").write_text(json.dumps(events))
    uvtrace("import", "page.json", "-o", "page.db")
    terminal.start(uvtrace, "view", "page.db")
    terminal.wait_for("T task", "L layout", "90 ms stall")


def test_top_shows_where_a_loop_is_stuck_right_now(uvtrace, node, terminal, spawn):
    spawn(uvtrace, "collect", "-o", "live.db", stdout=subprocess.DEVNULL)
    wait_until(lambda: rows_so_far(Trace(uvtrace, "live.db"), "SELECT * FROM trace"))
    terminal.start(uvtrace, "top", "live.db")
    terminal.wait_for("No traced loop is running", "live")
    puppets = [spawn("env", f"LD_PRELOAD={uvtrace.shim}", node, PUPPET, **PIPES) for _ in range(2)]
    terminal.wait_for("OK  2 loops")
    tell(puppets[1], "hang")
    terminal.wait_for(
        "BLOCKED  1 of 2", f"{puppets[1].pid}  node", "STUCK", "> compute", "puppet.js:8"
    )
    terminal.press("Enter")
    terminal.wait_for("ITERATION", "not over", "check > microtask", "> compute")
    terminal.press("Escape")
    terminal.wait_for("uvtrace top")
    puppets[1].kill()
    terminal.wait_for("died stuck", "OK  1 loop")


def test_view_follows_a_trace_that_is_being_recorded(uvtrace, node, terminal, spawn):
    command = [uvtrace, "record", "--stall=1s", "-o", "live.db", "--", node, PUPPET]
    recording = spawn(*command, **PIPES)
    tell(recording, "ping")
    wait_until(Path("live.db").exists)
    terminal.start(uvtrace, "view", "live.db")
    terminal.wait_for("● live", "no stall")
    tell(recording, "block 1100")
    terminal.wait_for("1 stall")
    recording.stdin.close()
    assert recording.wait(60) == 0
    wait_until(lambda: "● live" not in terminal.screen())
    terminal.press("w")
    terminal.wait_for("stall  timers")
