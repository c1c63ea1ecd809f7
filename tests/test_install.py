"""Installing: the layout, the packages, the man page, completions, and the shim as a lone file."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, run

TICK = "setTimeout(() => {}, 1)"


@pytest.fixture(scope="module")
def prefix(uvtrace, tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", uvtrace.build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def verbs_and_flags(uvtrace):
    verbs = re.findall(r"^  (?!uvtrace)(\w+) ", uvtrace("--help").stdout, re.M)
    assert {"record", "report", "doctor"} <= set(verbs)
    return {
        verb: re.findall(r"^  (?:-\w, )?(--[\w-]+)", uvtrace(verb, "--help").stdout, re.M)
        for verb in verbs
    }


def test_an_installation_finds_its_shim_wherever_it_is(prefix, node):
    os.symlink(prefix / "bin/uvtrace", "link")
    script = f"{TICK}; console.log(fs.readFileSync('/proc/self/maps', 'utf8'))"
    assert f"{prefix}/lib" in run("./link", "record", "--", node, "-e", script).stdout
    assert run("./link", "report").stdout.startswith(("OK", "BLOCKED"))


def test_the_man_page_has_every_verb_and_flag(uvtrace, prefix):
    page = run("man", "--warnings", "-l", prefix / "share/man/man1/uvtrace.1")
    assert page.stderr == ""
    sections = re.split(r"^   uvtrace (\w+)", page.stdout, flags=re.M)
    text_of = dict(zip(sections[1::2], sections[2::2]))
    expected = verbs_and_flags(uvtrace)
    assert list(text_of) == list(expected)
    for verb, flags in expected.items():
        assert [flag for flag in flags if flag not in text_of[verb]] == []


def complete_in_bash(prefix, line):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _uvtrace; printf '%s\\n' "${COMPREPLY[@]}" """
    completions = prefix / "share/bash-completion/completions/uvtrace"
    return run("bash", "-c", script, "bash", completions, *line.split(" ")).stdout.split()


def complete_in_fish(prefix, line):
    completions = prefix / "share/fish/vendor_completions.d/uvtrace.fish"
    script = "source $argv[1]; complete -C $argv[2]"
    output = run("fish", "--no-config", "-c", script, completions, line).stdout
    return [offer.split("\t")[0] for offer in output.splitlines()]


def complete_in_zsh(prefix, line):
    """Zsh completes only in its line editor, so this types into one and inserts every offer."""
    Path("setup.zsh").write_text(
        f"""fpath=({next(prefix.glob("share/zsh/*"))} $fpath); autoload compinit; compinit -u -D
            zstyle ':completion:*' verbose no
            insert_all() {{ _main_complete; compstate[insert]=all }}
            finish() {{ zle every; print -r -- $BUFFER >completed; exit }}
            zle -C every complete-word insert_all; zle -N finish; bindkey '^I' finish
            print SET''UP"""
    )
    script = """zmodload zsh/zpty; zpty shell zsh -fi; zpty -w shell source setup.zsh
                zpty -r shell seen '*SETUP*'; zpty -wn shell "$1"$'\\t'; zpty -r shell >/dev/null"""
    run("zsh", "-fc", script + "; true", "zsh", line, env={**os.environ, "TERM": "xterm"})
    return [word.rstrip("=,") for word in Path("completed").read_text().split()[line.count(" ") :]]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh, complete_in_fish])
def test_completions(uvtrace, prefix, complete):
    expected = verbs_and_flags(uvtrace)
    assert set(complete(prefix, "uvtrace re")) == {v for v in expected if v.startswith("re")}
    for verb in ("record", "report"):
        assert set(complete(prefix, f"uvtrace {verb} --")) == {"--help", *expected[verb]}
    assert set(complete(prefix, "uvtrace record --without s")) == {"stacks", "source"}
    assert "readelf" in complete(prefix, "uvtrace record --stall 5ms -- readel")


def test_the_shim_needs_only_glibc_2_34(uvtrace):
    assert re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", uvtrace.shim).stdout) == [
        "libc.so.6"
    ]
    versions = re.findall(r"Name: (\S+)", run("readelf", "-V", uvtrace.shim).stdout)
    assert max(tuple(map(int, v.removeprefix("GLIBC_").split("."))) for v in versions) <= (2, 34)


def exports_of(library):
    listing = run("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout
    return {name.split("@")[0] for name in listing.split()}


def test_the_shim_exports_only_what_it_interposes(uvtrace):
    libc = run("cc", "-print-file-name=libc.so.6").stdout.strip()
    exports = exports_of(uvtrace.shim)
    assert "epoll_create1" in exports
    assert exports - exports_of(libc) == {"__asan_default_options"}


def test_the_shim_builds_against_musl(monkeypatch):
    monkeypatch.setenv("REALGCC", "gcc")
    options = ["-DUVTRACE_SHIM_ONLY=ON", "-DUVTRACE_STRICT=ON", "-DCMAKE_C_COMPILER=musl-gcc"]
    run("cmake", "-S", ROOT, "-B", "musl", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Debug", *options)
    run("cmake", "--build", "musl", timeout=600)
    Path("program.c").write_text(
        "#include <sys/epoll.h>\nint main(void) { return epoll_create1(0) < 0 ? 1 : 7; }"
    )
    run("musl-gcc", "program.c", "-o", "program")
    shim = Path("musl/libuvtrace.so").resolve()
    assert run("./program", env={**os.environ, "LD_PRELOAD": str(shim)}, status=7).stderr == ""


@pytest.mark.parametrize("system, processor", [("Linux", "aarch64"), ("FreeBSD", "amd64")])
def test_other_platforms_are_refused_plainly(system, processor):
    target = [f"-DCMAKE_SYSTEM_NAME={system}", f"-DCMAKE_SYSTEM_PROCESSOR={processor}"]
    message = " ".join(run("cmake", "-S", ROOT, "-B", "other", *target, status=1).stderr.split())
    assert f"runs only on Linux x86-64, and this is {system} {processor}." in message


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs dpkg-dev")
def test_the_packages_work_and_name_their_dependencies(uvtrace, node):
    run("cpack", "--config", uvtrace.build / "CPackConfig.cmake", "-B", "made", timeout=600)
    (deb,), (tarball,) = Path("made").glob("*.deb"), Path("made").glob("*.tar.gz")
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    assert all(name in depends for name in ("libc6", "libuv1", "libsqlite3-0", "libdw1"))
    run("dpkg-deb", "--extract", deb, "deb")
    run("tar", "xf", tarball)
    for program in ("deb/usr/bin/uvtrace", *Path().glob("uvtrace-*/bin/uvtrace")):
        run(program, "record", "--", node, "-e", TICK)
        assert run(program, "report").stdout.startswith(("OK", "BLOCKED"))
