"""Culprits in compiled and bundled code, with the real output of tsc and esbuild."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import NODE_MODULES, PROGRAMS, run

TSC = [
    NODE_MODULES / "typescript/bin/tsc",
    "--noCheck",
    "--target",
    "es2022",
    "--module",
    "commonjs",
]
ESBUILD = [NODE_MODULES / ".bin/esbuild", "--bundle", "--platform=node", "--charset=utf8"]
LINES = (PROGRAMS / "source_maps" / "orders.ts").read_text().splitlines()


@pytest.fixture
def source():
    """The program as people save it: with a BOM and CRLF, in a folder with an awkward name."""
    folder = Path("мой src #1 100%").resolve()
    folder.mkdir()
    for file in (PROGRAMS / "source_maps").glob("*.ts"):
        text = file.read_text().replace("\n", "\r\n")
        (folder / file.name).write_bytes(text.encode("utf-8-sig"))
    return folder


def assert_original(trace, source):
    def place(function, mark):
        line = next(n for n, text in enumerate(LINES, 1) if text.endswith(f"// <- {mark}"))
        return function, str(source / "orders.ts"), line

    stall = trace.stalls()[0]
    stack = [(frame["function"], frame["file"], frame["line"]) for frame in stall["stack"]]
    assert (stall["function"], stall["file"], stall["line"]) == place("parseOrder", "blocks")
    assert place("größePrüfen", "checks") in stack
    assert {place(name, "imports") for name in ("importAll", "OrderService.importAll")} & {*stack}
    stored = trace.rows("SELECT text FROM source_lines WHERE line = ?", stall["line"])
    assert {"text": LINES[stall["line"] - 1]} in stored


@pytest.mark.parametrize("flags", ["--sourceMap --emitBOM --newLine crlf", "--inlineSourceMap"])
def test_tsc(uvtrace, node, source, flags):
    run(*TSC, *flags.split(), "--outDir", "out put", source / "main.ts")
    assert_original(uvtrace.record(node, "out put/main.js"), source)


@pytest.mark.parametrize(
    "output, flags",
    [("app.js", "--minify --sourcemap"), ("app.mjs", "--minify --sourcemap=inline --format=esm")],
)
def test_a_minified_bundle_without_its_sources(uvtrace, each_node, source, output, flags):
    run(*ESBUILD, *flags.split(), f"--outfile=ü b/{output}", source / "main.ts")
    assert "parseOrder" not in Path("ü b", output).read_text().splitlines()[0]
    shutil.rmtree(source)
    assert_original(uvtrace.record(each_node, f"ü b/{output}"), source)


def test_an_index_map_after_a_line_separator(uvtrace, node, source):
    run(*ESBUILD, "--minify", "--sourcemap", "--outfile=app.js", source / "main.ts")
    script, inner = Path("app.js"), json.loads(Path("app.js.map").read_text())
    script.write_text("/*\u2028*/\n'😀';" + script.read_text())
    section = {"offset": {"line": 2.0, "column": 5}, "map": inner}
    Path("app.js.map").write_text(json.dumps({"version": 3.0, "sections": [section]}))
    assert_original(uvtrace.record(node, script), source)


def test_a_loader_that_compiles_in_memory(uvtrace, node, source):
    Path("loader.js").write_text(
        f"""const ts = require({json.dumps(str(NODE_MODULES / "typescript-js"))});
            require.extensions['.ts'] = (module, fileName) => {{
              const compilerOptions = {{
                inlineSourceMap: true, target: 'es2022', module: 'commonjs' }};
              const text = require('fs').readFileSync(fileName, 'utf8');
              const {{ outputText }} = ts.transpileModule(text, {{ fileName, compilerOptions }});
              module._compile(outputText, fileName);
            }};
            require(process.argv[2]);"""
    )
    assert_original(uvtrace.record(node, "loader.js", source / "main.ts"), source)


@pytest.mark.parametrize(
    "replace, reason",
    [
        (lambda path: None, "it is missing"),
        (lambda path: path.write_text('{"version":3,"mappi'), "it is not valid JSON"),
        (os.mkfifo, "it is not a regular file"),
    ],
)
def test_an_unusable_map_gives_the_generated_place_and_says_so(
    uvtrace, node, source, replace, reason
):
    run(*ESBUILD, "--sourcemap", "--outfile=app.js", source / "main.ts")
    os.remove("app.js.map")
    replace(Path("app.js.map"))
    trace = uvtrace.record(node, "app.js")
    stall = trace.stalls()[0]
    assert stall["file"] == str(Path("app.js").resolve())
    assert "Atomics.wait" in Path("app.js").read_text().splitlines()[stall["line"] - 1]
    assert reason in " ".join(trace.text().split())


def test_source_lines_can_be_left_off(uvtrace, node, source):
    run(*ESBUILD, "--sourcemap", "--outfile=app.js", source / "main.ts")
    trace = uvtrace.record(node, "app.js", flags=["--without", "source"])
    assert trace.stalls()[0]["file"] == str(source / "orders.ts")
    assert trace.rows("SELECT * FROM source_lines") == []
