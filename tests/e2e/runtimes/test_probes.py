"""The Python and Node probes, against each runtime's own account of itself."""

import json
import re
import shutil
import subprocess
import time

import pytest

from library_support import extra_runtime, finish, follow, needs_namespaces, run, started, without
from support import AGENT, BUILD, MIB, PYTHON, proctally, read_reports
from workers import PIPES, heard, tell

PYTHON_PROBE = ("--probe", "python")
PYTHON_PAUSES = 'gc_pauses{runtime="python"}'
NODE_PROBE = ("--probe", "node")


GARBAGE = """
import gc, os, time
def collections():
    return sum(generation["collections"] for generation in gc.get_stats())
def work():
    kept = [[] for _ in range(100_000)]
    gc.collect()
def tell(number):
    os.write(1, b"%d\\n" % number)
"""


CHURN = "const kept = []; for (let i = 0; i < 6e6; i++) kept[i % 600000] = {i, list: [i]};"

# With a smaller nursery, Node 18 collects several times before any --require has run. Pretenuring would then
# leave it few collections.
TRACE_GC = ("--trace-gc", "--min-semi-space-size=8", "--no-allocation-site-pretenuring")


def pauses(report, runtime):
    return [report["counters"][f'{name}{{runtime="{runtime}"}}'] for name in ("gc_pauses", "gc_pause_ns")]


@pytest.mark.parametrize("ending", ["", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_pythons_pauses_equal_its_own_statistics(tmp_path, ending):
    script = f"""{GARBAGE}
work()
started = time.monotonic_ns()
gc.collect()
tell(time.monotonic_ns() - started)
gc.disable()
tell(collections())
{ending}"""
    began_ns = time.monotonic_ns()
    report, result = run(tmp_path, PYTHON, "-c", script, options=PYTHON_PROBE, status=None)
    one_pause_ns, count = map(int, result.stdout.split())
    assert pauses(report, "python")[0] == count > 100
    assert one_pause_ns / 2 < pauses(report, "python")[1] < time.monotonic_ns() - began_ns


def test_forked_and_spawned_pythons_are_counted_once_each(tmp_path):
    script = tmp_path / "family.py"
    script.write_text(
        f"""{GARBAGE}
import sys
inherited = 0
if len(sys.argv) == 1:
    os.waitpid(os.posix_spawn(sys.executable, [sys.executable, __file__, "child"], os.environ), 0)
    gc.disable()
    inherited = collections()
    if os.fork():
        inherited = 0
        os.wait()
    gc.enable()
work()
gc.disable()
tell(collections() - inherited)
"""
    )
    report, result = run(tmp_path, PYTHON, script, options=PYTHON_PROBE)
    counts = [int(word) for word in result.stdout.split()]
    assert len(counts) == 3 and pauses(report, "python")[0] == sum(counts)


@pytest.mark.parametrize("where", ["PYTHONPATH", "venv", "nowhere"])
def test_python_sees_what_it_would_without_the_probe(tmp_path, monkeypatch, where):
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (packages,) = (tmp_path / "venv/lib").glob("python*/site-packages")
    (packages / "mine.py").touch()
    (tmp_path / "sitecustomize.py").write_text("print('customized')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path) if where == "PYTHONPATH" else "")
    script = "import sys; print(sys.path, sys.prefix, sys.modules.get('sitecustomize'))"
    command = (
        [PYTHON, "-c", script]
        if where == "nowhere"
        else [tmp_path / "venv/bin/python", "-c", script + "; import mine"]
    )
    plain = subprocess.check_output(command, text=True)
    report, result = run(
        tmp_path, AGENT, "run", "--quiet", *PYTHON_PROBE, "--", *command, options=PYTHON_PROBE
    )
    assert (result.stdout, result.stderr) == (plain, "")
    assert ("customized" in plain) == (where == "PYTHONPATH")
    assert 'gc_pauses{runtime="python"}' in report["counters"]


def test_a_python_that_closes_every_descriptor_is_unharmed(tmp_path):
    script = f"""{GARBAGE}
os.closerange(3, 4096)
files = [open({str(tmp_path)!r} + "/file%d" % number, "w") for number in range(20)]
work()
gc.disable()
tell(collections())"""
    report, result = run(tmp_path, PYTHON, "-c", script, options=PYTHON_PROBE)
    assert pauses(report, "python")[0] == int(result.stdout)
    assert [file.stat().st_size for file in tmp_path.glob("file*")] == [0] * 20


@pytest.mark.parametrize(
    "runtime, command",
    [
        ("python", (PYTHON, "-c", "kept = b'x' * (64 << 20); input()")),
        ("node", ("node", "--expose-gc", "-e", "kept = Array(8 << 20).fill(0.5); gc(); fs.readFileSync(0)")),
    ],
)
def test_the_heap_is_reported_under_the_runtimes_name_alone(launch, runtime, command):
    used, committed = (f'heap_{name}_bytes{{runtime="{runtime}"}}' for name in ("used", "committed"))
    agent = launch("--probe", "all", "--", *command, **PIPES)
    gauges = agent.wait(lambda report: report["gauges"].get(used, 0) > 64 * MIB)["gauges"]
    agent.process.communicate(b"\n")
    assert gauges[used] <= gauges[committed] and gauges[used] < 96 * MIB
    assert not gauges.get('heap_used_bytes{runtime="native"}')


@pytest.mark.parametrize(
    "script",
    [
        CHURN,
        f"setTimeout(() => {{ {CHURN} }}, 1)",
        CHURN + "process.kill(process.pid, 'SIGKILL')",
        f"new worker_threads.Worker({json.dumps(CHURN)}, {{eval: true}})",
        f"child_process.spawnSync('node', {json.dumps([*TRACE_GC, '-e', CHURN])}, {{stdio: 'inherit'}})",
    ],
    ids=["synchronous", "timer", "killed", "thread", "child"],
)
def test_nodes_pauses_match_its_own_trace(tmp_path, script):
    # V8 prints within the pause but after it has timed it, so the printing must not wake another process.
    with open(tmp_path / "trace", "w") as trace:
        output = {"capture_output": False, "stdout": trace, "status": None}
        report, _ = run(tmp_path, "node", *TRACE_GC, "-e", script, options=NODE_PROBE, **output)
    pattern = r"MB, (?:pooled: .*? MB, )?([\d.]+) / [\d.]+ ms"
    traced_ms = [float(ms) for ms in re.findall(pattern, (tmp_path / "trace").read_text())]
    count, pause_ns = pauses(report, "node")
    # A collection can come before the probe has loaded.
    assert len(traced_ms) - 2 <= count <= len(traced_ms) and count > 10
    assert pause_ns / 1e6 == pytest.approx(sum(traced_ms), rel=0.05)
    assert "probe_node" not in report["unavailable"]


def test_the_users_node_options_still_work(tmp_path, monkeypatch):
    (tmp_path / "mine.cjs").write_text("console.log('mine')")
    monkeypatch.setenv("NODE_OPTIONS", f"--require {tmp_path}/mine.cjs --title=theirs")
    report, result = run(tmp_path, "node", "-p", "process.title", options=NODE_PROBE)
    assert result.stdout == "mine\ntheirs\n" and 'gc_pauses{runtime="node"}' in report["counters"]


def test_a_node_that_refuses_addons_still_runs(tmp_path):
    report, result = run(tmp_path, "node", "--no-addons", "-p", "1", options=NODE_PROBE)
    assert result.stdout == "1\n" and 'gc_pauses{runtime="node"}' not in report["counters"]


def test_probes_are_found_from_any_prefix_and_missed_aloud(tmp_path):
    prefix = tmp_path / 'a "b" c'
    shutil.copytree(BUILD / "lib/proctally/node", prefix / "lib/proctally/node")
    (prefix / "bin").mkdir()
    agent = (shutil.copy(AGENT, prefix / "bin"), "run", "--dump", tmp_path / "dump.json")
    subprocess.run([*agent, "--probe", "python,node", "--", "node", "-e", "0"], check=True)
    (report,) = read_reports(tmp_path / "dump.json")
    assert 'gc_pauses{runtime="node"}' in report["counters"]
    assert "not installed" in report["unavailable"]["probe_python"]


def test_an_unknown_probe_is_refused():
    assert '"ruby"' in proctally("run", "--probe", "python,ruby", "--", "true", status=125).stderr


def test_watch_says_that_it_cannot_load_the_python_probe(spawn, watch):
    watcher = follow(watch, spawn("sleep", "600"), *PYTHON_PROBE)
    assert "`run`" in watcher.wait()["unavailable"]["probe_python"]


def test_watch_finds_a_probe_that_the_worker_loaded_itself(spawn, watch, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "lib/proctally/python"))
    script = "import gc; gc.disable(); print('ready', flush=True); input(); gc.collect(); gc.collect()"
    worker = started(spawn, PYTHON, "-c", script)
    watcher = follow(watch, worker)
    tell(worker)
    finish(worker)
    assert pauses(watcher.finish()[0], "python")[0] == 2


@pytest.mark.parametrize(
    "runtime, variable, value, command",
    [
        ("python", "PYTHONPATH", "{}/python", (PYTHON, "-c", "import gc\nfor _ in range(50): gc.collect()")),
        ("node", "NODE_OPTIONS", "-r {}/node/probe.cjs", ("node", "--expose-gc", "-e", "gc();" * 50)),
    ],
    ids=["python", "node"],
)
def test_a_second_installation_counts_nothing_again(tmp_path, monkeypatch, runtime, variable, value, command):
    monkeypatch.setenv(variable, value.format(shutil.copytree(BUILD / "lib/proctally", tmp_path / "other")))
    report, _ = run(tmp_path, *command, options=("--probe", runtime))
    assert 50 <= pauses(report, runtime)[0] < 100


@pytest.mark.parametrize("build", ["python-3.14", "python-3.14t"])
def test_pauses_of_every_interpreter_and_thread_are_counted(tmp_path, build):
    each = GARBAGE + "work(); gc.disable(); tell(collections())"
    script = f"""{GARBAGE}
import sys, threading
from concurrent import interpreters
other = interpreters.create()
threads = [threading.Thread(target=work), threading.Thread(target=other.exec, args=[{each!r}])]
for step in ("start", "join"):
    for thread in threads:
        getattr(thread, step)()
other.close()
gc.disable()
tell(collections())
assert sys._is_gil_enabled() != ("t" in sys.abiflags)"""
    report, result = run(tmp_path, extra_runtime(build, "python"), "-c", script, options=PYTHON_PROBE)
    counts = [int(word) for word in result.stdout.split()]
    count, pause_ns = pauses(report, "python")
    assert len(counts) == 2 and count == sum(counts) and pause_ns > 0
    assert result.stderr == "" and PYTHON_PAUSES not in report.get("approximate", {})


def test_a_python_that_removes_the_callback_is_marked(tmp_path):
    script = "import gc; gc.callbacks.clear(); gc.collect()"
    report, _ = run(tmp_path, PYTHON, "-c", script, options=PYTHON_PROBE)
    assert "gc.callbacks" in report["approximate"][PYTHON_PAUSES]


def test_a_node_thread_with_an_environment_of_its_own_is_marked(tmp_path):
    script = "new worker_threads.Worker('gc()', {eval: true, env: {}})"
    report, _ = run(tmp_path, "node", "--expose-gc", "-e", script, options=NODE_PROBE)
    assert "worker thread" in report["approximate"]['gc_pauses{runtime="node"}']


PROBES = BUILD / "lib/proctally"
WAITING = {
    "python": ("-c", "sum(range(10**6)); print('ready', flush=True); input()"),
    "node": ("-e", "console.log('ready'); fs.readFileSync(0)"),
}


@pytest.mark.parametrize(
    "runtime, start",
    [
        ("python", (PYTHON, "-I")),
        ("python", (PYTHON, "-S")),
        ("python", ("env", "-i", PYTHON)),
        ("node", ("node", "--no-addons")),
        pytest.param("python", without(PROBES, PYTHON), marks=needs_namespaces),
        pytest.param("node", ("env", "-u", "NODE_OPTIONS", *without(PROBES, "node")), marks=needs_namespaces),
    ],
    ids=["isolated", "no-site", "no-environment", "no-addons", "python-container", "node-container"],
)
def test_a_runtime_without_its_probe_runs_and_marks_the_total(launch, runtime, start):
    probed = f"{PYTHON} -c 0" if runtime == "python" else "node -e 0"
    command = ("sh", "-c", f'{probed} && "$@"', "sh", *start, *WAITING[runtime])
    agent = launch("--probe", "all", "--", *command, **PIPES)
    assert heard(agent.process) == "ready"
    agent.fresh()
    agent.process.communicate(b"\n")
    (report,) = agent.finish()
    assert f"without the {runtime} probe" in report["approximate"][f'gc_pauses{{runtime="{runtime}"}}']
    assert [subject for subject in report["unavailable"] if "probe" in subject] == [f"probe_{runtime}"]


def test_a_named_probe_that_nothing_loaded_is_reported(tmp_path):
    report, _ = run(tmp_path, PYTHON, "-I", "-c", "0", options=PYTHON_PROBE)
    assert "-I" in report["unavailable"]["probe_python"]


def test_children_of_a_probed_python_are_not_taken_for_ones_without_the_probe(launch):
    script = """
import os, subprocess
for _ in range(20):
    subprocess.run("true")
    if os.fork() == 0:
        sum(range(10**6))
        os._exit(0)
    os.wait()"""
    (report,) = launch(*PYTHON_PROBE, "--", PYTHON, "-c", script).finish()
    assert "probe_python" not in report["unavailable"] and PYTHON_PAUSES not in report.get("approximate", {})
