"""Makes docs/viewer.svg: records the demo server, opens the trace in tmux, and draws the screen.

./dev build && python3 docs/make_picture.py
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLUMNS, ROWS = 112, 32
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 14
FONTS = "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace"


@dataclass(frozen=True)
class Theme:
    ink: str
    paper: str
    palette: str  # The terminal's eight colours.

    def colour(self, number: int) -> str:
        return "#ffffff" if number == 15 else self.palette.split()[number % 8]


THEMES = {
    "dark": Theme(
        "#d8dee9", "#14181f", "#14181f #e5534b #57ab5a #daaa3f #4184e4 #b083f0 #39c5cf #d8dee9"
    ),
    "light": Theme(
        "#1f2328", "#ffffff", "#000000 #cc0000 #4e9a06 #c4a000 #3465a4 #75507b #06989a #d3d7cf"
    ),
}

# Fonts leave seams between blocks and lines, so these are drawn as rectangles: each is its left,
# top, width and height in eighths of a cell, and its opacity.
Shape = tuple[float, float, float, float, float]
ACROSS, DOWN = (0, 3.8, 8, 0.42, 1), (3.6, 0, 0.9, 8, 1)
RIGHT, ABOVE, BELOW = (3.6, 3.8, 4.4, 0.42, 1), (3.6, 0, 0.9, 3.8, 1), (3.6, 4.2, 0.9, 3.8, 1)
SHAPES: dict[str, list[Shape]] = {
    **{glyph: [(0, 7 - i, 8, i + 1, 1)] for i, glyph in enumerate("▁▂▃▄▅▆▇█")},
    **{glyph: [(0, 0, i + 1, 8, 1)] for i, glyph in enumerate("▏▎▍▌▋▊▉")},
    **{glyph: [(0, 0, 8, 8, (i + 1) / 4)] for i, glyph in enumerate("░▒▓")},
    "─": [ACROSS],
    "━": [(0, 3.5, 8, 1, 1)],
    "│": [DOWN],
    "┃": [(3, 0, 2, 8, 1)],
    "├": [DOWN, RIGHT],
    "└": [ABOVE, RIGHT],
    "┬": [ACROSS, BELOW],
    "┴": [ACROSS, ABOVE],
}


@dataclass(frozen=True)
class Style:
    ink: int | None = None
    paper: int | None = None
    bold: bool = False
    dim: bool = False
    reverse: bool = False


@dataclass(frozen=True)
class Cell:
    column: int
    glyph: str
    style: Style


def apply_codes(style: Style, codes: str) -> Style:
    numbers = iter(int(code or 0) for code in codes.split(";"))
    for code in numbers:
        if code == 0:
            style = Style()
        elif code in (1, 2):
            style = replace(style, bold=style.bold or code == 1, dim=style.dim or code == 2)
        elif code == 7:
            style = replace(style, reverse=True)
        elif 30 <= code <= 39 or 90 <= code <= 97:
            style = replace(style, ink=None if code == 39 else code % 10 + 8 * (code >= 90))
        elif 40 <= code <= 49:
            style = replace(style, paper=None if code == 49 else code - 40)
    return style


def width_of(glyph: str) -> int:
    return 2 if unicodedata.east_asian_width(glyph) in "WF" else 1


def parse(screen: str) -> Iterator[list[Cell]]:
    """The rows of what `tmux capture-pane -e` printed."""
    style = Style()
    for line in screen.splitlines():
        cells, column = [], 0
        for codes, glyph in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if glyph:
                cells.append(Cell(column, glyph, style))
                column += width_of(glyph)
            else:
                style = apply_codes(style, codes)
        yield cells


def rectangle(column: int, row: int, count: int, shape: Shape, fill: str, opacity: float) -> str:
    left, top, width, height, shade = shape
    return (
        f'<rect x="{(column + left / 8) * CELL_WIDTH:g}" y="{(row + top / 8) * CELL_HEIGHT:g}" '
        f'width="{(count - 1 + width / 8) * CELL_WIDTH:g}" height="{height / 8 * CELL_HEIGHT:g}" '
        f'fill="{fill}" opacity="{opacity * shade:g}"/>'
    )


def draw_run(cells: list[Cell], row: int, theme: Theme) -> Iterator[str]:
    """Cells that follow one another in one style."""
    style, first = cells[0].style, cells[0].column
    ink = theme.ink if style.ink is None else theme.colour(style.ink)
    paper = theme.paper if style.paper is None else theme.colour(style.paper)
    ink, paper = (paper, ink) if style.reverse else (ink, paper)
    opacity = 0.6 if style.dim else 1
    if paper != theme.paper:
        count = cells[-1].column + width_of(cells[-1].glyph) - first
        yield rectangle(first, row, count, (0, 0, 8, 8, 1), paper, 1)
    for glyph, group in groupby(cells, lambda cell: cell.glyph):
        columns = [cell.column for cell in group]
        for shape in SHAPES.get(glyph, []):
            joined = [(columns[0], len(columns))] if shape[2] == 8 else [(c, 1) for c in columns]
            yield from (rectangle(c, row, count, shape, ink, opacity) for c, count in joined)
    letters = [cell for cell in cells if cell.glyph not in SHAPES and cell.glyph != " "]
    if letters:
        places = " ".join(str(cell.column * CELL_WIDTH) for cell in letters)
        weight = ' font-weight="bold"' if style.bold else ""
        text = escape("".join(cell.glyph for cell in letters))
        yield (
            f'<text x="{places}" y="{row * CELL_HEIGHT + 14}" fill="{ink}" '
            f'opacity="{opacity}"{weight}>{text}</text>'
        )


def draw(screen: str, columns: int, theme: Theme) -> str:
    rows = list(parse(screen))
    width, height = columns * CELL_WIDTH + 2 * MARGIN, len(rows) * CELL_HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        f'width="{width}" height="{height}" font-family="{FONTS}" font-size="15">',
        "<title>uvtrace view</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{theme.paper}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})" shape-rendering="crispEdges">',
    ]
    for row, cells in enumerate(rows):
        for _, run in groupby(cells, lambda cell: cell.style):
            parts.extend(draw_run(list(run), row, theme))
    return "\n".join([*parts, "</g></svg>\n"])


def capture(uvtrace: Path, folder: Path, keys: list[str]) -> str:
    environment = {**os.environ, "LC_ALL": "C.UTF-8", "NO_COLOR": ""}

    def tmux(*words: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(folder / "tmux"), *words]
        return subprocess.check_output(command, encoding="utf-8", cwd=folder, env=environment)

    def settled_screen() -> str:
        before = ""
        for _ in range(100):
            time.sleep(0.3)
            screen = tmux("capture-pane", "-p", "-e", "-N")
            if screen == before and "quit" in screen:
                return screen
            before = screen
        raise TimeoutError(f"the viewer did not settle:\n{before}")

    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), str(uvtrace), "view", "shop.db")
    try:
        for key in keys:
            settled_screen()
            tmux("send-keys", key)
        return settled_screen()
    finally:
        tmux("kill-server")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--output", type=Path, default=ROOT / "docs" / "viewer.svg")
    parser.add_argument("--theme", choices=THEMES, default="dark")
    parser.add_argument("keys", nargs="*", help="to press first, as tmux names them")
    options = parser.parse_args()
    uvtrace = options.build.resolve() / "uvtrace"
    server = ROOT / "examples" / "demo" / "server.js"
    with tempfile.TemporaryDirectory() as folder:
        command = [str(uvtrace), "record", "-o", "shop.db", "--", "node", str(server), "--load"]
        subprocess.run(command, check=True, cwd=folder)
        screen = capture(uvtrace, Path(folder), options.keys)
    options.output.write_text(draw(screen, COLUMNS, THEMES[options.theme]), encoding="utf-8")


if __name__ == "__main__":
    main()
