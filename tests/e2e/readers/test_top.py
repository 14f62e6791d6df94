"""`proctally top`, in tmux and in a pipe."""

import json
import os
import re
import shlex
import signal
import subprocess

import pytest

from odd_names import run_odd_programs
from shown import assert_shows
from sink_server import SinkServer
from stepped_clock import DAY, SteppedClock
from support import AGENT, MIB, WORKLOADS, proctally, wait_for
from written_reports import GIB, SECOND, report, write_document
from written_runs import attempt

COLOUR = re.compile(r"\x1b\[(?:\d+;)*3[1-6]m")


class Terminal:
    """A tmux server of its own, whose one pane runs `top` and then says how it ended."""

    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", "tmux.socket", *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def start(self, *arguments, width=140, height=30, before="", **variables):
        variables = {"LC_ALL": "C.UTF-8", "TERM": "screen", "NO_COLOR": "", **variables}
        words = ["env", *(f"{name}={value}" for name, value in variables.items()), AGENT, "top", *arguments]
        top = shlex.join(map(str, [*words, "--refresh", "100ms"]))
        script = f"read go; {before} {top}; echo ended with $?; stty -a; sleep 600"
        self.tmux("new-session", "-d", "-x", width, "-y", height, "sh", "-c", f"trap : INT; {script}")
        self.tmux("pipe-pane", f"cat >{shlex.quote(str(self.folder / 'raw'))}")
        self.press("Enter")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.screen(), re.MULTILINE | re.DOTALL), pattern, 30)
        except AssertionError as failure:
            raise AssertionError(f"{failure}\n{self.screen()}") from None

    def expect_rows(self, *names):
        self.expect(r"^WORKER[^\n]*\n" + "".join(rf"{name} [^\n]*\n" for name in names) + "\n")

    def quit(self):
        """Returns every byte that the terminal was sent."""
        self.press("q")
        self.expect("ended with 0")
        wait_for(lambda: b"ended with" in (self.folder / "raw").read_bytes(), "the copy of the output")
        return (self.folder / "raw").read_bytes().decode()


@pytest.fixture
def terminal(tmp_path):
    started = Terminal(tmp_path)
    yield started
    started.tmux("kill-server")


@pytest.fixture
def dump(tmp_path):
    def worker(name, cores, rss_mib, **fields):
        counters, gauges = {"cpu_ns": cores * 100 * SECOND}, {"rss_bytes": rss_mib * MIB}
        return report(name, counters=counters, gauges=gauges, **fields)

    return write_document(
        tmp_path / "dump.json", worker("w1", 1, 300, host="north"), worker("w2", 3, 100, exit={"signal": 9}),
        worker("w10", 2, 200, host="north"), report("w11", unavailable={"cpu": "the reason"}),
        report("solo", job="other"))


def speeding_up(seconds):
    """Idle for 30 s, then two cores and 4 MiB a second, with a quarter of the time in GC."""
    busy = max(seconds - 30, 0)
    rates = {"cpu_ns": 2 * SECOND, "io_read_bytes": 4 * MIB, "gc_pause_ns": SECOND // 4}
    counters = {key: rate * busy for key, rate in rates.items()}
    return report("w0", seconds, attempt="a", seq=seconds + 1, state="running", counters=counters)


def table_of(text):
    headings, *rows = (re.split(r"  +", line) for line in text.splitlines())
    return [dict(zip(headings, row)) for row in rows]


def test_a_live_worker_is_followed_from_the_state_directory_to_its_end(terminal, spawn):
    terminal.start()
    terminal.expect("No reports yet")
    agent = spawn(AGENT, "run", "--job", "etl", "--worker", "w0", "--interval", "100ms", "--report-interval",
                  "100ms", "--", WORKLOADS / "load", "touch", 64, "hear", stdin=subprocess.PIPE)
    terminal.expect(r"^etl .* 1 running")
    terminal.press("Enter")
    terminal.expect(r"^w0 +running +\d\.\d\d +[▁-█]{3,} +6\d\.\d MiB")
    terminal.press("Enter")
    terminal.expect(r"etl / w0.*^State +running for.*^Mem trend +[▁-█]+"
                    r".*^Now +footprint 6\d\.\d MiB, RSS 6\d\.\d MiB")
    agent.communicate(b"\n")
    terminal.expect(r"^State +exit 0 after")
    terminal.press("Escape")
    terminal.expect_rows("w0")
    terminal.press("Left")
    terminal.expect(r"^etl .* 1 exited")
    terminal.quit()


def building(seconds):
    """Runs `gone` for 100 s. From then on it waits for the network, but for half a core in cc1."""
    late = seconds - 100
    nfs = '{scheme="nfs4",source="libc"}'
    counters = {
        "cpu_ns": 100 * SECOND + late * SECOND // 2,
        'wall_ns{state="running"}': 100 * SECOND + late * SECOND // 4,
        'wall_ns{state="network"}': late * SECOND * 3 // 4, "fs_read_bytes" + nfs: GIB + late * 2 * MIB,
        "fs_metadata_ops" + nfs: late * 300, "fs_metadata_ns" + nfs: late * SECOND // 5}
    programs = [{"program": "gone", "cpu_ns": 100 * SECOND},
                {"program": "cc1", "cpu_ns": late * SECOND // 2, "running": 2, "rss_bytes": 64 * MIB},
                {"program": "make", "cpu_ns": 0, "running": 1, "rss_bytes": MIB}]
    return report("w0", seconds, attempt="a", seq=seconds, state="running", counters=counters,
                  programs=programs)


def test_a_worker_shows_what_it_waits_for_now_and_opens_to_its_live_programs(terminal, tmp_path):
    with SinkServer(tmp_path) as sink:
        sink.push(building(100))
        terminal.start(sink.url, "--job", "etl")
        terminal.expect(r"^w0 [^\n]* nothing ")
        terminal.press("Enter")
        terminal.expect(r"^PROGRAM[^\n]*\ncc1 +2 +- +64.0 MiB")
        sink.push(building(110))
        terminal.expect(r"^Time now +25% running, 75% network$"
                        r".*^cc1 +2 +0.50 +64.0 MiB[^\n]*\nmake +1 +0.00 +1.00 MiB[^\n]*\n\n"
                        r"SCHEME[^\n]*\nnfs4 +libc +2.00 MiB +- +300 +20.0%")
        terminal.press("Escape")
        terminal.expect(r"^w0 [^\n]* network 75% ")
        terminal.quit()


def test_the_names_of_real_programs_do_not_act_on_the_terminal(terminal, tmp_path):
    run_odd_programs(tmp_path)
    terminal.start("--job", "odd", height=50)
    terminal.expect("^WORKER.*exit 0")
    terminal.press("Enter")
    terminal.expect(r"^PROGRAM .*^python3 -\?\]0;t\?+長.*^Time ")
    assert not re.search("\x1b\\]0;t|\x9b|[\u200f\u202e\u2066]", terminal.quit())


def test_keys_sort_reverse_filter_and_open(terminal, dump):
    terminal.start(dump, "--job", "etl")
    terminal.expect_rows("w1", "w2", "w10", "w11")
    terminal.expect("^w2 was killed by SIGKILL")
    terminal.press("s", "s")
    terminal.expect_rows("w2", "w10", "w1", "w11")
    terminal.press("r")
    terminal.expect_rows("w1", "w10", "w2", "w11")
    terminal.press("s")
    terminal.expect("MEMv")
    terminal.press("/", "NORTHé", "BSpace", "Enter")
    terminal.expect_rows("w1", "w10")
    terminal.press("/", "q", "Enter")
    terminal.expect("Nothing matches")
    terminal.press("Escape")
    terminal.expect_rows("w1", "w10", "w2", "w11")
    terminal.press("End", "Enter")
    terminal.expect(r"etl / w11.*^Absent +cpu: the reason")
    terminal.press("?")
    terminal.expect("Reverse the order")
    terminal.press("?", "Left", "Up", "Right")
    terminal.expect(r"etl / w2.*^Finding +was killed")
    terminal.quit()


def test_a_run_counts_the_workers_whose_latest_attempt_failed(terminal, tmp_path):
    reports = [report("retried", exit={"code": 1}), report("retried"),
               report("relapsed"), report("relapsed", exit={"code": 1}), report("shot", exit={"signal": 9})]
    dump = write_document(tmp_path / "dump.json", *reports)
    terminal.start(dump)
    terminal.expect(r"^etl .* 1 exited, 2 failed ")
    assert "3 workers, 5 attempts, 2 failed;" in proctally("dump", dump).stdout
    with SinkServer(tmp_path) as sink:
        sink.push(*reports)
        assert sink.jobs()[0]["workers"] == {"running": 0, "exited": 1, "failed": 2, "detached": 0, "lost": 0}


def test_each_execution_of_a_job_with_no_id_is_a_run_that_opens_alone(terminal, tmp_path):
    with SinkServer(tmp_path) as sink:
        sink.push(attempt(0, worker="monday"), attempt(86400, worker="tuesday"))
        terminal.start(sink.url)
        terminal.expect(r"^etl [^\n]* 1 exited [^\n]*\netl [^\n]* 1 exited ")
        terminal.press("j", "Enter")
        terminal.expect_rows("monday")
        terminal.quit()


def test_rows_and_findings_lack_nothing_although_top_reads_fewer_series(terminal, tmp_path):
    jvm, usual = '{runtime="jvm"}', {"cpu_ns": 50 * SECOND, "io_read_bytes": GIB}
    reports = [
        report("w0", exit={"signal": 9}, counters={**usual, "oom_kills": 1},
               peaks={"cgroup_peak_bytes": GIB}),
        report("w1", counters={**usual, "gc_pause_ns" + jvm: 20 * SECOND},
               gauges={"heap_max_bytes" + jvm: GIB, "heap_used_bytes" + jvm: 2 * MIB},
               peaks={"heap_used_peak_bytes" + jvm: GIB, "pss_peak_bytes": MIB,
                      "process_rss_peak_bytes": 3 * MIB}),
        report("w2", counters={**usual, "app:rows": 7},
               gauges={"rss_growth_bytes_per_second": MIB, "rss_bytes": 2 * GIB, "pss_bytes": GIB}),
        report("w3", 300, counters={**usual, 'stall_ns{cause="stopped"}': 200 * SECOND}),
        report("w4", 300, counters={**usual, 'fs_read_bytes{source="app"}': 2 * GIB,
                                    'fs_write_bytes{source="app"}': GIB}),
        *(report(f"w{n}", counters=usual) for n in range(5, 8)),
    ]
    dump = write_document(tmp_path / "dump.json", *reports)
    findings = json.loads(proctally("dump", dump, "--format", "json").stdout)["findings"]
    texts = {finding["worker"]: finding["text"] for finding in findings}
    terminal.start(dump, "--job", "etl", width=200)
    terminal.expect(r"5 findings.*^w1 [^\n]* 3.00 MiB +2.00 MiB")
    for number in range(5):
        terminal.press("Enter")
        terminal.expect(rf"etl / w{number}.*^Finding +{re.escape(texts[f'w{number}'])}$")
        if number == 2:
            terminal.expect("app:rows: 7")
        terminal.press("Left", "Down")


def test_columns_give_way_on_a_narrow_terminal_and_come_back(terminal, dump):
    terminal.start(dump, "--job", "etl", width=80, height=24)
    terminal.expect(r"^WORKER\^ STATE +CORES HISTORY +MEM .*HEAP +GC +READ/S +WRITE/S .*AGE")
    terminal.resize(30, 8)
    terminal.expect(r"^WORKER\^ STATE +CORES +MEM\nw1 +exit 0 +1.00 +300 MiB$.*^\? help")
    for keys in (["Down"], ["Enter"], ["?"], ["x", "Left"]):
        terminal.press(*keys)
        for size in ((1, 1), (12, 3), (2, 40)):
            terminal.resize(*size)
            terminal.press("C-l")
    terminal.resize(200, 50)
    terminal.expect(r"AGE +HOST$.*north$")
    terminal.expect(r"\A([^\n]*\n){49}\? help")
    terminal.quit()


def test_a_long_list_scrolls_with_the_cursor(terminal, tmp_path):
    dump = write_document(tmp_path / "many.json", *(report(f"w{n}") for n in range(500)))
    terminal.start(dump, "--job", "etl", height=14)
    terminal.expect("500 workers")
    terminal.press("NPage", "NPage")
    terminal.expect(r"^w20 [^\n]*\n\? help")
    terminal.press("G")
    terminal.expect(r"^w499 [^\n]*\n\? help")
    terminal.press("Home")
    terminal.expect(r"^WORKER[^\n]*\nw0 ")


def test_rates_are_current_and_outlast_a_sink_that_goes_away(terminal, tmp_path):
    with SinkServer(tmp_path) as sink:
        sink.push(*(speeding_up(seconds) for seconds in (0, 10, 20, 30, 40, 50)))
        terminal.start(sink.url, "--job", "etl")
        terminal.expect(r"^w0 +running +2.00 +▁▁▁██ .* 25.0% +4.00 MiB")
        sink.kill()
        terminal.expect(r"^w0 +running +2.00.*^Figures are .* old. Still trying: cannot read http")
        sink.start()
        sink.push(speeding_up(60))
        terminal.expect(r"▁▁▁███ .*^\? help")

        sink.process.send_signal(signal.SIGSTOP)
        terminal.expect("no answer yet")
        terminal.press("?")
        terminal.expect("Reverse the order")
        terminal.quit()


def test_figures_are_marked_and_truly_dated_while_the_sink_is_away(terminal, tmp_path):
    clock = SteppedClock(tmp_path / "clock")
    with SinkServer(tmp_path) as sink:
        sink.push(speeding_up(40))
        terminal.start(sink.url, "--job", "etl", **clock.environment)
        terminal.expect(r"\Aproctally etl .*^w0 +running")
        sink.kill()
        terminal.expect("Figures are")
        clock.set(-40 * DAY)
        terminal.expect(r"^w0 +running[^\n]* 40 s +- +-$.*^Figures are [\d.]+ m?s old")
        terminal.press("/")
        terminal.expect(r"\Aproctally \(out of date\) etl .*^Filter")
        sink.start()
        terminal.expect(r"\Aproctally etl ")


def test_older_runs_are_listed_on_request(terminal, tmp_path):
    with SinkServer(tmp_path) as sink:
        sink.push(*(report("w", run_id=f"r{n}") for n in range(450)))
        terminal.start(sink.url)
        for shown in 200, 400:
            terminal.expect(f"^{shown} runs, 0 running; m lists older runs$.*^etl +r449 ")
            terminal.press("m")
        terminal.expect("^450 runs, 0 running$")


def test_runs_whose_names_read_alike_open_apart(terminal, tmp_path):
    terminal.start(write_document(tmp_path / "dump.json", report("first", job="a", run_id="b@c"),
                                  report("second", job="a@b", run_id="c")))
    terminal.expect("2 runs")
    terminal.press("Down", "Enter")
    terminal.expect_rows("second")


def test_pause_holds_the_figures(terminal, tmp_path):
    dump = write_document(tmp_path / "dump.json", report("before"))
    terminal.start(dump, "--job", "etl")
    terminal.expect_rows("before")
    terminal.press("p")
    terminal.expect("Paused")
    write_document(dump, report("after"))
    terminal.press("/", "e", "Enter")
    terminal.expect(r'with "e".*^before.*^Paused')
    terminal.press("p")
    terminal.expect_rows("after")


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_control_characters_in_names_never_reach_the_terminal(terminal, tmp_path, locale):
    name = "a\x1b]0;title\x07\x1b[41m\x9b2J\u202e\r\n%s日本z"
    safe = r"a\?\]0;title\?\?\[41m\?+2J\?+%s" + ("日本z" if locale != "C" else r"\?+z")
    dump = write_document(tmp_path / f"{name}.json", report(
        name, job=name, run_id=name, host=name, exceeded={"x": name}, unavailable={name: name}))
    terminal.start(dump, width=300, LC_ALL=locale)
    terminal.expect(rf"^{safe} +{safe} ")
    terminal.press("Enter")
    terminal.expect(rf"^{safe} +exit 0.*over its request: {safe}")
    terminal.press("Enter")
    terminal.expect(rf"^Absent +{safe}: {safe}")
    for output in (terminal.quit(), proctally("top", dump).stdout):
        assert "title" in output
        assert not re.search("\x1b]0|\x07|\x1b\\[41m|\x9b|\u202e", output)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color_is_honoured(terminal, dump, no_color):
    terminal.start(dump, "--job", "etl", NO_COLOR=no_color)
    terminal.expect("SIGKILL")
    assert bool(COLOUR.search(terminal.quit())) == (no_color == "")


def test_an_interrupt_gives_the_terminal_back(terminal, dump):
    terminal.start("-", before=f"cat {shlex.quote(str(dump))} |")
    terminal.expect("^other")
    terminal.press("Down", "Enter")
    terminal.expect_rows("solo")
    terminal.press("C-c")
    terminal.expect(r"ended with \d+.* icanon .* echo ")
    assert "WORKER" not in terminal.screen()


def test_a_terminal_that_cannot_be_drawn_on_is_named(terminal, dump):
    terminal.start(dump, TERM="dumb")
    terminal.expect(r'terminal of type "dumb".*ended with 1')


def test_a_pipe_gets_one_table_with_current_rates(tmp_path):
    with SinkServer(tmp_path) as sink:
        sink.push(report("w0", job="other"), *(speeding_up(seconds) for seconds in (0, 30, 40)))
        proctally("run", "--sink", sink.url, "--flush-timeout", "30s", "--job", "real", "--",
                  WORKLOADS / "load", "burn", 100, "touch", 16)
        etl, other, real = table_of(proctally("top", sink.url).stdout)
        assert (etl["JOB"], etl["CORES"], etl["GC"], etl["READ/S"]) == ("etl", "2.00", "25.0%", "4.00 MiB")
        assert (other["JOB"], other["CORES"], other["MEM"]) == ("other", "-", "-")
        [pulled] = sink.reports("real")
        assert_shows(real["PEAK MEM"], pulled["peaks"]["footprint_peak_bytes"])
        assert_shows(real["CORES"], pulled["counters"]["cpu_ns"] / pulled["elapsed_ms"] / 1e6)
        assert 'no job "gone"' in proctally("top", sink.url, "--job", "gone", status=1).stderr
    assert "cannot read" in proctally("top", sink.url, status=1).stderr
