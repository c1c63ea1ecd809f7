import json
from pathlib import Path

import pytest
from reading import edited, flowing

pytest_plugins = ["reading"]

# Leaves the program's own stalls, at fixed lengths, in a run of 10 s.
STEADY = """
DELETE FROM stalls WHERE id NOT IN (
    SELECT id FROM stall_details WHERE function IN ('hashPassword', 'buildIndex'));
UPDATE stalls SET duration_ns = 200000000; UPDATE trace SET end_ns = 10000000000;
"""
OF_INDEX = "id IN (SELECT id FROM stall_details WHERE function = 'buildIndex')"
TRIPLE = """
INSERT INTO diagnoses (stall, culprit, samples)
    SELECT stall + n, culprit, 1 FROM diagnoses, (SELECT 1000 AS n UNION SELECT 2000);
CREATE TEMP TABLE copy AS SELECT * FROM stalls;
UPDATE copy SET id = id + 1000; INSERT INTO stalls SELECT * FROM copy;
UPDATE copy SET id = id + 1000; INSERT INTO stalls SELECT * FROM copy;
"""
LONGER = "UPDATE trace SET end_ns = end_ns * 3;"
MOVED = "UPDATE frames SET line = line + 500, file = '/srv/v2' || file;"


def compare(uvtrace, before, after):
    diff = json.loads(uvtrace("diff", before, after, "--json").stdout)
    assert uvtrace("diff", before, after).stdout.startswith(diff["verdict"] + "  ")
    return diff["verdict"], {entry["function"]: entry["change"] for entry in diff["culprits"]}


@pytest.mark.parametrize(
    "change, verdict, index",
    [
        ("", "SAME", "same"),
        (MOVED, "SAME", "same"),
        (TRIPLE + LONGER, "SAME", "same"),
        ("UPDATE stalls SET phase = 'check', duration_ns = 210000000", "SAME", "same"),
        (f"UPDATE stalls SET duration_ns = 400000000 WHERE {OF_INDEX};" + MOVED, "WORSE", "worse"),
        (f"UPDATE stalls SET duration_ns = 90000000 WHERE {OF_INDEX}", "BETTER", "better"),
        (f"DELETE FROM stalls WHERE {OF_INDEX}", "BETTER", "gone"),
        (LONGER, "BETTER", "better"),
    ],
    ids="alike moved longer other-phase slower faster fixed rarer".split(),
)
def test_a_change_to_one_culprit(uvtrace, shop, change, verdict, index):
    before, after = edited(shop, STEADY, "a.db"), edited(shop, STEADY + change, "b.db")
    expected = {"hashPassword": "same", "buildIndex": index}
    assert compare(uvtrace, before, after) == (verdict, expected)


def test_more_stalls_in_the_same_time_are_worse(uvtrace, shop):
    before, after = edited(shop, STEADY, "a.db"), edited(shop, STEADY + TRIPLE, "b.db")
    assert compare(uvtrace, before, after)[1] == {"hashPassword": "worse", "buildIndex": "worse"}


def test_nameless_functions_are_matched_though_they_moved(uvtrace, shop):
    nameless = (
        STEADY + "UPDATE frames SET function = '(anonymous)'; UPDATE stalls SET queue = 'none';"
    )
    before, after = edited(shop, nameless, "a.db"), edited(shop, nameless + MOVED, "b.db")
    culprits = json.loads(uvtrace("diff", before, after, "--json").stdout)["culprits"]
    assert [entry["after"]["line"] - entry["before"]["line"] for entry in culprits] == [500, 500]


def test_namesakes_in_other_files_are_not_matched(uvtrace, shop):
    other = "UPDATE frames SET file = '/srv/other.js' WHERE function = 'buildIndex'"
    diff = uvtrace("diff", edited(shop, STEADY, "a.db"), edited(shop, STEADY + other), "--json")
    changes = [entry["change"] for entry in json.loads(diff.stdout)["culprits"]]
    assert changes == ["new", "gone", "same"]


def test_only_stalls_over_the_higher_threshold_count(uvtrace, shop):
    higher = "DELETE FROM stalls; UPDATE trace SET stall_threshold_ns = 500000000"
    before, after = edited(shop, STEADY, "a.db"), edited(shop, higher, "b.db")
    assert compare(uvtrace, before, after) == ("SAME", {})
    assert "only stalls over 500 ms count" in flowing(uvtrace("diff", before, after).stdout)


def test_a_real_fix(uvtrace, node):
    def record(name, padding, function):
        loop = "for (const end = Date.now() + 300; Date.now() < end; );"
        Path(f"{name}.js").write_text(
            f"{padding}function kept() {{ {loop} }}\nfunction {function}() {{ {loop} }}\n"
            f"setTimeout(() => {{ kept(); setImmediate(() => setTimeout({function}, 30)) }}, 30);"
        )
        return uvtrace.record(node, f"{name}.js", output=f"{name}.db")

    before, after = record("before", "", "parse"), record("after", "\n" * 7, "render")
    _, changes = compare(uvtrace, before, after)
    assert (changes["parse"], changes["render"]) == ("gone", "new")
    assert changes["kept"] not in ("new", "gone")
    text = uvtrace("diff", before, after).stdout
    assert "kept  after.js:8" in text and "iteration busy p99" in text and "\ntimers " in text


def test_a_trace_of_nothing_cannot_be_compared(uvtrace, shop):
    result = uvtrace("diff", shop, edited(shop, "DELETE FROM loops"), status=2)
    assert "no event loop was traced" in result.stderr and not result.stdout


def test_a_long_path_breaks_after_a_folder(uvtrace, shop, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    file = "/app/node_modules/@scope/package/src/Engines/Manager.js"
    trace = edited(shop, STEADY + f"UPDATE frames SET file = '{file}', line = 105")
    lines = [line.strip() for line in uvtrace("diff", trace, trace).stdout.splitlines()]
    assert lines[lines.index("@scope/package/src/Engines/") + 1] == "Manager.js:105"
