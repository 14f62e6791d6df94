"""What the agent costs, beside collectd, process-exporter and pidstat. See docs/performance.md.

Arguments name the cases to run; without any, all run. BENCH_SECONDS is the length of each measurement."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from peers import MARK, Collectd, Pidstat, ProcessExporter, Proctally
from sink_server import SinkServer
from support import AGENT, PYTHON, ROOT, WORKLOADS, read_reports, wait_for
from workers import PIPES, tell

SECONDS = int(os.environ.get("BENCH_SECONDS", 20))
SETTLING_SECONDS = 4  # the agent's quick first samples
FEW_FILES = ["prlimit", "--nofile=1024"]
LOAD = WORKLOADS / "load"
OTHERS = {"collectd": Collectd, "process-exporter": ProcessExporter, "pidstat": Pidstat}
OURS = {"proctally": Proctally, "proctally --no-bpf": lambda folder: Proctally(folder, "--no-bpf")}
LIMITED = {"proctally, 1,024 files": lambda folder: Proctally(folder, wrapper=FEW_FILES)}

MMAP_TIMER = """
import mmap, time
held = mmap.mmap(-1, 4 << 30, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE)
calls, start = 0, time.perf_counter()
while (spent := time.perf_counter() - start) < 2:
    mmap.mmap(-1, 4096).close()
    calls += 1
print(spent / calls)
"""

missed = []


def judge(what, figure, limit, at_least):
    met = figure >= limit if at_least else figure <= limit
    target = f"{'>=' if at_least else '<='} {limit}"
    print(f"  {'met   ' if met else 'MISSED'} {what}: {figure:.2f} (target {target})")
    if not met:
        missed.append(what)


def new_folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH))


@contextmanager
def worker(name, steps):
    program = new_folder() / name
    program.symlink_to(LOAD)
    with subprocess.Popen(
        [program, *steps.split()], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        yield process


def reap_orphans():
    """A crowd dies with its parent, and then comes to this process, which is PID 1."""
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass


def count_threads():
    """Those of the processes to be watched."""
    names = (path for path in Path("/proc").glob("[0-9]*/comm") if path.read_text() == f"{MARK}\n")
    return sum(len(os.listdir(path.with_name("task"))) for path in names)


@contextmanager
def watched(agents, count, threads=1, period_ms=0, others=0, separate=False):
    """Starts one crowd, and the agents side by side over it. Yields them, and the number of its processes."""
    with ExitStack() as stack:
        crowds = [(MARK, f"crowd {count - 1} {threads} {period_ms}")]
        if separate:
            crowds = [(MARK, "")] * count
        elif threads > 1:
            crowds, count = [(MARK, f"crowd {count} {threads} {period_ms}")], count + 1
        for name, steps in [*crowds, ("bystander", f"crowd {others} 1 0")]:
            stack.enter_context(worker(name, f"{steps} say ready hear")).stdout.readline()

        wait_for(lambda: count_threads() >= (count - 1) * threads + 1, "the crowd to start its threads")

        running = {name: make(new_folder()) for name, make in agents.items()}
        for name, agent in running.items():
            stack.callback(agent.stop)
        for name, agent in running.items():
            wait_for(lambda: agent.counted() == count, f"{name} to count {count}", pause=0.5, timeout=30)
        time.sleep(SETTLING_SECONDS)
        yield running, count


def measure_running(title, running, count, meanwhile=lambda: time.sleep(SECONDS)):
    """Returns each agent's CPU us a sample, and its peak MiB."""
    print(f"\n{title}\n  {'agent':<26}{'CPU us/sample':>14}{'us/process':>12}{'peak MiB':>10}")
    before = {name: agent.cpu_ns() for name, agent in running.items()}
    meanwhile()
    results = {
        name: ((agent.cpu_ns() - before[name]) / 1000 / SECONDS, agent.memory_mib())
        for name, agent in running.items()
    }
    for name, (cpu_us, peak_mib) in results.items():
        print(f"  {name:<26}{cpu_us:>14,.0f}{cpu_us / count:>12.1f}{peak_mib:>10.1f}")
    return results


def measure(title, *crowd, **options):
    with watched(*crowd, **options) as (running, count):
        results = measure_running(title, running, count)
        assert all(agent.counted() == count for agent in running.values())
    return results


def judge_cpu(results, times, names=OURS):
    for name in names:
        judge(f"collectd's CPU over that of {name}", results["collectd"][0] / results[name][0], times, True)


def case_idle():
    with SinkServer(new_folder()) as sink:
        pushing = {"proctally --sink": lambda folder: Proctally(folder, "--sink", sink.url)}
        results = measure("1,000 idle processes", {**OURS, **pushing, **OTHERS}, 1000)
    judge_cpu(results, 40)
    judge_cpu(results, 20, pushing)
    judge("peak MiB", results["proctally"][1], 8, False)
    judge("peak MiB when pushing", results["proctally --sink"][1], 16, False)


def case_waking():
    results = measure(
        "1,000 processes that wake every interval", {**OURS, **LIMITED, **OTHERS}, 1000, period_ms=900
    )
    judge_cpu(results, 5)
    judge_cpu(results, 1.5, LIMITED)


def case_threads():
    judge_cpu(measure("10 processes of 200 idle threads", {**OURS, **OTHERS}, 10, 200), 3)
    reap_orphans()
    judge_cpu(measure("10 processes of 200 waking threads", {**OURS, **OTHERS}, 10, 200, 900), 1)


def case_matching():
    judge_cpu(
        measure("10 matched among 4,000 others", {**OURS, **OTHERS}, 10, others=4000, separate=True), 50
    )


def case_scale():
    per_process = {}
    for count in (100, 1000, 10_000):
        results = measure(
            f"{count:,} processes that wake every 10 s", {**OURS, **LIMITED}, count, period_ms=10_000
        )
        per_process[count] = {name: cpu_us / count for name, (cpu_us, _) in results.items()}
        reap_orphans()
    for name in per_process[100]:
        judge(
            f"{name}: cost a process at 10,000 over that at 100",
            per_process[10_000][name] / per_process[100][name],
            1,
            False,
        )
        print(f"         and over that at 1,000: {per_process[10_000][name] / per_process[1000][name]:.2f}")


def start_one_a_second(stack):
    began = time.monotonic()
    for second in range(1, SECONDS + 1):
        stack.enter_context(worker(MARK, "hear"))
        time.sleep(max(began + second - time.monotonic(), 0))


def case_workers():
    with ExitStack() as stack:
        sink = stack.enter_context(SinkServer(new_folder()))
        pushing = {"proctally --sink": lambda folder: Proctally(folder, "--sink", sink.url)}
        agents = {**OURS, **pushing, "collectd": Collectd}
        running, count = stack.enter_context(watched(agents, 1000, separate=True))
        steady = measure_running("1,000 idle workers of one process each", running, count)
        judge_cpu(steady, 10)
        judge_cpu(steady, 8, pushing)
        for name in *OURS, *pushing:
            judge(f"peak MiB of {name}", steady[name][1], 20 if name in pushing else 12, False)

        growing = measure_running(
            "The same, with a new worker every second", running, count, lambda: start_one_a_second(stack)
        )
        for name in *OURS, *pushing:
            judge(f"{name}: CPU over the steady cost", growing[name][0] / steady[name][0], 1.2, False)
        for name, agent in running.items():
            wait_for(lambda: agent.counted() == count + SECONDS, f"{name} to count them all", pause=0.5)
        assert sum(found["state"] == "running" for found in sink.reports(MARK)) == count + SECONDS


def case_churn():
    print("\n100,000 short-lived children, sampled every 10 ms")
    with worker(MARK, "waited 10000 0 say warm hear waited 100000 0 say done hear") as churn:
        agent = Proctally(new_folder(), "--interval=10ms")
        churn.stdout.readline()
        before = agent.memory_mib("VmRSS")
        churn.stdin.write(b"\n")
        churn.stdout.readline()
        after = agent.memory_mib("VmRSS")
        assert agent.counted() > 0
        agent.stop()
    print(f"  RSS {before:.2f} MiB before, {after:.2f} MiB after")
    judge("RSS after over before", after / before, 1.05, False)


def case_names():
    """The first 10,000 fill what is bounded."""
    for title, options in {"the kernel tracer": (), "perf": ("--no-bpf",)}.items():
        print(f"\n100,000 programs with different names, followed by {title}")
        folder = new_folder()
        (folder / MARK).symlink_to(WORKLOADS / "many_names")
        with subprocess.Popen([folder / MARK, folder, "10000", "100000"], **PIPES) as starter:
            agent, figures = Proctally(folder, *options), []
            wait_for(lambda: agent.counted() == 1, "the agent to find the worker")
            for _ in range(2):
                tell(starter)
                starter.stdout.readline()
                time.sleep(6)
                (dump,) = folder.glob("*.json")
                figures.append((agent.memory_mib("VmRSS"), dump.stat().st_size))
            counted = sum(row.get("processes", 0) for row in read_reports(dump)[0]["programs"])
            agent.stop()
        (before_mib, before_bytes), (after_mib, after_bytes) = figures
        print(f"  {counted} counted; RSS {before_mib:.2f} to {after_mib:.2f} MiB; "
              f"report {before_bytes} to {after_bytes} bytes")
        judge("RSS after over before", after_mib / before_mib, 1.05, False)
        judge("report after over before", after_bytes / before_bytes, 1.2, False)


def wall_seconds(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def interleave(commands, rounds, figure=wall_seconds):
    """Each command's figures, from rounds that start with a different one each."""
    names = list(commands)
    figures = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            figures[name].append(figure([str(word) for word in commands[name]]))
    return figures


def launchers():
    run = [AGENT, "run", "--state-dir", new_folder()]
    return {
        "time": ["/usr/bin/time"],
        "run": [*run, "--"],
        "run --exact": [*run, "--exact", "--"],
        "run --exact --no-bpf": [*run, "--exact", "--no-bpf", "--"],
    }


def case_start():
    print("\nThe command `true`, median of 100")
    figures = interleave({name: [*words, "true"] for name, words in launchers().items()}, 100)
    medians = {name: statistics.median(seconds) * 1000 for name, seconds in figures.items()}
    for name, ms in medians.items():
        print(f"  {name:<26}{ms:>8.1f} ms")
    judge("ms more than time(1)", medians["run"] - medians["time"], 10, False)


def slowdown(title, command, limit, rounds, names=None, prefix=(), **options):
    print(f"\n{title}: time against time(1), median and quartiles of {rounds} rounds")
    figures = interleave(
        {
            name: [*prefix, *words, *command]
            for name, words in launchers().items()
            if not names or name in names
        },
        rounds,
        **options,
    )
    alone = figures.pop("time")
    percents = {
        name: statistics.quantiles([100 * (a / b - 1) for a, b in zip(seconds, alone)])
        for name, seconds in figures.items()
    }
    for name, (low, median, high) in percents.items():
        print(f"  {name:<26}{median:>+7.1f}%  ({low:+.1f} to {high:+.1f})")
    if limit:
        judge("percent slower under the defaults", percents["run"][1], limit, False)


def case_cpu_bound():
    slowdown("A CPU-bound worker", [LOAD, "compute", 1000], 1, SECONDS)


def case_fork_heavy():
    """Wake-ups across CPUs double its time and vary widely. On one CPU it also pays for the agent's work."""
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    slowdown("A fork-heavy worker", [LOAD, "waited", 5000, 0], 3, 2 * SECONDS, prefix=one_cpu)


def case_build():
    """A part of this project's own build, so that there can be many rounds."""
    output = new_folder()
    objects = [f"{output}/obj/core/base/{path.stem}.o" for path in sorted((ROOT / "core/base").glob("*.c"))]
    make = ["env", "-i", "PATH=/usr/bin:/bin", "make", "-s", "-B", "-j2", "-C", ROOT, f"BUILD={output}"]
    slowdown("A build", [*make, *objects], 2, SECONDS, ["time", "run"])


def case_mmap():
    def reported(command):
        return float(subprocess.check_output(command, stderr=subprocess.DEVNULL))

    slowdown(
        "A 4 GiB worker's own mmap calls",
        [PYTHON, "-c", MMAP_TIMER],
        None,
        max(SECONDS // 2, 2),
        ["time", "run"],
        figure=reported,
    )


CASES = {name[5:]: case for name, case in list(globals().items()) if name.startswith("case_")}

if __name__ == "__main__":
    if os.getpid() != 1:
        private = ["--pid", "--fork", "--kill-child", "--mount-proc"] + (
            [] if os.geteuid() == 0 else ["--map-root-user"]
        )
        os.execvp("unshare", ["unshare", *private, sys.executable, *sys.argv])
    with tempfile.TemporaryDirectory() as SCRATCH:
        for case in sys.argv[1:] or CASES:
            CASES[case]()
            reap_orphans()
    sys.exit(1 if missed else 0)
