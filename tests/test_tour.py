"""docs/event-loop.md: its listings are the files, and its outputs and claims are what happens."""

import csv
import re
import shlex

import pytest
from explanation import FIGURE, explain
from support import MS, PROGRAMS, ROOT, compile_c, run

TOUR = ROOT / "examples" / "tour"
PAGE = (ROOT / "docs" / "event-loop.md").read_text(encoding="utf-8")
BLOCKS = re.findall(
    r"(?:<!-- if it prints: (.*?) -->\n)?```console\n((?:\$ .*\n)+)([^`]*)```", PAGE
)
NODE_BLOCKS = [block for block in BLOCKS if " -- node " in block[1]]


def essence(text):
    """Without the tree's lines, the spacing, and the figures that differ from run to run."""
    text = re.sub(FIGURE, "TIME", text)
    text = re.sub(r"(?<=iteration )\d+|[\d,]+(?= jobs| more)|^ +\d+(?=  )", "N", text, flags=re.M)
    return " ".join(re.sub("[│├└─]", " ", text).split())


def first_missing(shown, real):
    """The first shown line that does not come, in order, in the real output."""
    real, at = essence(real), 0
    for line in map(essence, shown.splitlines()):
        at = real.find(line, at)
        if at < 0:
            return line
        at += len(line)
    return None


def test_listings_are_the_files():
    listings = dict(re.findall(r"tour/(\S+)\)\n\n```(?:js|c)\n(.*?)```", PAGE, flags=re.S))
    listings["module.mjs"] = listings["module.cjs"]
    files = {path.name: path.read_text() for path in TOUR.iterdir() if path.suffix != ".html"}
    assert listings == files
    assert len(BLOCKS) == PAGE.count("```console") == len(NODE_BLOCKS) + 2


@pytest.mark.parametrize(
    "block", NODE_BLOCKS, ids=["-".join(block[1].split()[3:]) for block in NODE_BLOCKS]
)
def test_shown_output(uvtrace, each_node, block):
    condition, command, shown = block
    _, _, _, *flags, _, _, name = command.split()
    if condition and run(each_node, TOUR / name).stdout.split() != condition.split():
        pytest.skip("the page shows this Node's order in another block")
    # The page shows one outcome of a race, and a busy machine can make any timer fall due early.
    for _ in range(60 if "race with" in shown else 3):
        tree = explain(uvtrace, each_node, TOUR / name, flags=flags)
        assert tree.lines == tree.result.stdout.splitlines()
        if not (missing := first_missing(shown, tree.text)):
            break
    assert not missing, tree.text


def test_the_shown_times_decide_the_race(uvtrace, each_node):
    for _ in range(6):
        tree = explain(uvtrace, each_node, TOUR / "race.js")
        race = tree.one("a race with B")
        due_ns, looked_ns = race.durations_ns[:2]
        assert ("won a race" in race.text) == (tree.result.stdout == "timeout\nimmediate\n")
        if "won a race" in race.text:
            assert looked_ns >= due_ns
        else:  # Where the kernel ticks each millisecond, libuv reads a clock that lags by one.
            assert looked_ns <= due_ns + MS


def test_queues_drain_inside_one_timers_phase(uvtrace, each_node):
    tree = explain(uvtrace, each_node, TOUR / "two-timers.js")
    phase = tree.printing("timer1").path[1]
    assert phase.text.startswith("timers")
    assert all(tree.printing(line).path[1] is phase for line in ["tick1", "promise1", "timer2"])
    assert tree.rows.index(phase) < tree.rows.index(tree.all("^poll")[0])


def test_closing_runs_no_immediate(uvtrace, each_node):
    tree = explain(uvtrace, each_node, TOUR / "pending-and-closing.js")
    rows = [tree.printing(line) for line in ["error", "close", "second immediate"]]
    assert [row.path[0].text.split()[1] for row in rows] == ["1", "1", "2"]
    assert [row.path[1].text.split()[0] for row in rows] == ["pending", "closing", "check"]


def test_late_timer_and_full_pool_are_measured(uvtrace, node):
    assert explain(uvtrace, node, TOUR / "starvation.js").one("late").durations_ns[0] >= 185 * MS
    tree = explain(uvtrace, node, TOUR / "pool.js")
    shortest_hash_ns = min(row.durations_ns[1] for row in tree.all("pbkdf2 from"))
    assert tree.one("fs stat waited").durations_ns[0] > shortest_hash_ns / 2


def test_c_example(uvtrace):
    (shown,) = [block[2] for block in BLOCKS if "./phases" in block[1]]
    tree = explain(uvtrace, compile_c(TOUR / "phases.c", "phases", "-O0"))
    assert not first_missing(shown, tree.text), tree.text


def test_browser_example(uvtrace, node):
    ((commands, shown),) = [block[1:] for block in BLOCKS if "page.json" in block[1]]
    logged = run(node, PROGRAMS / "browser/record.js", TOUR / "page.html", "page.json").stdout
    assert logged.split() == ["timer1", "promise1", "timer2", "promise2"]
    importing, query = [shlex.split(line)[2:] for line in commands.splitlines()]
    uvtrace(*importing)
    table = uvtrace(*query).stdout
    assert not first_missing(shown, table), table

    rows = list(csv.reader(uvtrace(*query, "--csv").stdout.splitlines()))[1:]
    turn_of = {ran: turn for turn, _, ran in rows}
    ran_with = {ran: [row[2] for row in rows if row[0] == turn] for ran, turn in turn_of.items()}
    assert ran_with["first (timer)"] == ["first (timer)", "microtask"]
    assert ran_with["second (timer)"] == ["second (timer)"]
    assert ran_with["draw (animation frame)"][1:4] == ["microtask", "Layout", "Paint"]
