"""A state directory written by a test, in format 1."""

import json


def fnv1a(text, state=0xCBF29CE484222325):
    for byte in text.encode() + b"\0":
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return state


def write_journals(path, *reports):
    """One journal for each report. As in an agent's, the series come last."""
    (path / "host/reports").mkdir(parents=True)
    (path / "host/format").write_text("1\n")
    for report in reports:
        attempt = job = fnv1a(report["job"])
        for name in report.get("run_id", ""), report["worker"], report["attempt"]:
            attempt = fnv1a(name, attempt)
        line = f"{report['seq']} {json.dumps(report, separators=(',', ':'))}\n"
        (path / f"host/reports/{job:016x}-{attempt:016x}").write_text(line)
    return path
