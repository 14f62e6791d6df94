"""What `make install` lays down. tests/packages/check tries the packages themselves, on a bare system."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BUILD, PYTHON, ROOT, WORKLOADS, needs_root, read_reports, wait_for
from workers import AS_NOBODY, require_tracer


def make(*arguments, **variables):
    settings = [f"{name}={value}" for name, value in variables.items()]
    return subprocess.check_output(["make", *arguments, *settings], cwd=ROOT, text=True,
                                   env={"PATH": os.environ["PATH"]})


def install(**variables):
    make("--old-file=all", "install", BUILD=BUILD, **variables)


@pytest.fixture
def prefix():
    """Unlike tmp_path, other users can read it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        install(PREFIX=f"{folder}/prefix")
        yield Path(folder, "prefix")


def setting(prefix, unit, key):
    """The words of a unit's setting, with the state directory moved under the prefix."""
    text = (prefix / f"lib/systemd/system/{unit}.service").read_text().replace("%S", f"{prefix}/var")
    return shlex.split(re.search(f"^{key}=(.*)", text.replace("\\\n", ""), re.M)[1])


def test_a_moved_prefix_works_with_its_probes(prefix):
    moved = prefix.rename(prefix.with_name("moved away"))
    subprocess.run([ROOT / "tests/packages/try", "python", "node", "jvm"], check=True, timeout=120,
                   env={"PATH": f"{moved}/bin:{os.environ['PATH']}"})


@pytest.mark.parametrize("name, complaint", [("moved", ""), ("moved away", "a folder without a space")])
def test_a_moved_prefix_preloads_its_library_unless_the_loader_cannot_name_it(prefix, name, complaint):
    agent = prefix.rename(prefix.with_name(name)) / "bin/proctally"
    worker = ["grep", "-c", "libproctally-io.so", "/proc/self/maps"]
    command = [agent, "run", "--trace-fs", "--fs-source=libc", "--", *worker]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout == "0\n") == bool(complaint)
    assert complaint in result.stderr and "ld.so" not in result.stderr


def test_destdir_holds_everything_and_an_edited_config_is_kept(tmp_path):
    stage = tmp_path / "a stage"
    config = stage / "etc/proctally/agent.yaml"
    config.parent.mkdir(parents=True)
    config.write_text("job: mine\n")
    install(DESTDIR=stage, PREFIX="/usr")
    assert config.read_text() == "job: mine\n"
    assert config.with_name("sink.yaml").exists()
    unit = (stage / "usr/lib/systemd/system/proctally.service").read_text()
    assert "ExecStart=/usr/bin/proctally watch --config /etc/proctally/agent.yaml " in unit


def test_an_object_is_built_again_only_for_a_new_version_or_a_feature_that_has_come(tmp_path):
    def compiles(**variables):
        target = tmp_path / "obj/core/base/text.o"
        return "text.c" in make(target, BUILD=tmp_path, GENERATED="", CFLAGS="", **variables)

    assert compiles(BPF="no")
    assert not compiles(BPF="no")
    assert compiles(BPF="yes")
    assert compiles(BPF="yes", VERSION="9")


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_link_in_the_installed_manual_leads_somewhere(prefix):
    manual = prefix / "share/doc/proctally"
    links = [(page, page.parent / (path or page.name), anchor) for page in manual.rglob("*.md")
             for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())]
    assert [f"{page.name}: {target.name}#{anchor}" for page, target, anchor in links
            if not target.exists() or (anchor and anchor not in anchors_in(target))] == []
    assert set(manual.glob("docs/*.md")) <= {target for page, target, _ in links if page.name == "README.md"}


def test_the_sinks_unit_starts_with_its_default_config(prefix, spawn):
    command = setting(prefix, "proctally-sink", "ExecStart")
    sink = spawn(*command, "--listen", "127.0.0.1:0", stderr=subprocess.PIPE, text=True)
    assert any("http://127.0.0.1:" in line for line in sink.stderr)
    assert (prefix / "var/proctally-sink/sink.db").exists()


def test_the_agents_unit_counts_a_marked_process_with_its_default_config(prefix, spawn, tmp_path):
    job, dump = f"marked-{os.getpid()}", tmp_path / "dump.json"
    spawn("sleep", 600, env={**os.environ, "PROCTALLY_WATCH": job})
    agent = spawn(*setting(prefix, "proctally", "ExecStart"), "--dump", dump)
    wait_for(lambda: job in [report["job"] for report in read_reports(dump)], "the marked process")
    agent.send_signal(signal.SIGTERM)
    assert agent.wait() == 0


def test_the_agents_unit_reloads_a_good_config_alone_and_needs_no_other_program(prefix, spawn):
    agent = spawn("sleep", 600)

    def reload():
        return subprocess.call(setting(prefix, "proctally", "ExecReload"), timeout=60,
                               env={"PATH": "/none", "MAINPID": str(agent.pid)})

    assert reload() == 0
    assert agent.wait(60) == -signal.SIGHUP

    agent = spawn("sleep", 600)
    (prefix / "etc/proctally/agent.yaml").write_text("intervall: 1s\n")
    assert reload() == 2
    agent.terminate()
    assert agent.wait(60) == -signal.SIGTERM


WORKER = """
import os, subprocess, proctally
os.read(0, 1)
proctally.Counter("rows").add(7)
os.write(os.open("/dev/null", os.O_WRONLY), bytes(50_000_000))
subprocess.run(["java", "-Xmx64m", "Allocate", "1", "wait"], stdout=subprocess.DEVNULL)
"""


@needs_root
def test_another_users_worker_takes_each_of_the_units_capabilities_and_no_more(prefix, spawn, tmp_path):
    require_tracer()
    granted = [name[len("CAP_"):].lower() for name in setting(prefix, "proctally", "CapabilityBoundingSet")]
    shutil.copy(WORKLOADS / "Allocate.class", prefix)
    worker = spawn(*AS_NOBODY, PYTHON, "-c", WORKER, stdin=subprocess.PIPE, cwd=prefix,
                   env={"PATH": os.environ["PATH"], "PYTHONPATH": f"{prefix}/lib/python3/dist-packages"})

    def start(dropped):
        kept = "".join(f",+{name}" for name in granted if name != dropped)
        return spawn("setpriv", "--no-new-privs", "--inh-caps=-all", f"--bounding-set=-all{kept}",
                     prefix / "bin/proctally", "watch", "--pid", worker.pid, "--interval", "50ms",
                     "--report-interval", "50ms", "--state-dir", tmp_path / dropped,
                     "--dump", tmp_path / f"{dropped}.json")

    def is_whole(dropped):
        report, = read_reports(tmp_path / f"{dropped}.json")
        counters = report["counters"]
        return (counters.get("app:rows") == 7 and counters.get("io_write_bytes", 0) >= 50_000_000
                and counters.get('gc_pauses{runtime="jvm"}', 0) > 0
                and "cpu_ns" not in report.get("approximate", {}))

    agents = [start(dropped) for dropped in ["none", *granted]]
    wait_for(lambda: len(list(tmp_path.glob("*.json"))) == len(agents), "every first report")
    os.write(worker.stdin.fileno(), b"\n")
    wait_for(lambda: is_whole("none"), "the tracer, I/O, the JVM's counters and the page")
    worker.stdin.close()
    assert [process.wait(60) for process in [worker, *agents]] == [0] * (1 + len(agents))
    assert is_whole("none")
    assert [dropped for dropped in granted if is_whole(dropped)] == []
