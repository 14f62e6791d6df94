"""What `proctally diff` says accounts for a change."""

import json
import re
import shutil

from odd_names import assert_inert
from support import proctally
from workers import FAST, LOAD
from written_reports import SECOND, report, write_document


def causes(*runs):
    found = json.loads(proctally("diff", *runs, "--format", "json").stdout)["causes"]
    return [(cause["key"], cause["kind"], cause["name"]) for cause in found]


def test_real_changes_are_put_down_to_the_step_the_program_and_the_wait(tmp_path):
    for name in "fetch", "train", "pack":
        shutil.copy(LOAD, tmp_path / name)
    for run, (sleep_ms, burn_ms, mib) in {"a": (100, 60, 16), "b": (4000, 300, 64)}.items():
        script = f"./fetch sleep {sleep_ms}; ./train burn {burn_ms}; ./pack touch {mib} sleep 200; :"
        proctally("run", "--dump", f"{run}.json", "--exact", *FAST, "--", "sh", "-c", script, cwd=tmp_path)
    runs = tmp_path / "a.json", tmp_path / "b.json"
    assert set(causes(*runs)) >= {
        ("elapsed_ns", "step", "fetch"), ("elapsed_ns", "wait", "sleep"), ("cpu_ns", "program", "train"),
        ("footprint_peak_bytes", "step", "pack")}
    text = proctally("diff", *runs).stdout
    assert re.search(r"^CPU \+\d+ ms +step train ", text, re.MULTILINE) and "program train" not in text
    assert causes(runs[0], runs[0]) == []


def test_noise_gets_no_cause_and_a_name_stays_text(tmp_path):
    name = "\x1b[2J\u202e|<b>"

    def run(seconds):
        cpu = {"cpu_ns": seconds * SECOND}
        return write_document(tmp_path / f"{seconds}.json",
                              report("w", counters=cpu, programs=[{"program": name, **cpu}]))

    assert causes(run(100), run(104)) == []
    assert causes(run(100), run(110)) == [("cpu_ns", "program", name)]
    table, markdown = (proctally("diff", run(100), run(110), "--format", form).stdout
                       for form in ("table", "markdown"))
    assert_inert(table + markdown)
    assert "|<b>" in table and "\\|<b>` |" in markdown


def test_past_the_limit_on_names_no_step_is_blamed(tmp_path):
    def run(workers, seconds):
        def steps(n):
            return [{"command": f"s{n}.{i}", "start_ms": 0, "elapsed_ms": seconds * 1000 * (n == i == 0)}
                    for i in range(64)]

        return write_document(tmp_path / f"{seconds}.json", *(
            report(f"w{n}", seconds if n == 0 else 0, steps=steps(n)) for n in range(workers)))

    assert causes(run(64, 10), run(64, 20)) == [("elapsed_ns", "step", "s0.0")]
    assert "elapsed, all attempts +10.0 s" in proctally("diff", run(64, 10), run(64, 20)).stdout
    assert causes(run(65, 10), run(65, 20)) == []
