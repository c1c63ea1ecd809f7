"""Culprits in C and C++: names, lines, inlining, separate debug files, and addons."""

import os
import shutil
from pathlib import Path

import pytest
from support import PROGRAMS, compile_c, run

BLOCKER = PROGRAMS / "native" / "blocker.c"
ADDON = PROGRAMS / "native" / "addon.cc"
USES_ADDON = PROGRAMS / "native" / "uses_addon.js"
ARGUMENTS = {"computes": [], "sleeps": ["sleep"]}


def marked(path, mark):
    """The file and number of the line that ends with a mark."""
    lines = path.read_text().splitlines()
    return str(path), next(n for n, line in enumerate(lines, 1) if line.endswith(f"// <- {mark}"))


def place(frame):
    return frame["function"], frame["file"], frame["line"]


def assert_in_order(stall, *functions):
    assert [f["function"] for f in stall["stack"] if f["function"] in functions] == list(functions)


@pytest.mark.parametrize("mode", ARGUMENTS)
@pytest.mark.parametrize("flags", ["-O0", "-O2 -no-pie -gdwarf-4 -gz", "-O2 -gsplit-dwarf"])
def test_a_c_program_has_lines_and_inlined_frames(uvtrace, flags, mode):
    program = compile_c(BLOCKER, "blocker", *flags.split())
    trace = uvtrace.record(program, *ARGUMENTS[mode])
    stall = trace.stalls()[0]
    assert place(stall) == ("rebuild_index", *marked(BLOCKER, mode))
    assert ("refresh", *marked(BLOCKER, "inlines")) in map(place, stall["stack"])
    assert_in_order(stall, "rebuild_index", "refresh", "on_timer", "uv_run")
    assert not [frame for frame in stall["stack"] if "libuvtrace" in (frame["file"] or "")]
    assert f"// <- {mode}" in trace.text()


def split_debug_file(program, debug_file):
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)


@pytest.mark.parametrize("build_id, folder", [("sha1", ".debug"), ("none", ".")])
def test_a_linked_debug_file_is_used_only_if_it_matches(uvtrace, build_id, folder):
    debug_file = Path(folder) / "blocker.debug"
    debug_file.parent.mkdir(exist_ok=True)
    program = compile_c(BLOCKER, "blocker", f"-Wl,--build-id={build_id}")
    split_debug_file(program, debug_file)
    stall = uvtrace.record(program, "sleep").stalls()[0]
    assert place(stall) == ("rebuild_index", *marked(BLOCKER, "sleeps"))

    other = compile_c(BLOCKER, "other", "-Drebuild_index=stale", f"-Wl,--build-id={build_id}")
    run("objcopy", "--only-keep-debug", other, debug_file)
    stall = uvtrace.record(program, "sleep").stalls()[0]
    assert stall["line"] is None
    assert_in_order(stall, "uv_run")
    assert "stale" not in [frame["function"] for frame in stall["stack"]]


def test_a_debug_file_is_found_by_build_id_in_the_programs_own_root(uvtrace):
    if run("unshare", "--mount", "test", "-d", "/usr/lib/debug", status=None).returncode:
        pytest.skip("needs a mount namespace, and /usr/lib/debug to mount over")
    program = compile_c(BLOCKER, "blocker", "-Wl,--build-id=0xfe0123456789abcd")
    os.makedirs("private/debug/.build-id/fe")
    run("objcopy", "--only-keep-debug", program, "private/debug/.build-id/fe/0123456789abcd.debug")
    run("objcopy", "--strip-all", program, "private/blocker")
    os.mkdir("inside")
    script = """mount --bind private inside && mount --bind private/debug /usr/lib/debug &&
                exec inside/blocker sleep"""
    stall = uvtrace.record("unshare", "--mount", "sh", "-c", script).stalls()[0]
    assert place(stall) == ("rebuild_index", *marked(BLOCKER, "sleeps"))


def test_a_program_that_was_deleted_keeps_its_names(uvtrace):
    compile_c(BLOCKER, "blocker")
    script = "exec 9<blocker && rm blocker && exec /proc/self/fd/9 sleep"
    stall = uvtrace.record("sh", "-c", script).stalls()[0]
    assert place(stall) == ("rebuild_index", *marked(BLOCKER, "sleeps"))


@pytest.fixture(scope="module")
def addon(node, tmp_path_factory):
    built = tmp_path_factory.mktemp("addon") / "images.node"
    headers = node.path.resolve().parent.parent / "include" / "node"
    run("g++", "-g", "-O2", "-shared", "-fPIC", f"-I{headers}", ADDON, "-o", built)
    return built


@pytest.mark.parametrize("mode", ARGUMENTS)
def test_an_addons_frames_stand_above_javascripts(uvtrace, each_node, addon, mode):
    stall = uvtrace.record(each_node, USES_ADDON, addon, *ARGUMENTS[mode]).stalls()[0]
    assert place(stall) == ("images::Palette::quantize", *marked(ADDON, mode))
    assert_in_order(stall, "images::Palette::quantize", "images::convert", "makeThumbnail")


def test_a_dependencys_addon_is_shown_with_its_caller(uvtrace, node, addon):
    os.mkdir("node_modules")
    installed = Path(shutil.copy(addon, "node_modules")).resolve()
    trace = uvtrace.record(node, USES_ADDON, installed, "sleep")
    (row,) = trace.rows("SELECT * FROM stall_details WHERE function LIKE 'images::%'")
    assert (row["caller_file"], row["caller_line"]) == marked(USES_ADDON, "calls")
