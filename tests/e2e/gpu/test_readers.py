"""What the readers make of GPUs."""

import json

import pytest

from agents import dump
from sink_server import SinkServer
from support import proctally
from written_reports import GIB, SECOND, report, write_document


def trainer(worker="w", gpus=((0, 5, 4),), held_s=100, wall=None, **fields):
    """Each GPU is its index, its busy seconds and its GiB."""
    counters = {f'wall_ns{{state="{state}"}}': s * SECOND for state, s in (wall or {"running": 100}).items()}
    counters["cpu_ns"] = 10 * SECOND
    if gpus:
        counters["gpu_memory_byte_seconds"] = sum(gib for *_, gib in gpus) * GIB * held_s
    gauges, peaks = {}, {"footprint_peak_bytes": GIB}
    for index, busy_s, gib in gpus:
        label = f'{{gpu="{index}"}}'
        counters |= {f"gpu_held_ns{label}": held_s * SECOND, f"gpu_busy_ns{label}": busy_s * SECOND}
        gauges[f"gpu_memory_bytes{label}"] = peaks[f"gpu_memory_peak_bytes{label}"] = gib * GIB
    return report(worker, counters=counters, gauges=gauges, peaks=peaks, **fields)


@pytest.fixture
def source(tmp_path):
    return lambda *reports: write_document(tmp_path / "job.json", *reports)


@pytest.mark.parametrize("wall, cause, words", [
    ({"running": 20, "network": 80}, "network", "; it spent 80% of its time waiting for the network: "),
    ({"running": 30, "disk": 70}, "disk", "; it spent 70% of its time waiting for storage: "),
    ({"running": 95, "pipe": 5}, "cpu", "; it spent 95% of its time working on the CPU: "),
    ({"running": 10, "other": 90}, "unknown", ""),
])
def test_an_idle_gpu_is_one_finding_that_says_what_the_worker_does(wall, cause, words, source):
    [finding] = dump(source(trainer(wall=wall)))["findings"]
    assert (finding["kind"], finding["cause"]) == ("gpu_idle", cause)
    assert "held GPU 0 for " in finding["text"] and "left it idle for 95% of that" + words in finding["text"]


@pytest.mark.parametrize("fields", [
    {"gpus": [(0, 21, 4)]}, {"gpus": [(0, 0, 4)], "held_s": 9},
    {"approximate": {'gpu_busy_ns{gpu="0"}': "a gap"}},
], ids=["busy enough", "briefly held", "a lower bound"])
def test_no_gpu_is_called_idle_without_proof(fields, source):
    assert dump(source(trainer(**fields))).get("findings", []) == []


def test_a_stray_context_is_named_and_many_idle_workers_are_one_finding(source):
    [stray] = dump(source(trainer(gpus=[(0, 0, 1), (3, 90, 9)])))["findings"]
    assert "held GPU 0 " in stray["text"] and "it works on GPU 3" in stray["text"]
    [many] = dump(source(*(trainer(f"w{i}", gpus=[(0, 9 - i, 1)]) for i in range(5))))["findings"]
    assert many["worker"] == "w4" and "the longest of 5 workers" in many["text"]


def test_size_asks_for_the_highest_peak_on_each_gpu(source):
    path = source(trainer("a", [(0, 90, 4), (1, 90, 5)], request={"gpu:memory": 16 * GIB}),
                  trainer("b", [(2, 90, 3)]))
    advice = json.loads(proctally("size", path, "--format", "json").stdout)
    assert advice["request"]["gpu:memory"] == 6 * GIB and advice["spec"].endswith(",gpu:memory=6144MiB")
    assert (advice["gpus"], advice["gpu_memory_bytes"]["had"]) == (2, 16 * GIB)
    plain = write_document(path.with_name("plain.json"), trainer(gpus=[]))
    for format, line in (("slurm", "#SBATCH --gpus-per-task=2\n"),
                         ("kubernetes", "Mi\n    nvidia.com/gpu: 2\n"),
                         ("spark", "resource.gpu.amount=2 \\\n"), ("table", "GPU memory")):
        assert line in proctally("size", path, "--format", format).stdout
        assert "gpu" not in proctally("size", plain, "--format", format).stdout.lower()


def test_usage_adds_up_gpu_time_and_memory_and_ranks_an_idle_gpu_first(tmp_path):
    with SinkServer(tmp_path) as sink:
        sink.push(trainer("a", [(0, 10, 4), (1, 30, 2)], request={"gpu:memory": 8 * GIB}), trainer("b"),
                  trainer(job="plain", gpus=[], request={"host:cpu": 8000}))
        first, second = json.loads(proctally("usage", sink.url, "--format", "json").stdout)["rows"]
        table = proctally("usage", sink.url).stdout
    assert {name: value for name, value in first.items() if "gpu" in name} == {
        "gpu_busy_ns": 45 * SECOND, "gpu_held_ns": 300 * SECOND, "gpu_idle_ns": 255 * SECOND,
        "gpu_memory_byte_seconds": 1000 * GIB, "requested_gpu_memory_byte_seconds": 1600 * GIB,
        "unused_gpu_memory_byte_seconds": 1000 * GIB}
    assert second["name"] == "plain" and "gpu_held_ns" not in second
    assert " 85% " in table.split("GPU BUSY")[1]


def test_top_and_dump_show_gpus_only_where_there_are_some(source):
    path = source(trainer(gpus=[(0, 10, 4), (1, 30, 2)]))
    heading, row = proctally("top", path, "--job", "etl").stdout.splitlines()[:2]
    assert "GPU MEM" in heading and " 20.0% " in row and " 6.00 GiB " in row
    assert "busy 30.0 s" in proctally("dump", path, "--job", "etl").stdout
    assert "GPU" not in proctally("top", source(report("w")), "--job", "etl").stdout


def test_fit_and_check_find_the_gpus_that_may_be_opened(driver):
    driver.set("fail handle 1 4", gpus=3)
    answer = json.loads(proctally("fit", "--need", "gpu:memory=6GiB", "--used", "", "--format", "json",
                                  env=driver.environment).stdout)
    assert {name: size for name, size in answer["capacity"].items() if "gpu" in name} == {
        "gpu/0:memory": 16 * GIB, "gpu/2:memory": 16 * GIB}
    assert answer["copies"] == 4
    assert "gpu/2:memory is 16.0 GiB" in proctally("check", env=driver.environment).stdout


@pytest.mark.parametrize("fault, words",
                         [("init -1 9", "not loaded"), ("memory -1 3", "does not give its memory")])
def test_a_failing_driver_fails_only_a_fit_that_needs_a_gpu(fault, words, driver):
    driver.set(f"fail {fault}")
    assert words in proctally("fit", "--need", "gpu:memory=1", env=driver.environment, status=2).stderr
    assert proctally("fit", "--need", "memory=1", env=driver.environment).stderr == ""


def test_fit_gives_up_on_a_driver_that_blocks(driver):
    driver.set("block memory -1")
    result = proctally("fit", "--need", "gpu:memory=1", env=driver.environment, status=2)
    assert "did not answer" in result.stderr
