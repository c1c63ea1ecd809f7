"""Runs `uvtrace explain`, and reads its tree back."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

WIDE = {"COLUMNS": "1000"}  # No row wraps.
FIGURE = r"\d[\d,.]* (?:ns|us|ms|s|min)\b"
NS_PER_UNIT = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9, "min": 60e9}


@dataclass
class Row:
    text: str  # Its columns, with single spaces between.
    path: list = field(repr=False)  # The rows above it, outermost first.

    @property
    def under(self):
        return " / ".join(row.text for row in self.path)

    @property
    def durations_ns(self):
        figures = (figure.split() for figure in re.findall(FIGURE, self.text))
        return [float(number.replace(",", "")) * NS_PER_UNIT[unit] for number, unit in figures]


class Explanation:
    def __init__(self, text, result=None):
        self.text, self.result, self.rows = text, result, []
        path = []
        for line in filter(None, text.splitlines()):
            indent, rest = re.match(r"((?:[│ ]  )*[├└]─ )?(.*)", line).groups("")
            del path[len(indent) // 3 :]
            self.rows.append(Row(" ".join(rest.split()), list(path)))
            path.append(self.rows[-1])

    def all(self, pattern):
        return [row for row in self.rows if re.search(pattern, row.text)]

    def one(self, pattern):
        found = self.all(pattern)
        assert len(found) == 1, f"{len(found)} rows match {pattern}:\n{self.text}"
        return found[0]

    def printing(self, line):
        return self.one(f'^(prints|stderr) "{re.escape(line)}"')

    @property
    def lines(self):
        return [re.match(r'prints "(.*)"', row.text)[1] for row in self.all('^prints "')]


def explain(uvtrace, *command, flags=(), env=(), **options):
    path = Path("explanation.txt").resolve()
    env = {**os.environ, **WIDE, **dict(env)}
    result = uvtrace("explain", "-o", path, *flags, "--", *command, env=env, **options)
    return Explanation(path.read_text(encoding="utf-8"), result)
