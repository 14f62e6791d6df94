"""Plug-ins where there are several processes or several workers."""

import signal
import time

from agents import journaled
from support import MIB, wait_for
from workers import LOAD, PIPES, heard, tagged


def test_a_go_heap_under_a_shell_is_not_also_native(tmp_path, spawn, watch):
    (tmp_path / "go.prom").write_text(f"go_memstats_heap_alloc_bytes {60 * MIB}\n")
    worker = spawn("sh", "-c", f"{LOAD} touch 64 say ready hear; :", **PIPES)
    heard(worker)
    agent = watch("--no-bpf", "--pid", worker.pid, config={"plugins": [{"file": str(tmp_path / "go.prom")}]})
    agent.wait(lambda report: 'heap_used_bytes{runtime="go"}' in report["gauges"])
    report = agent.fresh()
    assert 0 < report["gauges"]['heap_used_bytes{runtime="native"}'] < 4 * MIB
    assert report["peaks"]["heap_peak_bytes"] < 70 * MIB


def test_a_file_that_all_workers_are_given_is_in_the_total_once(tmp_path, spawn, watch, tag):
    (tmp_path / "shared.prom").write_text("queue_length 7\n")
    for _ in range(3):
        tagged(spawn, tag)
    agent = watch("--no-bpf", "--match", tag, config={"plugins": [{"file": str(tmp_path / "shared.prom")}]})
    agent.wait(lambda report: "app:queue_length" in report["gauges"])
    assert len(agent.live_workers()) == 3
    reports = agent.reports()
    assert sum(report["gauges"].get("app:queue_length", 0) for report in reports) == 7
    assert sum("reads the same" in report["unavailable"].get("plugin:1", "") for report in reports) == 2


def test_sampling_goes_on_while_the_last_readings_of_ended_workers_hang(tmp_path, spawn, watch, tag):
    workers = [tagged(spawn, f"{tag}-brief") for _ in range(12)]
    tagged(spawn, f"{tag}-stays")
    hangs = f'[ -n "$PROCTALLY_PIDS" ] || {{ echo >>{tmp_path}/hanging; exec sleep 600; }}; echo up 1'
    rules = [
        {"match": f"{tag}-brief", "plugins": [{"command": hangs, "interval": "1h"}]},
        {"match": f"{tag}-stays", "name": "stays"},
    ]
    agent = watch("--no-bpf", config={"job": tag, "workers": rules})
    wait_for(lambda: sum("app:up" in report["gauges"] for report in agent.reports()) == 12)
    agent.process.send_signal(signal.SIGSTOP)
    for worker in workers:
        worker.kill()
        worker.wait()
    ended_ms = time.time() * 1000
    agent.process.send_signal(signal.SIGCONT)

    wait_for(lambda: len(agent.reports(state="exited")) == 12)
    closed_ms = max(report["time_ms"] for report in agent.reports(state="exited"))
    agent.stop()
    times = [report["time_ms"] for report in journaled(tmp_path) if report["worker"] == "stays"]
    # Waiting for each in turn would put all twelve into one sample.
    assert sum(ended_ms < time_ms < closed_ms for time_ms in times) >= 5


def test_a_last_reading_that_takes_several_samples_is_counted_and_adds_no_elapsed_time(spawn, watch, tag):
    slow_at_the_end = 'if [ -n "$PROCTALLY_PIDS" ]; then echo a_total 1; else sleep 0.5; echo a_total 5; fi'
    worker = tagged(spawn, tag)
    agent = watch("--no-bpf", "--match", tag, config={"plugins": [{"command": slow_at_the_end}]})
    agent.wait(lambda report: "app:a_total" in report["counters"])
    worker.kill()
    report = agent.wait(state="exited")
    assert report["counters"]["app:a_total"] == 4
    assert report["elapsed_ms"] <= report["time_ms"] - report["started_ms"] - 450
