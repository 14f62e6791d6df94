"""Prometheus text from commands, files and URLs."""

import contextlib
import http.server
import json
import os
import threading

import pytest

from library_support import follow, needs_namespaces, own_shm, run, started
from support import PYTHON, ROOT, needs_root, proctally, wait_for
from workers import FAST, PIPES, state_of


def config(tmp_path, **settings):
    """JSON is YAML too."""
    (tmp_path / "agent.yaml").write_text(json.dumps(settings))
    return "--config", tmp_path / "agent.yaml"


@pytest.fixture
def watching(spawn, watch):
    """Watches an idle worker that has these plug-ins."""
    return lambda *plugins: follow(watch, spawn("sleep", "600"), config={"plugins": plugins})


def has_ended(pid):
    try:
        return state_of(pid) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.fixture
def server():
    release = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def handle(self):
            with contextlib.suppress(ConnectionError):  # the agent cuts a flood off
                super().handle()

        def do_GET(self):
            if self.path == "/hang":
                release.wait()
                return
            self.send_response(404 if self.path == "/missing" else 200)
            self.end_headers()
            self.wfile.write(f'asked{{path="{self.path}"}} 1\ngo_memstats_heap_alloc_bytes 2e+06\n'.encode())
            while self.path == "/flood" and not release.is_set():
                self.wfile.write(b"# more\n" * 10_000)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{listener.server_port}"
        release.set()
        listener.shutdown()


def test_a_command_is_told_the_workers_name_and_pids(tmp_path, spawn, watch):
    plugins = [{"command": 'echo "told{name=\\"$PROCTALLY_WORKER\\"} $PROCTALLY_PIDS"'}]
    pids = {name: spawn("sleep", "600").pid for name in ("with", "without")}
    for name, pid in pids.items():
        (tmp_path / name).write_text(str(pid))
    workers = [{"name": name, "pidfile": str(tmp_path / name)} for name in pids]
    workers[0]["plugins"] = plugins
    watcher = watch(config={"workers": workers})
    report = watcher.wait(lambda report: 'app:told{name="with"}' in report["gauges"])
    assert (report["worker"], report["gauges"]['app:told{name="with"}']) == ("with", pids["with"])
    other = watcher.wait(lambda other: other["worker"] == "without" and other["seq"] > report["seq"])
    assert not [key for key in other["gauges"] if key.startswith("app:")]


def test_the_example_command_counts_descriptors(spawn, watch):
    worker = spawn("sleep", "600")
    watcher = follow(watch, worker, config={"plugins": [{"command": str(ROOT / "docs/examples/open-files")}]})
    descriptors = f"/proc/{worker.pid}/fd"
    watcher.wait(lambda report: report["gauges"].get("app:open_files") == len(os.listdir(descriptors)))


def test_a_file_written_at_the_very_end_is_in_the_last_report(tmp_path):
    options = ("--worker", "a/b", *FAST, *config(tmp_path, plugins=[{"file": "${worker}.prom"}]))
    script = "until grep -qs plugin:1 run.json; do sleep 0.02; done; echo rows_total 12 >a%2Fb.prom"
    report, result = run(tmp_path, "sh", "-c", script, options=options, cwd=tmp_path)
    assert report["counters"]["app:rows_total"] == 12
    assert "plugin:1" not in report["unavailable"] and result.stderr == ""


def test_watch_counts_growth_since_the_attach_and_across_a_reset(tmp_path, watching):
    def publish(count):
        (tmp_path / "new").write_text(f"rows_total {count}\n")
        (tmp_path / "new").rename(tmp_path / "rows.prom")

    publish(100)
    watcher = watching({"file": str(tmp_path / "rows.prom")})
    for count, total in [(100, 0), (130, 30), (4, 34)]:
        publish(count)
        watcher.wait(lambda report: report["counters"].get("app:rows_total") == total)


def test_a_url_gives_series_and_gos_heap(watching, server):
    watcher = watching({"url": server + "/metrics"})
    gauges = watcher.wait(lambda report: 'app:asked{path="/metrics"}' in report["gauges"])["gauges"]
    assert gauges['heap_used_bytes{runtime="go"}'] == 2_000_000
    assert not gauges.get('heap_used_bytes{runtime="native"}')


@pytest.mark.parametrize(
    "plugin, words",
    [
        ({"command": "sleep 600", "timeout": "100ms"}, "timeout"),
        ({"command": "exec sleep 600 >&- 2>&-", "timeout": "100ms"}, "timeout"),
        ({"command": "yes 'a 1'"}, "limit of 4"),
        ({"command": "yes >&2"}, "limit of 4"),
        ({"command": "seq -f 'a%g 1' 6000"}, "limit of 5000"),
        ({"command": "echo a 1; echo first >&2; echo broken >&2; exit 3"}, "exited with 3: broken"),
        ({"command": "echo a b"}, "line 1"),
        ({"file": "/dev/zero"}, "not a plain file"),
        ({"file": "/nonexistent/a.prom"}, "No such file"),
        ({"url": "/hang", "timeout": "100ms"}, "timeout"),
        ({"url": "/flood"}, "limit of 4"),
        ({"url": "/missing"}, "404"),
    ],
    ids=lambda value: next(iter(value.values())) if isinstance(value, dict) else "",
)
def test_a_failing_plugin_is_reported_and_the_rest_go_on(watching, server, plugin, words):
    plugin = {
        "name": "bad",
        "timeout": "60s",
        **plugin,
        **({"url": server + plugin["url"]} if "url" in plugin else {}),
    }
    watcher = watching(plugin, {"command": "echo now $(date +%s%N)"})
    report = watcher.wait(lambda r: "plugin:bad" in r.get("unavailable", {}) and "app:now" in r["gauges"])
    assert words in report["unavailable"]["plugin:bad"]
    later = watcher.wait(lambda later: later["gauges"].get("app:now", 0) > report["gauges"]["app:now"])
    assert [key for key in later["gauges"] if key.startswith("app:")] == ["app:now"]
    watcher.stop()


def test_a_hanging_command_neither_holds_up_run_nor_outlives_it(tmp_path):
    plugin = {"command": f"cd {tmp_path}; sleep 600 & echo $! >new; mv new pid; wait", "timeout": "1h"}
    script = f"until [ -e {tmp_path}/pid ]; do sleep 0.02; done; exit 4"
    report, _ = run(tmp_path, "sh", "-c", script, options=config(tmp_path, plugins=[plugin]), status=4)
    assert "cut off" in report["unavailable"]["plugin:1"]
    wait_for(lambda: has_ended(int((tmp_path / "pid").read_text())), "the command to end")


def test_a_command_is_not_counted_probed_or_left_with_the_agents_signals(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    command = f"""
        while read -r name mask; do
            case $name in SigBlk:|SigIgn:) echo ${{name%:}}_total $((0x$mask & 0x7fffffff));; esac
        done </proc/$$/status
        if mkdir {tmp_path}/once; then
            {PYTHON} -c 'import time\nwhile time.process_time() < 0.3: pass'
            echo >{tmp_path}/fifo
        fi"""
    plugin = {"command": command, "timeout": "60s"}
    options = ("--probe", "python", *config(tmp_path, plugins=[plugin]))
    report, _ = run(tmp_path, "cat", tmp_path / "fifo", options=options)
    assert report["counters"]["cpu_ns"] < 150e6 and 'gc_pauses{runtime="python"}' not in report["counters"]
    assert report["counters"]["app:SigBlk_total"] == report["counters"]["app:SigIgn_total"] == 0


@pytest.mark.parametrize("plugin", [{}, {"command": "true", "file": "a"}, {"file": ""}])
def test_a_plugin_needs_exactly_one_source(tmp_path, plugin):
    result = proctally("watch", "--pid", os.getpid(), *config(tmp_path, plugins=[plugin]), status=2)
    assert "agent.yaml:1:" in result.stderr and "exactly one" in result.stderr


@pytest.mark.parametrize("command", ["run", "watch"])
def test_the_file_of_an_earlier_worker_is_not_counted_again(tmp_path, spawn, launch, watch, command):
    rows, pidfile = tmp_path / "rows.prom", tmp_path / "pid"
    rows.write_text("rows_total 100\n")
    os.utime(rows, (0, rows.stat().st_mtime - 1))
    plugins = [{"file": str(rows)}]
    if command == "run":
        agent = launch("--worker", "w", *config(tmp_path, plugins=plugins), "--", "cat", **PIPES)
    else:
        idle = {"name": "idle", "pid": spawn("sleep", "600").pid}
        agent = watch(config={"workers": [idle, {"name": "w", "pidfile": str(pidfile), "plugins": plugins}]})
        agent.wait()
        pidfile.write_text(str(spawn("sleep", "600").pid))
    agent.wait(lambda report: "older than" in report["unavailable"].get("plugin:1", ""), worker="w")
    (tmp_path / "new").write_text("rows_total 7\n")
    (tmp_path / "new").rename(rows)
    report = agent.wait(lambda report: "app:rows_total" in report["counters"], worker="w")
    assert report["counters"]["app:rows_total"] == 7


def test_a_counter_that_first_appears_after_the_attach_counts_from_zero(tmp_path, watching):
    (tmp_path / "a.prom").write_text("up 1\n")
    watcher = watching({"file": str(tmp_path / "a.prom")})
    watcher.wait(lambda report: "app:up" in report["gauges"])
    (tmp_path / "a.prom").write_text("errors_total 3\n")
    report = watcher.wait(lambda report: "app:errors_total" in report["counters"])
    assert report["counters"]["app:errors_total"] == 3


def outcome(watcher):
    """The fault of the one plug-in, or "answered" once it has given its gauge."""
    report = watcher.wait(lambda each: "app:level" in each["gauges"] or "plugin:1" in each["unavailable"])
    return report["unavailable"].get("plugin:1", "answered")


@needs_root
@pytest.mark.parametrize("path", ["file", "folder/a.prom", "chain"])
@pytest.mark.parametrize(
    "linker, owner, words", [(65534, 0, "one user's link"), (65534, 65534, "answered"), (0, 1, "answered")]
)
def test_a_users_link_leads_only_to_that_users_file(tmp_path, watching, path, linker, owner, words):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/a.prom").write_text("level 1\n")
    os.chown(tmp_path / "real/a.prom", owner, -1)
    for name, target in {"file": tmp_path / "real/a.prom", "folder": "real"}.items():
        (tmp_path / name).symlink_to(target)
        os.lchown(tmp_path / name, linker, -1)
    (tmp_path / "chain").symlink_to("file")
    assert words in outcome(watching({"file": str(tmp_path / path)}))


def test_a_loop_of_links_is_reported(tmp_path, watching):
    (tmp_path / "loop").symlink_to("loop/a.prom")
    assert "Too many levels" in outcome(watching({"file": str(tmp_path / "loop")}))


@needs_namespaces
def test_a_file_in_a_container_is_reached_through_proc(spawn, watch):
    worker = started(spawn, *own_shm("sh", "-c", "echo level 1 >/dev/shm/a.prom; echo ready; read _"))
    plugin = {"file": "/proc/${pid}/root/dev/shm/a.prom"}
    assert outcome(follow(watch, worker, config={"plugins": [plugin]})) == "answered"


def test_a_gauge_that_arrives_while_the_worker_is_idle_is_in_the_last_report(tmp_path, launch):
    # The second reading begins only once a sample has taken in the first.
    plugin = {"command": f"cd {tmp_path}; sleep 0.2; echo level 7; echo >>readings", "interval": "100ms"}
    agent = launch("--report-interval=1h", *config(tmp_path, plugins=[plugin]), "--", "cat", **PIPES)
    wait_for(lambda: (tmp_path / "readings").exists() and (tmp_path / "readings").stat().st_size > 1)
    agent.process.stdin.close()
    assert agent.finish()[0]["gauges"]["app:level"] == 7
