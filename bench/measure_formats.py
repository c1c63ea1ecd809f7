"""Time and memory of import (CTF and Chrome) and of each export."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import MB, ROOT, SHIM, UVTRACE, WORKLOADS, Word
from harness import interleaved, mb, measure, ms, output_of, peak_bytes, settings, spin_trace, table
from harness import words

BROWSER = ROOT / "tests" / "programs" / "browser"
# Root's daemon has sockets for the whole machine. Any other user's are under $LTTNG_HOME.
AS_USER = [] if os.getuid() else ["unshare", "--user", "--map-user=49999", "--map-group=49999"]


def record_ctf(iterations: int) -> Path:
    folder = Path(f"ctf-{iterations}").resolve()
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        prefix = [*AS_USER, "env", f"LTTNG_HOME={home}"]
        lttng = [*prefix, "lttng", "--no-sessiond", "--group=no-group"]
        daemon = subprocess.Popen([*prefix, "lttng-sessiond", "--no-kernel", "--quiet"])
        try:
            while subprocess.run([*lttng, "list"], capture_output=True).returncode:
                if daemon.poll() is not None:
                    raise RuntimeError("lttng-sessiond did not start")
                time.sleep(0.05)
            output_of(*lttng, "create", "--output", folder)
            output_of(*lttng, "enable-channel", "-u", "--subbuf-size=1M", "--num-subbuf=16", "loop")
            output_of(*lttng, "enable-event", "-u", "--channel=loop", "uvtrace:*")
            output_of(*lttng, "start")
            preload = f"LD_PRELOAD={SHIM}:liblttng-ust-fd.so.1:liblttng-ust-fork.so.1"
            script = WORKLOADS / "spin_and_stall.js"
            output_of(*prefix, "UVTRACE_LTTNG=1", preload, settings.node, script, iterations)
            output_of(*lttng, "destroy")
        finally:
            daemon.terminate()
            daemon.wait()
    return folder


def ctf_row(iterations: int) -> Sequence[object]:
    folder = record_ctf(iterations)
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    command: list[Word] = [UVTRACE, "import", folder, "-o", "ctf.db"]
    runs = {
        "theirs": lambda: measure("babeltrace2", "-o", "dummy", folder).wall_s,
        "ours": lambda: measure(*command).wall_s,
    }
    times = interleaved(runs, rounds=min(settings.rounds, 3))
    theirs, ours = statistics.median(times["theirs"]), statistics.median(times["ours"])
    peak = peak_bytes(*command)
    shutil.rmtree(folder)
    return f"{iterations:,}", mb(size), ms(theirs), ms(ours), f"{ours / theirs:.2f}", mb(peak)


def repeat_recording(recording: Path, output: Path, size_bytes: int) -> None:
    """Writes a real recording over and over, each copy later than the last."""
    events = json.loads(recording.read_text())["traceEvents"]
    timed = [event for event in events if event["ph"] not in "MB"]
    period_us = max(e["ts"] + e.get("dur", 0) for e in timed) - min(e["ts"] for e in timed) + 1000
    with output.open("w") as out:
        out.write(json.dumps([event for event in events if event["ph"] == "M"])[:-1])
        while out.tell() < size_bytes:
            out.write("," + json.dumps(timed, separators=(",", ":"))[1:-1])
            for event in timed:
                event["ts"] += period_us
                if event["ph"] == "P":
                    event["id"] = hex(int(event["id"], 16) + 100)
                    event["args"]["data"].pop("startTime", None)
        out.write("]")


def chrome_rows(sizes_mb: Sequence[int]) -> Iterator[Sequence[object]]:
    recording, path = Path("page.json"), Path("pages.json")
    output_of(settings.node, BROWSER / "record.js", BROWSER / "blocking.html", recording)
    for size_mb in [0, *sizes_mb]:
        if size_mb:
            repeat_recording(recording, path, size_mb * MB)
        source = path if size_mb else recording
        command = words([UVTRACE, "import", source, "-o", "page.db"])
        yield mb(source.stat().st_size), ms(measure(*command).wall_s), mb(peak_bytes(*command))
    path.unlink()


def export_rows(sizes: Sequence[int]) -> Iterator[Sequence[object]]:
    traces = [(f"{size:,} iterations", spin_trace(size)) for size in sizes]
    for name, trace in [*traces, ("the largest Chrome import", Path("page.db"))]:
        commands = [
            words([UVTRACE, "export", trace, "--format", format])
            for format in ["chrome", "cpuprofile", "folded"]
        ]
        yield name, *(f"{ms(measure(*line).wall_s)}, {mb(peak_bytes(*line))}" for line in commands)


def run() -> None:
    iterations = [1000, 50_000] if settings.quick else [1000, 1_000_000, 10_000_000]
    header = ["Iterations", "CTF", "babeltrace2 -o dummy", "import", "Ratio", "Memory"]
    table("Import of CTF", header, map(ctf_row, iterations[:2]))
    sizes_mb = [20] if settings.quick else [50, 500]
    table("Import of a Chrome trace", ["JSON", "Time", "Memory"], chrome_rows(sizes_mb))
    table("Export", ["Trace", "chrome", "cpuprofile", "folded"], export_rows(iterations))
