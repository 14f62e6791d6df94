"""What samples cost in a report and in the sink. docs/history.md has the last results.

A real worker, whose memory and I/O never stand still, is run at the default intervals. Its reports are then
pushed over and over, as a week of one worker, with their samples and without.
"""

import json
import sqlite3
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from sink_server import SinkServer
from support import PYTHON, proctally

WORKER = """
import random, time
random.seed(1)
for _ in range(160):
    held = b"x" * (random.randrange(20, 100) << 20)
    open("/dev/null", "wb").write(open("/proc/self/maps", "rb").read())
    time.sleep(0.25)
"""
REPORTS_A_DAY = 86400 // 5
REPORT_BYTES_MAX = 8192
SPIKE_BYTES = 1 << 40


def encode(value):
    return json.dumps(value, separators=(",", ":"))


def real_reports(folder):
    """Those from the worker's steady middle."""
    proctally("run", "--state-dir", folder, "--job", "etl", "--", PYTHON, "-c", WORKER)
    [journal] = folder.glob("*/reports/*")
    reports = [json.loads(line.split(" ", 1)[1]) for line in journal.read_text().splitlines()[2:-1]]
    return [{name: own[name] for name in own if name not in ("written", "checksum")} for own in reports]


def repeat(reports, seq, with_samples):
    own = dict(reports[seq % len(reports)])
    shift_ms = (seq + 2) * 5000 - own["elapsed_ms"]
    samples = {key: [[ms + shift_ms, value] for ms, value in line]
               for key, line in own.pop("samples").items()}
    if seq == 7:
        samples["footprint_bytes"][1][1] = SPIKE_BYTES
    times = {name: own[name] + shift_ms for name in ("elapsed_ms", "time_ms")}
    return {**own, **times, "seq": seq, **({"samples": samples} if with_samples else {})}


def push(sink, reports, seqs, with_samples):
    for start in range(0, len(seqs), 250):
        body = encode({"reports": [repeat(reports, seq, with_samples) for seq in seqs[start:start + 250]]})
        assert sink.request("POST", "/v1/push", body).json()["rejected"] == []


def cpu_s(sink):
    threads = Path(f"/proc/{sink.process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def history_bytes(sink):
    with closing(sqlite3.connect(sink.data / "sink.db")) as database:
        return database.execute("SELECT sum(pgsize) FROM dbstat WHERE name = 'history'").fetchone()[0]


def main():
    with tempfile.TemporaryDirectory() as name:
        reports = real_reports(Path(name) / "state")
        whole = statistics.median(len(encode(own)) for own in reports)
        part = statistics.median(len(encode(own["samples"])) for own in reports)
        print(f"a report: {whole:.0f} bytes (at most {REPORT_BYTES_MAX}), of which samples {part:.0f}")
        costs = {}
        for with_samples in False, True:
            with SinkServer(Path(name) / str(with_samples)) as sink:
                push(sink, reports, range(REPORTS_A_DAY), with_samples)
                costs[with_samples] = cpu_s(sink)
                print(f"a day {'with' if with_samples else 'without'} samples:",
                      f"{history_bytes(sink) / 1000:.0f} KB,",
                      f"and {costs[with_samples] / REPORTS_A_DAY * 1e6:.0f} us of the sink's CPU a report")
                if with_samples:
                    push(sink, reports, range(REPORTS_A_DAY, 7 * REPORTS_A_DAY + 8), True)
                    [line] = sink.get("/v1/history", job="etl", key="footprint_bytes")["lines"]
        print(f"samples multiply the sink's CPU time by {costs[True] / costs[False]:.2f}")
        kept = max(value for *_, value in line["samples"]) == SPIKE_BYTES
        print(f"after a week the spike is {'kept' if kept else 'LOST'}, among {len(line['points'])} reports")
    return 0 if kept and whole <= REPORT_BYTES_MAX else 1


if __name__ == "__main__":
    sys.exit(main())
