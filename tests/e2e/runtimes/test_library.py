"""What a worker's calls to the library become in its reports."""

import random
import subprocess

import pytest

from library_support import PUBLISH, SELDOM, assert_quantiles, follow, needs_namespaces, python, run, started
from sink_server import SinkServer
from support import WORKLOADS, proctally
from workers import FAST, PIPES, heard, tell


@pytest.mark.parametrize("pace", [FAST, SELDOM], ids=["often", "seldom"])
@pytest.mark.parametrize("ending", ["exit", "_exit", "kill"])
def test_every_add_of_every_thread_and_fork_is_counted(tmp_path, ending, pace):
    report, _ = run(tmp_path, PUBLISH, "add", 4, 8, 1_000_000, ending, options=pace)
    assert report["counters"]["app:adds"] == 32_000_000
    turns = report["summaries"]["app:turns"]
    assert (turns["count"], turns["sum"]) == (32_000, 32 * sum(range(1001)))


@pytest.mark.needs("library-tsan")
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


def observing(values):
    """A parent and its child observe half of the values each."""
    return python(f"""
        values, summary = {values!r}, p.Summary("s")
        for value in values[os.fork() == 0::2]:
            summary.observe(value)""")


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
    command = python(r"""
        import ctypes
        p.Counter("odd", {"v": 'a"\\\n<b>'}, help="Odd ones.").add(2)
        for raw in (b"\xfe", b"\xff"):
            handle = p.library.proctally_counter_get(b"raw", (ctypes.c_char_p * 3)(b"v", raw))
            p.library.proctally_counter_add(handle, 3)
        try:
            p.Gauge("no good")
        except ValueError:
            p.Counter("refused").add()""")
    result = proctally("run", "--dump", dump, "--", *command)
    samples = dict(line.rsplit(" ", 1) for line in dump.read_text().splitlines() if line[0] != "#")
    by_name = {key.split("{")[0].removesuffix("_total"): (key, value) for key, value in samples.items()}
    assert r'v="a\"\\\n<b>"' in by_name["odd"][0]
    assert [by_name[name][1] for name in ("odd", "raw", "refused")] == ["2", "6", "1"]
    assert " Odd ones.\n" in dump.read_text()
    assert "no good: a name takes letters" in result.stderr


def test_schemes_runtimes_and_cache_tiers(tmp_path):
    command = python("""
        s3 = p.Scheme("s3")
        s3.read(100, 3), s3.write(7), s3.large_read(2)
        p.Runtime("lua").pause(5000, 2)
        disk = p.Cache("c", "disk", "row")
        disk.hit(9), disk.spill_read(4), disk.spill_write(6)
        reader = p.Reader("cache_saved_ns", {"cache": "c"})
        reader.reset(), disk.hit(1)
        assert (reader.change(), reader.value()) == (1, 1)""")
    counters = run(tmp_path, *command)[0]["counters"]
    scheme = ("read_bytes", "read_ops", "write_bytes", "write_ops", "large_read_ops")
    assert [counters[f'fs_{name}{{scheme="s3",source="app"}}'] for name in scheme] == [100, 3, 7, 1, 2]
    assert [counters[f'gc_{name}{{runtime="lua"}}'] for name in ("pause_ns", "pauses")] == [5000, 2]
    assert counters['cache_hits{cache="c",level="row",tier="disk"}'] == 2
    times = [counters[f'cache_{name}_ns{{cache="c"}}'] for name in ("saved", "spill_read", "spill_write")]
    assert times == [10, 4, 6]


def test_a_process_that_dies_or_execs_keeps_its_counters_and_drops_its_gauges(launch):
    command = python("""
        count, level = p.Counter("count"), p.Gauge("level")
        level.set(0.5)
        if os.fork() == 0:
            count.add(3), level.set(10)
            if os.fork() == 0:
                count.add(4), level.set(100)
                os.read(0, 1)
                os._exit(0)
            os.wait()
            os.read(0, 1)
            os.execvp("cat", ["cat"])
        os.wait()""")
    agent = launch("--", *command, **PIPES)
    for level in (110.5, 10.5, 0.5):
        agent.wait(lambda report: report["gauges"].get("app:level") == level)
        tell(agent.process)
    agent.process.stdin.close()
    assert agent.finish()[0]["counters"]["app:count"] == 7


def test_a_runtimes_heap_takes_the_place_of_the_native_one_until_an_exec(spawn, watch):
    def heaps(report):
        return {key: value for key, value in report["gauges"].items() if key.startswith("heap_used")}

    script = 'p.Runtime("lua").heap(100); print("ready", flush=True); input(); os.execvp("cat", ["cat"])'
    worker = started(spawn, *python(script))
    watcher = follow(watch, worker)
    assert heaps(watcher.wait()) == {'heap_used_bytes{runtime="lua"}': 100}
    tell(worker)
    watcher.wait(lambda report: list(heaps(report)) == ['heap_used_bytes{runtime="native"}'])


@needs_namespaces
def test_a_process_keeps_its_heap_while_it_is_exiting(launch):
    """The first process of a PID namespace gives up its memory, and then waits for the rest to be reaped."""
    command = python("""
        import ctypes, signal
        assert ctypes.CDLL(None).unshare(0x20000000) == 0  # CLONE_NEWPID
        reader, writer = os.pipe()
        if (first := os.fork()) == 0:
            p.Runtime("lua").heap(100)
            os.read(reader, 1)
            os._exit(0)
        if (second := os.fork()) == 0:
            signal.pause()
        input()
        os.write(writer, b".")
        os.waitid(os.P_PID, second, os.WEXITED | os.WNOWAIT)
        print("exiting", flush=True)
        sys.stdin.read()
        os.waitpid(second, 0), os.waitpid(first, 0)""")
    heap = 'heap_used_bytes{runtime="lua"}'
    agent = launch("--", *command, **PIPES)
    agent.wait(lambda report: heap in report["gauges"])
    tell(agent.process)
    assert heard(agent.process) == "exiting"
    gauges = agent.fresh()["gauges"]
    agent.process.stdin.close()
    agent.finish()
    assert gauges.get(heap) == 100


@pytest.mark.parametrize("amount, complaint", [(-1, "ValueError: an amount"), (1.5, "TypeError: 'float'")])
def test_python_refuses_an_amount_that_is_not_a_count(amount, complaint):
    result = subprocess.run(python(f"p.Counter('rows').add({amount})"), capture_output=True, text=True)
    assert complaint in result.stderr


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
