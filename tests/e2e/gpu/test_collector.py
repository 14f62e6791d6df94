"""Real workers, and a stand-in for NVIDIA's library that says what they hold."""

import ctypes.util
import os
import subprocess

import pytest

from library_support import needs_namespaces
from stand_in_gpu import StandIn
from support import MIB, proctally, read_reports, wait_for
from workers import PID_NAMESPACE

NO_PERMISSION, NOT_SUPPORTED, INSUFFICIENT_SIZE, NO_DRIVER, LOST, MISMATCH, UNKNOWN = 4, 3, 7, 9, 15, 18, 999
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
TWO_PROCESSES = ("sh", "-c", "exec 3<&0; cat <&3 & echo $$ $!; wait")


def on(name, gpu=0):
    return f'gpu_{name}{{gpu="{gpu}"}}'


def gpu_series(report):
    return {key: value for kind in ("counters", "gauges", "peaks") for key, value in report[kind].items()
            if key.startswith("gpu_")}


def holds(size, gpu=0):
    return lambda report: report["gauges"].get(on("memory_bytes", gpu)) == size


def held_for(seconds, gpu=0):
    return lambda report: report["counters"].get(on("held_ns", gpu), 0) >= seconds * 1e9


def finish(agent):
    agent.process.stdin.close()
    [report] = agent.finish()
    assert "warning" not in agent.log.read_text()
    return report


@pytest.fixture
def start(launch, driver):
    """Returns an agent, and the PIDs of its worker's two processes."""

    def start(*options, env=None):
        agent = launch(*options, "--", *TWO_PROCESSES, env=env or driver.environment, **PIPES)
        return agent, *map(int, agent.process.stdout.readline().split())

    return start


def test_memory_is_summed_over_the_tree_for_each_gpu_and_counts_no_stranger(start, driver):
    agent, shell, child = start("--request", "gpu:memory=600MiB,gpu/1:memory=1GiB")
    strangers = [f"compute 0 {os.getpid()} {900 * MIB}", *(f"compute 0 {5000000 + i} 1" for i in range(40))]
    driver.set(*strangers, f"compute 0 {shell} {100 * MIB}", f"graphics 0 {shell} {100 * MIB}",
               f"mps 0 {child} {600 * MIB}", f"graphics 1 {child} {5 << 30}")
    assert holds(5 << 30, gpu=1)(agent.wait(holds(700 * MIB)))
    driver.set(*strangers, f"compute 0 {shell} {30 * MIB}")
    assert holds(0, gpu=1)(agent.wait(holds(30 * MIB)))
    report = finish(agent)
    assert [report["peaks"][on("memory_peak_bytes", gpu)] for gpu in (0, 1)] == [700 * MIB, 5 << 30]
    assert report["exceeded"] == {
        "gpu:memory": "memory on GPU 0 peaked at 700 MiB, over the 600 MiB requested",
        "gpu/1:memory": "memory on GPU 1 peaked at 5.00 GiB, over the 1.59 GiB requested"}
    assert not [key for key in (*report["unavailable"], *report.get("approximate", ())) if "gpu" in key]
    assert "peak memory 700 MiB, 117% of the 600 MiB requested" in agent.log.read_text()


def test_busy_time_is_the_samples_share_of_the_time_held(start, driver):
    agent, shell, child = start()
    driver.set(*(f"compute {gpu} {pid} {MIB}" for gpu in range(4) for pid in (shell, child)),
               f"busy 0 {shell} 10", f"busy 0 {child} 20", f"busy 0 {child} 40", f"busy 0 {os.getpid()} 50",
               f"busy 1 {shell} 90", f"busy 1 {child} 90",
               f"busy 2 {shell} 4000", "busy 2 0 50", gpus=4)
    agent.wait(held_for(3))
    report = finish(agent)
    counters = report["counters"]
    shares = [counters[on("busy_ns", gpu)] / counters[on("held_ns", gpu)] for gpu in range(4)]
    # The last window may still be open.
    assert shares == [pytest.approx(0.4, rel=0.25), pytest.approx(1, rel=0.25), 0, 0] and shares[1] <= 1
    assert counters[on("held_ns")] <= report["elapsed_ms"] * 1e6
    held_s = sum(counters[on("held_ns", gpu)] for gpu in range(4)) / 1e9
    assert counters["gpu_memory_byte_seconds"] == pytest.approx(2 * MIB * held_s, rel=0.01)


def test_watch_wakes_an_idle_worker_that_takes_a_gpu_and_keeps_its_totals_at_a_restart(watch, spawn, driver):
    worker = spawn("sleep", "600")
    agent = watch("--pid", worker.pid, "--worker", "w", env=driver.environment)
    agent.fresh(10)
    driver.set(f"compute 1 {worker.pid} {MIB}", f"busy 1 {worker.pid} 50")
    agent.wait(held_for(0.5, gpu=1))
    [before] = agent.stop()
    driver.set(f"compute 1 {worker.pid} 1")
    after = watch("--pid", worker.pid, "--worker", "w", env=driver.environment).wait(holds(1, gpu=1))
    assert after["attempt"] == before["attempt"] and after["peaks"][on("memory_peak_bytes", 1)] == MIB
    assert after["counters"][on("busy_ns", 1)] >= before["counters"][on("busy_ns", 1)] > 0


def test_memory_that_the_driver_does_not_give_is_absent_or_a_lower_bound(start, driver):
    agent, shell, child = start()
    driver.set(f"compute 0 {shell} -1", f"compute 1 {shell} -1", f"compute 1 {child} {MIB}")
    report = agent.wait(holds(MIB, gpu=1))
    assert not {on("memory_bytes"), on("memory_peak_bytes")} & set(gpu_series(report))
    assert "does not say" in report["unavailable"][on("memory_bytes")]
    assert "does not say" in report["approximate"][on("memory_peak_bytes", 1)]
    finish(agent)


@pytest.mark.parametrize("variant, lines, reason", [
    ("nvml", ["mig 0 1"], "as under MIG"),
    ("nvml", [f"fail busy 0 {UNKNOWN}", f"fail graphics 0 {NOT_SUPPORTED}", f"fail mps 0 {UNKNOWN}"],
     "failed"),
    ("nvml-old", [], "does not measure"),
], ids=["MIG", "errors", "old driver"])
def test_memory_is_counted_where_busy_time_cannot_be(variant, lines, reason, start, tmp_path):
    driver = StandIn(tmp_path, variant)
    agent, shell, _ = start(env=driver.environment)
    driver.set(f"compute 0 {shell} {MIB}", *lines)
    agent.wait(holds(MIB))
    report = finish(agent)
    assert on("busy_ns") not in report["counters"] and reason in report["unavailable"][on("busy_ns")]


@pytest.mark.parametrize("fault", [
    f"init -1 {NO_PERMISSION}", f"init -1 {MISMATCH}", f"count -1 {UNKNOWN}", f"handle 0 {LOST}",
    f"compute 0 {NO_PERMISSION}", f"compute 0 {NOT_SUPPORTED}", f"compute 0 {INSUFFICIENT_SIZE}"])
def test_an_error_leaves_the_series_absent_with_the_drivers_words(fault, start, driver):
    driver.set(f"fail {fault}")
    agent, shell, _ = start()
    driver.set(f"fail {fault}", f"compute 0 {shell} {MIB}")
    agent.wait(lambda report: "gpu" in report["unavailable"])
    report = finish(agent)
    assert f"Error {fault.split()[2]};" in report["unavailable"]["gpu"] and gpu_series(report) == {}
    assert "not measured: GPU" in agent.log.read_text()


def test_a_gpu_of_another_job_is_passed_over(start, driver):
    driver.set(f"fail handle 0 {NO_PERMISSION}")
    agent, shell, _ = start()
    driver.set(f"fail handle 0 {NO_PERMISSION}", f"compute 1 {shell} {MIB}")
    assert "gpu" not in agent.wait(holds(MIB, gpu=1))["unavailable"]
    finish(agent)


@pytest.mark.parametrize("fault, reason, others_go_on", [
    (f"fail compute 0 {LOST}", f"GPU 0 cannot be listed: Error {LOST}", True),
    ("block compute 0", "did not answer", False),
], ids=["lost", "blocks"])
def test_a_gap_ends_the_gauge_marks_the_totals_and_delays_no_sample(fault, reason, others_go_on, start,
                                                                    driver):
    agent, shell, _ = start()
    usual = (f"compute 0 {shell} {MIB}", f"busy 0 {shell} 50", f"compute 1 {shell} {MIB}")
    driver.set(*usual)
    agent.wait(holds(MIB))
    driver.set(*usual, fault)
    agent.wait(lambda report: reason in report["unavailable"].get("gpu", ""))
    during = agent.fresh()
    assert on("memory_bytes") not in during["gauges"] and holds(MIB, gpu=1)(during) == others_go_on
    driver.set(*usual)
    after = agent.wait(lambda report: holds(MIB)(report) and "gpu" not in report["unavailable"])
    assert all(reason in after["approximate"][on(name)] for name in ("busy_ns", "memory_peak_bytes"))
    assert (on("busy_ns", 1) in after["approximate"]) != others_go_on
    finish(agent)


def test_run_ends_while_the_library_never_starts(start, driver):
    driver.set("block init -1")
    agent, *_ = start()
    agent.wait(lambda report: "gpu" in report["unavailable"])
    report = finish(agent)
    assert report["state"] == "exited" and "did not answer" in report["unavailable"]["gpu"]


@pytest.mark.parametrize("lines", [None, [f"fail init -1 {NO_DRIVER}"], []],
                         ids=["no library", "no driver", "no GPU"])
def test_a_host_with_no_gpu_hears_nothing_of_them(lines, driver, tmp_path):
    if lines is None and ctypes.util.find_library("nvidia-ml"):
        pytest.skip("this host has NVIDIA's library")
    driver.set(*lines or [], gpus=0)
    result = proctally("run", "--interval", "50ms", "--dump", tmp_path / "dump", "--job", "j", "--", "sleep",
                       "0.8",
                       env=None if lines is None else driver.environment)
    [report] = read_reports(tmp_path / "dump")
    assert "gpu" not in result.stderr.lower() and "warning" not in result.stderr
    assert gpu_series(report) == {} and "gpu" not in report["unavailable"]
    assert report["unavailable"]["gpu_memory_bytes"] == "no process was seen on an NVIDIA GPU"
    for options in [], ["--verbose"]:
        assert "gpu" not in proctally("dump", tmp_path / "dump", *options).stdout.lower()
    assert ",unavailable,gpu_memory_bytes," in proctally("dump", tmp_path / "dump", "--format=csv").stdout


@needs_namespaces
@pytest.mark.parametrize("opens_device", [False, True])
def test_in_a_pid_namespace_only_a_process_with_the_device_open_is_believed(opens_device, launch, driver,
                                                                            tmp_path):
    (tmp_path / "dev").mkdir()
    private_dev = ("sh", "-c", 'touch "$0/null" "$0/nvidiactl" && mount --bind /dev/null "$0/null" && '
                   'mount --rbind "$0" /dev && exec "$@"', tmp_path / "dev")
    script = "exec 5</dev/nvidiactl; " * opens_device + "echo $$; exec cat"
    agent = launch("--", "sh", "-c", script, wrapper=(*PID_NAMESPACE, "unshare", "--mount", *private_dev),
                   env=driver.environment, **PIPES)
    driver.set(f"compute 0 {int(agent.process.stdout.readline())} {MIB}")
    wait_for(lambda: any(holds(MIB)(report) or "gpu" in report["unavailable"] for report in agent.reports()))
    report = finish(agent)
    assert bool(gpu_series(report)) == opens_device
    assert ("PID namespace" in report["unavailable"].get("gpu", "")) != opens_device
