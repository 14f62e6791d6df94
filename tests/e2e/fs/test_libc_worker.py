"""The worker behaves with the preloaded library as it does without it."""

import json
import os
import platform
import re
import signal
import subprocess
from pathlib import Path

import pytest

from fs_support import SIZE
from libc_support import ENDS_WITH_AGENT, LIBRARIES, assert_adds_up, blamed, bytes_of, series_of
from library_support import extra_runtime, finish, run
from support import AGENT, PYTHON, ROOT, WORKLOADS, proctally, read_reports, wait_for
from workers import AS_NOBODY, FAST, PIPES, heard, require_tracer, tell

pytestmark = pytest.mark.needs("libc-workloads")

LIBC = ("--trace-fs", "--fs-source=libc")
LIBRARY = LIBRARIES / platform.machine() / "libproctally-io.so"
COPY = "stdio_copy disk/source memory/copy"
COPIED = {"disk": (2 * SIZE, 0), "memory": (0, 2 * SIZE)}

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def build(place, name, *flags, compiler="gcc"):
    (place.folder / name).unlink(missing_ok=True)
    subprocess.run([compiler, "-o", place.folder / name, ROOT / f"tests/libc/{name}.c", *flags], check=True)


def build_copy(place, *flags, **keywords):
    build(place, "stdio_copy", *flags, **keywords)


def copied(place, script=COPY, *options, **keywords):
    """The report of a script that must make the copy, and say nothing."""
    report, result = place.run(f"{script}; test $(stat -c %s memory/copy) = {2 * SIZE}", *options, **keywords)
    assert (result.stdout, result.stderr) == ("", "")
    return report


def symbols(*options):
    return subprocess.check_output(["nm", "-D", "--format=just-symbols", *options], text=True).split()


def test_the_library_needs_only_an_old_libc_and_nothing_that_allocates_locks_or_prints():
    needed = re.findall(r"NEEDED +(\S+)", subprocess.check_output(["objdump", "-p", LIBRARY], text=True))
    assert all(re.match(r"libc\.so\.6$|ld-linux", name) for name in needed)
    imported = dict(name.split("@") for name in symbols("--undefined-only", LIBRARY) if "@" in name)
    assert set(imported) <= {
        *("__cxa_finalize", "__environ", "environ", "__errno_location", "__register_atfork", "_r_debug"),
        *("dirfd", "getauxval", "sched_getcpu", "__stack_chk_fail", "__stack_chk_guard"),
    }
    assert max(int(version.split(".")[1]) for version in imported.values()) <= 17


def test_the_library_exports_only_what_it_wraps():
    libc = next(word for word in Path("/proc/self/maps").read_text().split() if word.endswith("/libc.so.6"))
    of_libc = {name.split("@")[0] for name in symbols("--defined-only", libc)}
    exported = {name.split("@")[0] for name in symbols("--defined-only", LIBRARY)}
    assert exported - of_libc == {"__asan_default_options"}


@pytest.mark.parametrize("options", [(), ("--fs-source=libc",), ("--trace-fs", "--fs-source=kernel"), None])
def test_the_library_is_used_only_when_asked_for_and_needed(tmp_path, options):
    if options is None:
        require_tracer()
    _, result = run(tmp_path, "env", options=("--trace-fs",) if options is None else options)
    assert not re.search("LD_PRELOAD|ASAN_OPTIONS|IO_SEGMENT", result.stdout)


def test_a_plug_in_is_not_counted_with_the_worker(tmp_path):
    config = tmp_path / "agent.yaml"
    command = f"head -c 1000 /dev/zero >/dev/null; touch {tmp_path}/ran"
    config.write_text(json.dumps({"plugins": [{"command": command}]}))
    script = f"until [ -e {tmp_path}/ran ]; do sleep 0.02; done"
    report, _ = run(tmp_path, "sh", "-c", script, options=(*LIBC, *FAST, "--config", config))
    assert bytes_of(report, "device") == {}


def test_the_users_own_preloaded_libraries_work(place):
    build_copy(place)
    script = f"grep -q libjemalloc /proc/self/maps; {COPY}"
    report = copied(place, script, variables=["LD_PRELOAD=libjemalloc.so.2"])
    assert bytes_of(report, "disk", "memory") == COPIED

    script = f"fakeroot sh -ec '{COPY}; chown 7 memory/copy; test $(stat -c %u memory/copy) = 7'"
    assert bytes_of(copied(place, script), "disk", "memory") == COPIED


@pytest.mark.parametrize(
    "compiler, sanitizer, variables",
    [
        ("gcc", "address", ""),
        ("gcc", "address", "ASAN_OPTIONS=detect_leaks=0"),
        ("gcc", "thread", "setarch -R"),
        ("clang", "address,undefined", "setarch -R"),
        ("clang", "memory", "setarch -R"),
    ],
)
def test_a_sanitized_program_works_and_is_counted(place, compiler, sanitizer, variables):
    build_copy(place, f"-fsanitize={sanitizer}", compiler=compiler)
    assert bytes_of(copied(place, f"{variables} {COPY}"), "disk", "memory") == COPIED


@pytest.mark.parametrize("kind", [pytest.param("32-bit", marks=needs_x86), "static", "setuid"])
def test_a_program_that_cannot_have_the_library_runs_in_silence(place, kind):
    build_copy(place, *{"32-bit": ["-m32"], "static": ["-static"], "setuid": []}[kind])
    if kind == "setuid":
        os.chown(place.folder / "stdio_copy", 65533, 65533)
        os.chmod(place.folder / "stdio_copy", 0o4755)
    report = copied(place)
    assert "memory" not in bytes_of(report, "memory")
    assert series_of(report, "write_bytes")["unknown"] >= 2 * SIZE
    assert "stdio_copy (static, setuid, 32-bit" in blamed(report)
    assert_adds_up(report)


def test_a_container_that_lacks_the_library_hears_nothing_of_it(place):
    build_copy(place)
    # The mount hides the library from the shell's later children, and they keep the user's own.
    inside = f"mount -t tmpfs none lib; {COPY}; test $(printenv LD_PRELOAD) = libm.so.6"
    script = f"unshare --mount sh -ec '{inside}'"
    report = copied(place, script, "--fs-source=libc", user=(), variables=["LD_PRELOAD=libm.so.6"])
    assert "stdio_copy" in blamed(report)


def test_a_child_of_another_user_runs_in_silence(place):
    build_copy(place)
    report = copied(place, f"{' '.join(AS_NOBODY)} {COPY}", "--fs-source=libc", user=())
    assert "stdio_copy" in blamed(report)


@pytest.mark.parametrize("launcher", ["", "unshare --ipc"], ids=["counted", "out-of-reach"])
def test_the_library_stays_out_of_what_a_sandbox_starts(place, launcher):
    build_copy(place)
    build(place, "no_ipc")
    copied(place, f"{launcher} no_ipc {COPY}", "--fs-source=libc", user=())


def test_valgrind_finds_no_fault_in_the_library(place):
    build(place, "memory_stream")
    _, result = place.run("valgrind --quiet --error-exitcode=9 memory_stream")
    assert (result.stdout, result.stderr) == ("written\n", "")


@needs_x86
def test_an_old_program_keeps_its_version_of_posix_spawn(place):
    build(place, "old_spawn")
    _, result = place.run("echo echo started >memory/job; chmod +x memory/job; old_spawn memory/job")
    assert result.stdout == "started\n"


@needs_x86
@pytest.mark.parametrize("version", ["2.28", "2.39"])
def test_other_releases_of_glibc_are_counted(place, version):
    root = extra_runtime(f"glibc-{version}", "").parent / "x86_64-conda-linux-gnu/sysroot"
    loader = f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,-rpath,{root}/lib64"
    flags = (f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/lib64", f"-L{root}/usr/lib64", loader)
    build_copy(place, *flags)
    build(place, "probe_functions", *flags, "-ldl")
    loaded = subprocess.check_output([place.folder / "stdio_copy"], env={"LD_TRACE_LOADED_OBJECTS": "1"})
    assert f"{root}/lib64/libc.so.6" in loaded.decode()

    report = copied(place, f"probe_functions; {COPY}")
    assert bytes_of(report, "disk", "memory") == COPIED
    assert series_of(report, "read_bytes")["pipe"] == SIZE + len(f"{2 * SIZE}\n")
    assert series_of(report, "metadata_ops")["disk"] == 4  # a stat and an open, then cat's open and fstat
    assert blamed(report) == ""


def test_unfamiliar_stream_tables_are_left_alone(place):
    build_copy(place)
    place.add("other_streams.so")
    report = copied(place, f"LD_PRELOAD=$LD_PRELOAD:$PWD/other_streams.so {COPY}")
    assert bytes_of(report, "disk", "memory") == {"disk": (SIZE, 0)}  # cat uses no stdio
    assert series_of(report, "write_bytes")["unknown"] == 2 * SIZE
    assert "stdio_copy (stdio of an unfamiliar libc)" in blamed(report)
    assert_adds_up(report)


def segment_exists(address):
    rows = Path("/proc/sysvipc/shm").read_text().splitlines()
    return address.split(":")[0] in [row.split()[1] for row in rows]


def test_the_worker_outlives_the_agent_and_leaves_nothing_behind(spawn, tmp_path):
    script = "echo $PROCTALLY_IO_SEGMENT; echo $LD_PRELOAD; read -r _; echo alive | cat; read -r _ || :"
    agent = spawn(AGENT, "run", *LIBC, "--", "sh", "-ec", script, stderr=subprocess.STDOUT, **PIPES)
    address, preload = heard(agent), heard(agent)
    agent.kill()
    agent.wait()
    tell(agent)
    assert heard(agent) == "alive" and segment_exists(address)
    agent.stdin.close()
    assert agent.stdout.read() == b""
    wait_for(lambda: not segment_exists(address))

    stale = {"LD_PRELOAD": preload, "PROCTALLY_IO_SEGMENT": address}
    result = subprocess.run(["/bin/sh", "-c", "echo late | cat"], env=stale, capture_output=True)
    assert (result.stdout, result.stderr) == (b"late\n", b"")


def test_a_process_with_another_runs_token_is_not_counted(tmp_path):
    script = "PROCTALLY_IO_SEGMENT=${PROCTALLY_IO_SEGMENT%:*}:1 head -c 1000 /dev/zero >/dev/null"
    report, _ = run(tmp_path, "sh", "-c", script, options=LIBC)
    assert bytes_of(report, "device") == {}


def test_counts_from_a_process_outside_the_worker_are_marked(spawn, tmp_path):
    """A daemon can start a process with the worker's environment, as Slurm's does for srun."""
    script = "echo $PROCTALLY_IO_SEGMENT; echo $LD_PRELOAD; exec cat"
    dump = tmp_path / "dump.json"
    agent = spawn(AGENT, "run", *LIBC, "--quiet", "--dump", dump, "--", "sh", "-c", script, **PIPES)
    variables = {"PROCTALLY_IO_SEGMENT": heard(agent), "LD_PRELOAD": heard(agent)}
    subprocess.run(["/bin/sh", "-c", f"head -c {SIZE} /dev/zero >/dev/null"], env=variables, check=True)
    finish(agent)
    (report,) = read_reports(dump)
    assert series_of(report, "write_bytes")["device"] == SIZE > report["counters"]["io_write_bytes"]
    assert "outside the worker" in report["approximate"]['fs_write_bytes{scheme="device",source="libc"}']


def test_an_inner_run_counts_its_own_worker_once(place):
    inner = "proctally run --trace-fs --quiet --state-dir state --dump memory/inner.json --"
    report, _ = place.run(f"{inner} cp source /dev/null; cp memory/inner.json .")
    assert bytes_of(read_reports(place.folder / "inner.json")[0], "device") == {"device": (0, SIZE)}
    assert "cp (" in blamed(report)


def test_no_count_falls_and_unknown_holds_only_what_was_unseen(spawn, tmp_path):
    """A stop catches the worker between the kernel's count of a call and the library's."""
    busy = "import os; print(os.getpid(), flush=True); null = os.open('/dev/null', os.O_WRONLY)\n"
    busy += "while True: os.write(null, bytes(1 << 20))"
    script = f'{WORKLOADS}/traffic positional /dev/zero /dev/null 256; exec "$@"'
    dump = tmp_path / "dump.json"
    command = ("sh", "-c", script, "sh", *ENDS_WITH_AGENT, PYTHON, "-c", busy)
    agent = spawn(AGENT, "run", *LIBC, *FAST, "--quiet", "--dump", dump, "--", *command, **PIPES)
    pid = int(heard(agent))

    def written(scheme):
        return next((series_of(report, "write_bytes").get(scheme) for report in read_reports(dump)), None)

    wait_for(lambda: written("device"))
    os.kill(pid, signal.SIGSTOP)
    stopped_ms = read_reports(dump)[0]["elapsed_ms"]
    wait_for(lambda: read_reports(dump)[0]["elapsed_ms"] > stopped_ms + 1500)
    assert (written("unknown") or 0) <= SIZE
    os.kill(pid, signal.SIGKILL)
    agent.send_signal(signal.SIGCONT)  # it stopped with its command
    assert agent.wait(60) == -signal.SIGKILL
    assert_adds_up(read_reports(dump)[0])


def test_unknown_is_reported_while_the_worker_runs(spawn, tmp_path):
    script = f"{WORKLOADS}/traffic positional /dev/zero /dev/null 256; exec cat"
    dump = tmp_path / "dump.json"
    agent = spawn(AGENT, "run", *LIBC, *FAST, "--quiet", "--dump", dump, "--", "sh", "-c", script, **PIPES)
    wait_for(lambda: any(series_of(r, "write_bytes").get("unknown") == SIZE for r in read_reports(dump)))
    wait_for(lambda: "traffic (static" in blamed(read_reports(dump)[0]))
    finish(agent)


OVERWRITE = """
import ctypes, os, random, sys
line = next(line for line in open("/proc/self/maps") if "/SYSV" in line)
start, end = (int(address, 16) for address in line.split()[0].split("-"))
start += int(sys.argv[1])
ctypes.memmove(start, random.Random(1).randbytes(end - start), end - start)
os.system("ls / | cat >/dev/null")
"""


@pytest.mark.parametrize("spared_bytes", [0, 24])
def test_a_worker_that_overwrites_the_counts_harms_only_those(tmp_path, spared_bytes):
    report, result = run(tmp_path, PYTHON, "-c", OVERWRITE, spared_bytes, options=LIBC)
    assert ("has overwritten" in result.stderr) == ("fs" in report["unavailable"]) == (spared_bytes == 0)
    assert min(report["counters"].values()) >= 0 and report["counters"]["io_read_bytes"] > 0


def test_without_the_library_installed_the_worker_runs_and_the_report_says_so(tmp_path):
    (tmp_path / "bin").mkdir()
    copy = tmp_path / "bin/proctally"
    copy.write_bytes(AGENT.read_bytes())
    copy.chmod(0o755)
    command = [copy, "run", "--trace-fs", "--no-bpf", "--dump", tmp_path / "dump.json", "--", "true"]
    warnings = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    reason = read_reports(tmp_path / "dump.json")[0]["unavailable"]["fs"]
    assert "--no-bpf" in reason and "libproctally-io.so is missing" in reason
    assert warnings.count("not split by filesystem") == 1


def test_watch_says_that_it_cannot_preload(spawn, watch):
    worker = spawn("cat", **PIPES)
    agent = watch("--pid", worker.pid, *LIBC)
    assert "only `run` can preload" in agent.wait()["unavailable"]["fs"]


def test_an_unknown_source_is_refused():
    assert "libc" in proctally("run", "--fs-source=ptrace", "--", "true", status=125).stderr
