"""What workers publish through the library, as reports show it."""

import math
import os
import random
import shutil
import signal
import subprocess
import sys

import pytest

from inproc_support import FAST, SELDOM, Watcher, Worker, own_shm, needs_namespaces, python, run
from sink_server import SinkServer
from support import AGENT, BUILD, PYTHON, ROOT, WORKLOADS, needs_root, proctally, read_reports, wait_for

PUBLISH = WORKLOADS / "publish"


@pytest.mark.parametrize("pace", [FAST, SELDOM], ids=["often", "seldom"])
@pytest.mark.parametrize("ending", ["exit", "_exit", "kill"])
def test_every_add_of_every_thread_and_fork_is_counted(tmp_path, ending, pace):
    report, _ = run(tmp_path, PUBLISH, "add", 4, 8, 1_000_000, ending, options=pace)
    assert report["counters"]["app:adds"] == 32_000_000
    turns = report["summaries"]["app:turns"]
    assert (turns["count"], turns["sum"]) == (32_000, 32 * sum(range(1001)))


@pytest.mark.parametrize("arguments", [("add", 4, 8, 20_000, "exit"), ("churn", 20)])
def test_thread_sanitizer_is_clean(tmp_path, monkeypatch, arguments):
    # A forked child cannot join its parent's threads, which would pass for a leak.
    monkeypatch.setenv("TSAN_OPTIONS", "atexit_sleep_ms=0 report_thread_leaks=0")
    # Older sanitizers cannot start under the address randomization of newer kernels.
    _, result = run(tmp_path, "setarch", "-R", WORKLOADS / "publish-tsan", *arguments)
    assert "ThreadSanitizer" not in result.stderr


def test_forks_amid_new_series_lose_nothing(tmp_path):
    counters = run(tmp_path, PUBLISH, "churn", 100, options=FAST)[0]["counters"]
    assert counters["app:children"] == 100
    assert [counters[f'app:made{{n="{n}"}}'] for n in range(500)] == [2] * 500


def test_updates_make_no_system_call(tmp_path):
    report, result = run(tmp_path, PUBLISH, "sandboxed", status=None)
    if result.returncode == 77:
        pytest.skip("strict seccomp is not available")
    assert result.returncode == 0
    assert report["counters"]["app:adds"] == report["summaries"]["app:sizes"]["count"] == 60


def counted_unseen(tmp_path, spawn, *command):
    """The adds that `run` reports of a command that begins and ends while the sampler is stopped."""
    script = 'echo ready; read _; "$@" | cat; echo done; cat'
    dump = tmp_path / "dump.json"
    worker = Worker(spawn, AGENT, "run", "--dump", dump, "--", "sh", "-c", script, "sh", *command)
    wait_for(lambda: read_reports(dump), "the first report")
    sampler = int(subprocess.check_output(["pgrep", "-nP", str(worker.process.pid)]))
    os.kill(sampler, signal.SIGSTOP)
    worker.step()
    assert worker.process.stdout.readline() == "done\n"
    os.kill(sampler, signal.SIGCONT)
    worker.finish()
    return read_reports(dump)[0]["counters"]["app:adds"]


def observing(values):
    return python(
        f"""
        values, summary = {values!r}, p.Summary("s")
        for value in values[os.fork() == 0::2]:
            summary.observe(value)
    """
    )


def assert_quantiles(summary, values):
    assert summary["count"] == len(values)
    assert summary["sum"] == pytest.approx(math.fsum(values))
    for rank in (0.5, 0.9, 0.99):
        truth = sorted(values)[math.ceil(rank * len(values)) - 1]
        assert summary["quantiles"][str(rank)] == pytest.approx(truth, rel=0.01, abs=0)


def test_quantiles_are_within_a_percent_over_processes_and_workers(tmp_path):
    seeded = random.Random(6)
    shares = {
        "wide": [seeded.lognormvariate(0, 8) for _ in range(3000)],
        "signed": [seeded.gauss(-5, 10) for _ in range(3000)] + [0.0] * 100,
    }
    with SinkServer(tmp_path) as sink:
        for worker, values in shares.items():
            options = ("--job", "etl", "--worker", worker, "--sink", sink.url, "--flush-timeout", "60s")
            assert_quantiles(
                run(tmp_path, *observing(values), options=options)[0]["summaries"]["app:s"], values
            )
        assert_quantiles(sink.totals()["summaries"]["app:s"], sum(shares.values(), []))


def test_a_summary_too_wide_for_its_blocks_keeps_its_count_and_says_so(tmp_path):
    report, _ = run(tmp_path, *observing([2.0**power for power in range(-600, 600)]))
    assert report["summaries"]["app:s"]["count"] == 1200
    assert "orders of magnitude" in report["approximate"]["app:s"]


def test_names_and_labels_arrive_as_text(tmp_path):
    dump = tmp_path / "out.prom"
    result = proctally(
        "run",
        "--dump",
        dump,
        "--",
        *python(
            """
        import ctypes
        p.Counter("odd", {"v": 'a"\\\\\\n<b>'}, help="Odd ones.").add(2)
        for raw in (b"\\xfe", b"\\xff"):
            handle = p.library.proctally_counter_get(b"raw", (ctypes.c_char_p * 3)(b"v", raw))
            p.library.proctally_counter_add(handle, 3)
        try:
            p.Gauge("no good")
        except ValueError:
            p.Counter("refused").add()
    """
        ),
    )
    samples = dict(line.rsplit(" ", 1) for line in dump.read_text().splitlines() if line[0] != "#")
    by_name = {key.split("{")[0].removesuffix("_total"): (key, value) for key, value in samples.items()}
    assert r'v="a\"\\\n<b>"' in by_name["odd"][0]
    assert [by_name[name][1] for name in ("odd", "raw", "refused")] == ["2", "6", "1"]
    assert " Odd ones.\n" in dump.read_text()
    assert "no good: a name takes letters" in result.stderr


def test_schemes_runtimes_and_cache_tiers(tmp_path):
    counters = run(
        tmp_path,
        *python(
            """
        s3 = p.Scheme("s3")
        s3.read(100, 3), s3.write(7), s3.large_read(2)
        p.Runtime("lua").pause(5000, 2)
        disk = p.Cache("c", "disk", "row")
        disk.hit(9), disk.spill_read(4), disk.spill_write(6)
        reader = p.Reader("cache_saved_ns", {"cache": "c"})
        reader.reset(), disk.hit(1)
        assert (reader.change(), reader.value()) == (1, 1)
    """
        ),
    )[0]["counters"]
    scheme = ("read_bytes", "read_ops", "write_bytes", "write_ops", "large_read_ops")
    assert [counters[f'fs_{name}{{scheme="s3",source="app"}}'] for name in scheme] == [100, 3, 7, 1, 2]
    assert [counters[f'gc_{name}{{runtime="lua"}}'] for name in ("pause_ns", "pauses")] == [5000, 2]
    assert counters['cache_hits{cache="c",level="row",tier="disk"}'] == 2
    times = [counters[f'cache_{name}_ns{{cache="c"}}'] for name in ("saved", "spill_read", "spill_write")]
    assert times == [10, 4, 6]


def test_a_process_that_dies_or_execs_keeps_its_counters_and_drops_its_gauges(tmp_path, spawn):
    dump = tmp_path / "dump.json"
    worker = Worker(
        spawn,
        AGENT,
        "run",
        "--dump",
        dump,
        *FAST,
        "--",
        *python(
            """
        count, level = p.Counter("count"), p.Gauge("level")
        level.set(0.5)
        if os.fork() == 0:
            count.add(3), level.set(10)
            if os.fork() == 0:
                count.add(4), level.set(100)
                print("ready", flush=True)
                os.read(0, 1)
                os._exit(0)
            os.wait()
            os.read(0, 1)
            os.execvp("cat", ["cat"])
        os.wait()
    """
        ),
    )
    for level in (110.5, 10.5, 0.5):
        wait_for(lambda: any(r["gauges"].get("app:level") == level for r in read_reports(dump)), level)
        worker.step()
    worker.finish()
    assert read_reports(dump)[0]["counters"]["app:count"] == 7


def test_a_runtimes_heap_takes_the_place_of_the_native_one_until_an_exec(tmp_path, spawn):
    def heaps(report):
        return {key: value for key, value in report["gauges"].items() if key.startswith("heap_used")}

    script = 'p.Runtime("lua").heap(100); print("ready", flush=True); input(); os.execvp("cat", ["cat"])'
    worker = Worker(spawn, *python(script))
    watcher = Watcher(spawn, tmp_path, "--pid", worker.process.pid)
    assert heaps(watcher.until(lambda report: True)) == {'heap_used_bytes{runtime="lua"}': 100}
    worker.step()
    watcher.until(lambda report: list(heaps(report)) == ['heap_used_bytes{runtime="native"}'])


def test_both_of_two_nested_runs_count_everything(tmp_path):
    inner = tmp_path / "inner.json"
    command = (AGENT, "run", "--dump", inner, *SELDOM, "--", PUBLISH, "add", 20, 1, 50_000, "_exit")
    outer, _ = run(tmp_path, *command, options=FAST)
    assert outer["counters"]["app:adds"] == read_reports(inner)[0]["counters"]["app:adds"] == 1_000_000


def test_a_neighbours_counts_stay_out(tmp_path, spawn):
    neighbour = Worker(
        spawn, AGENT, "run", "--", "sh", "-c", f"echo ready; read _; {PUBLISH} add 1 1 5 exit; cat"
    )
    script = f"{PUBLISH} add 1 1 7 exit; echo ready; cat"
    worker = Worker(spawn, AGENT, "run", "--dump", tmp_path / "dump.json", "--", "sh", "-c", script)
    neighbour.step()
    neighbour.finish()
    worker.finish()
    assert read_reports(tmp_path / "dump.json")[0]["counters"]["app:adds"] == 7


@pytest.mark.parametrize(
    "wrapper",
    [
        ("env", "-i"),
        ("setsid", "--fork", "env", "-i"),
        pytest.param(("unshare", "-mpf", "--mount-proc"), marks=needs_namespaces),
    ],
    ids=["no-environment", "orphan", "pid-namespace"],
)
def test_children_that_no_sample_sees_are_counted(tmp_path, spawn, wrapper):
    assert counted_unseen(tmp_path, spawn, *wrapper, PUBLISH, "add", 3, 1, 5, "exit") == 15


def test_a_child_whose_parent_ends_as_it_makes_its_page_is_counted(tmp_path, spawn):
    assert counted_unseen(tmp_path, spawn, "env", "-i", WORKLOADS / "orphan") == 15


def test_run_with_its_standard_streams_closed_still_counts(tmp_path):
    command = [AGENT, "run", "--dump", tmp_path / "dump.json", "--", PUBLISH, "add", "2", "1", "5", "exit"]
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command], check=True)
    assert read_reports(tmp_path / "dump.json")[0]["counters"]["app:adds"] == 10


@needs_root
def test_a_child_of_another_user_is_counted(tmp_path, spawn):
    assert counted_unseen(tmp_path, spawn, *python('os.setuid(65534); p.Counter("adds").add(4)')) == 4


STEPPING = f"""
    count = p.Counter("adds")
    count.add(1000)
    print("ready", flush=True)
    for _ in sys.stdin:
        count.add(1)
        assert os.system("{PUBLISH} add 2 1 10 kill") == 0
    count.add(300)
"""


@pytest.mark.parametrize("contained", [False, pytest.param(True, marks=needs_namespaces)])
def test_watch_counts_from_the_attach_to_the_end(tmp_path, spawn, contained):
    command = python(STEPPING)
    worker = Worker(
        spawn, *(own_shm(*command, unshare="-mpf --mount-proc --kill-child") if contained else command)
    )
    watcher = Watcher(spawn, tmp_path, "--pid", worker.process.pid)
    watcher.until(lambda report: report["counters"].get("app:adds") == 0)
    worker.step()
    worker.step()
    worker.finish()
    assert watcher.last()["counters"]["app:adds"] == 2 * 21 + 300


@needs_namespaces
def test_watch_follows_a_process_into_a_container(tmp_path, spawn):
    script = 'p.Counter("adds").add(3); sys.stdin.read(); p.Counter("adds").add(4)'
    worker = Worker(spawn, "sh", "-c", 'echo ready; read _; exec "$@"', "sh", *own_shm(*python(script)))
    watcher = Watcher(spawn, tmp_path, "--pid", worker.process.pid)
    worker.step()
    watcher.until(lambda report: report["counters"].get("app:adds") == 3)
    worker.finish()
    assert watcher.last()["counters"]["app:adds"] == 7


def test_a_restarted_agent_goes_on_without_loss_or_repeat(tmp_path, spawn):
    worker = Worker(spawn, *python(STEPPING))
    first = Watcher(spawn, tmp_path, "--pid", worker.process.pid)
    worker.step()
    before = first.until(lambda report: report["counters"].get("app:adds") == 21)
    first.process.terminate()
    first.last()
    second = Watcher(spawn, tmp_path, "--pid", worker.process.pid)
    worker.finish()
    after = second.last()
    assert (after["attempt"], after["counters"]["app:adds"]) == (before["attempt"], 321)


@needs_namespaces
@pytest.mark.parametrize(
    "script, most",
    [
        ("for _ in $(seq 20); do $0 add 2 1 1 exit; done", 0),
        ("for _ in $(seq 20); do $0 add 2 1 1 kill; done", 2),
        ("$0 add 200 1 1 _exit; $0 add 0 1 1 exit", 0),
        ("$1 run --quiet -- $1 run --quiet -- $0 add 20 1 1 kill", 0),
    ],
    ids=["exits", "kills", "forks", "runs"],
)
def test_litter_does_not_grow(script, most):
    command = own_shm("sh", "-ec", f"{script}; ls /dev/shm", PUBLISH, AGENT, size="256m")
    assert len(subprocess.check_output(command).split()) <= most


@pytest.mark.parametrize(
    "wrapper",
    [
        pytest.param(own_shm(size="4k"), marks=needs_namespaces),
        pytest.param(own_shm(size="32k"), marks=needs_namespaces),
        pytest.param(own_shm(size="1m,ro"), marks=needs_namespaces),
        ["prlimit", "--fsize=4096"],
    ],
    ids=["full", "fills", "read-only", "file-size-limit"],
)
def test_a_worker_with_no_room_for_a_page_is_unharmed(wrapper):
    subprocess.run([*wrapper, PUBLISH, "add", "2", "2", "2000", "exit"], check=True)
    subprocess.run([*wrapper, PUBLISH, "churn", "5"], check=True)


@needs_namespaces
def test_children_with_no_room_add_to_their_parents_page(tmp_path):
    script = """
        count = p.Counter("adds")
        with open("/dev/shm/filler", "wb", buffering=0) as filler:
            filler.write(bytes(1 << 20))
        if os.fork() == 0:
            count.add(5)
        else:
            os.wait()
    """
    command = own_shm(AGENT, "run", "--dump", tmp_path / "dump.json", "--", *python(script), size="64k")
    assert "shares its parent's" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert read_reports(tmp_path / "dump.json")[0]["counters"]["app:adds"] == 5


def test_the_example_cache_fills_and_stays_full(tmp_path, spawn):
    def size():
        return [
            r.get("gauges", {}).get('cache_size_bytes{cache="results",tier="memory"}') for r in sink.reports()
        ]

    def lookups():
        counters = sink.totals()["counters"].items()
        return sum(value for key, value in counters if key.startswith(("cache_hits", "cache_misses")))

    with SinkServer(tmp_path) as sink:
        options = ("--job", "etl", "--sink", sink.url, "--flush-timeout", "60s", *FAST)
        agent = spawn(
            AGENT,
            "run",
            *options,
            "--",
            BUILD / "examples/cache",
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        # 1 and 5 hit. 6 evicts 2, which returns and evicts 3. 7 evicts 4.
        for number, (key, entries) in enumerate(
            zip([1, 2, 3, 4, 5, 1, 6, 2, 7, 5], [1, 2, 3, 4] + [5] * 6), 1
        ):
            print(key, file=agent.stdin, flush=True)
            wait_for(lambda: size() == [entries * 1024] and lookups() == number, f"lookup {number}")
        summary = agent.communicate()[1]
        counters = {key.split("{")[0]: value for key, value in sink.totals()["counters"].items()}
    expected = {"hits": 2, "misses": 8, "evicted_hits": 1, "writes": 8, "evictions": 3}
    expected |= {"saved_ns": 6_000_000, "missed_ns": 2_000_000}
    assert {name: counters[f"cache_{name}"] for name in expected} == expected
    assert "results" in summary and "20" in summary


def test_the_cpp_example(tmp_path):
    report, _ = run(tmp_path, BUILD / "examples/requests")
    assert report["counters"]['app:requests{route="/search"}'] == 100
    assert_quantiles(report["summaries"]["app:reply_bytes"], [7 * n for n in range(1, 101)])


def test_the_python_module_installs_with_pip_and_runs_the_example(tmp_path):
    source = tmp_path / "source"
    for folder in ("collectors/inproc", "core/model"):
        shutil.copytree(ROOT / folder, source / folder)
    shutil.copy(ROOT / "Makefile", source)
    subprocess.run(
        [
            PYTHON,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-index",
            "--no-build-isolation",
            "--no-cache-dir",
            "--target",
            tmp_path / "site",
            source / "collectors/inproc/python",
        ],
        check=True,
    )
    assert (tmp_path / "site/proctally/py.typed").exists()
    report, _ = run(
        tmp_path, "env", f"PYTHONPATH={tmp_path}/site", sys.executable, ROOT / "docs/examples/loader.py"
    )
    assert report["counters"]['app:rows{table="clicks"}'] == 20_000
    assert report["counters"]['fs_read_bytes{scheme="s3",source="app"}'] == 160_000


@pytest.mark.parametrize("static", [False, True])
def test_an_installed_library_builds_through_pkg_config(tmp_path, monkeypatch, static):
    prefix = tmp_path / "stage/opt"
    subprocess.run(
        [
            "make",
            "-s",
            "-o",
            "all",
            "install-inproc",
            f"BUILD={BUILD}",
            "PREFIX=/opt",
            f"DESTDIR={prefix.parent}",
        ],
        cwd=ROOT,
        check=True,
    )
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "lib/pkgconfig"))
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", *["--static"] * static, "proctally"])
    subprocess.run(
        [
            "cc",
            ROOT / "docs/examples/cache.c",
            *["-static"] * static,
            *flags.split(),
            "-o",
            tmp_path / "cache",
        ],
        check=True,
    )
    report, _ = run(tmp_path, "env", f"LD_LIBRARY_PATH={prefix}/lib", tmp_path / "cache", input="1 1 1")
    assert report["counters"]['cache_hits{cache="results",tier="memory"}'] == 2


def test_the_library_needs_only_libc_and_exports_only_its_own_names():
    dynamic = subprocess.check_output(["readelf", "-d", BUILD / "libproctally.so"], text=True).splitlines()
    needed = [line.split("[")[1] for line in dynamic if "NEEDED" in line]
    assert needed and all(name.startswith(("libc.so", "ld-linux")) for name in needed)
    names = subprocess.check_output(
        ["nm", "-gj", "--defined-only", BUILD / "libproctally.a"], text=True
    ).split()
    assert names and all(name.startswith("proctally_") for name in names)


def test_python_objects_can_be_pickled_into_another_process(tmp_path):
    child = python("""
        import copy, pickle
        rows, cache, reader = pickle.load(sys.stdin.buffer)
        rows.add(2), cache.miss()
        assert reader.value() == copy.copy(reader).value() == 2""")
    parent = python("""
        import pickle, subprocess
        labels = {"table": "a"}
        objects = p.Counter("rows", labels), p.Cache("c"), p.Reader("rows", labels)
        labels["table"] = "b"
        objects[0].add(1)
        subprocess.run(sys.argv[1:], input=pickle.dumps(objects), check=True)""")
    counters = run(tmp_path, *parent, *child)[0]["counters"]
    assert (counters['app:rows{table="a"}'], counters['cache_misses{cache="c"}']) == (3, 1)
