"""The tools that are compared, each as a way to launch a program."""

import gzip
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from os import environ
from typing import Any

from harness import BENCH, UVTRACE, Word, settings


@dataclass(frozen=True)
class Tool:
    name: str
    launcher: Sequence[Word] = ()
    node_flags: Sequence[Word] = ()

    def node(self, *arguments: Word) -> list[Word]:
        return [*self.launcher, settings.node, *self.node_flags, *arguments]


def preloading(name: str, script: str) -> Tool:
    return Tool(name, node_flags=["--require", BENCH / "peers" / script])


TRACE = "bench.db"
NONE = Tool("none")
SAME = Tool("A/A")
UVTRACE_RECORD = Tool("uvtrace", launcher=[UVTRACE, "record", "-o", TRACE, "--"])
CPU_PROF = Tool("--cpu-prof", node_flags=["--cpu-prof", "--cpu-prof-dir", "profiles"])
LAG = preloading("monitorEventLoopDelay", "lag.js")
BLOCKED_AT = preloading("blocked-at", "blocked_at.js")
SENTRY = Tool(
    "Sentry",
    node_flags=["--import", BENCH / "peers/sentry.js", "--import", BENCH / "peers/settle.mjs"],
)
DATADOG = preloading("@datadog/pprof", "datadog.js")
TRACE_EVENTS = Tool(
    "--trace-event-categories",
    node_flags=[
        "--trace-event-categories",
        "node,v8,node.async_hooks",
        "--trace-event-file-pattern",
        "events.log",
    ],
)
PEERS = [CPU_PROF, LAG, BLOCKED_AT, SENTRY, DATADOG, TRACE_EVENTS]


class SentryListener(BaseHTTPRequestHandler):
    events: list[dict[str, Any]] = []

    def read_body(self) -> bytes:
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        return body

    def do_POST(self) -> None:
        body = self.read_body()
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        self.events.extend(
            item for item in map(json.loads, body.splitlines()) if "exception" in item
        )
        self.send_response(200)
        self.end_headers()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@contextmanager
def sentry_events() -> Iterator[list[dict[str, Any]]]:
    """Stands in for Sentry's service, so that nothing leaves the machine."""
    with HTTPServer(("127.0.0.1", 0), SentryListener) as server:
        environ["BENCH_SENTRY_DSN"] = f"http://bench@127.0.0.1:{server.server_port}/1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SentryListener.events
        server.shutdown()
