"""The tarball in use, on a system that has only glibc 2.28 and busybox."""

import json
import os
import pty
import re
import shutil
import subprocess

import pytest

from fs_support import BLOCKS, BOTH_WAYS, SIZE, traffic_of
from packages.dist.systems import DIST, SET_PATH
from support import ROOT

START_SINK = """
proctally-sink --data data --listen 127.0.0.1:0 {} 2>sink.log &
until port=$(grep -Eom1 '://127.0.0.1:[0-9]+' sink.log); do kill -0 $!; sleep 0.1; done
port=${{port##*:}}
"""


def report_in(output):
    (report,) = json.loads(output)["reports"]
    return report


def test_the_system_has_glibc_2_28_and_the_user_is_not_root(system):
    assert re.search(r"^1000\n.*version 2\.28\.", system.run_as_user("id -u; /lib64/libc.so.6").stdout)


def test_the_examples_of_the_readme_and_the_readers_run(system):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    examples = [line for block in blocks for line in block.splitlines() if line.startswith("proctally")]
    assert len(examples) >= 3
    await_sink = "\nuntil nc -w 1 127.0.0.1 9788 </dev/null 2>/dev/null; do kill -0 $!; sleep 0.1; done"
    examples = [line + await_sink * line.startswith("proctally-sink") for line in examples]
    result = system.run_as_user("\n".join(examples) + """
        for run in 1 2; do proctally run --quiet --job twice --run-id $run -- load burn 100; done
        proctally top --once; proctally size --job twice; proctally history --job twice; proctally check
        proctally diff twice@1 twice@2 || [ $? = 1 ]
        proctally report --job twice --output - | grep -c '<title>'
    """)
    assert "Sources of CPU and I/O totals" in result.stdout
    assert not re.search("warning|error|cannot", result.stderr, re.I), result.stderr


def test_a_table_is_aligned_though_the_system_has_no_locale(system):
    result = system.run_as_user("""
        for worker in plain naïve; do proctally run --quiet --job j --run-id 1 --worker $worker -- true; done
        proctally dump --job j
    """)
    assert re.findall(r"^(\S+ +)exit 0", result.stdout, re.M) == ["naïve   ", "plain   "]


def test_a_tree_is_counted_exactly_without_privilege(system):
    steps = "waited 3 50 orphans 3 50 child write 4000000 end child write 321000 end"
    result = system.run_as_user(f"proctally run --quiet --dump out.json -- load {steps}; cat out.json")
    counters = report_in(result.stdout)["counters"]
    assert counters["io_write_bytes"] == 4321000
    assert counters["cpu_ns"] >= 6 * 50_000_000


def test_the_sink_serves_its_page_and_what_was_pushed(system):
    result = system.run_as_user(START_SINK.format("") + """
        proctally run --quiet --job j --sink http://localhost:$port --flush-timeout 60s -- load write 4321000
        for path in '' metrics; do wget -q -O - http://127.0.0.1:$port/$path; done
        proctally run --quiet --remote-write http://127.0.0.1:$port/none --flush-timeout 60s -- true
    """)
    assert "<title>proctally" in result.stdout
    assert re.search(r"^proctally_io_write_bytes_total\{.*\} 4321000$", result.stdout, re.M)
    # The sink is no remote-write receiver, but its refusal shows that snappy made a request.
    assert "404" in result.stderr


@pytest.mark.parametrize("trusted", [
    "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/ca-bundle.pem", None,
])
def test_a_push_over_tls_trusts_the_hosts_certificates_and_no_others(system, certificate, trusted):
    cert, key = certificate
    system.run("rm -rf /etc/pki /etc/ssl")
    if trusted:
        system.run(f"mkdir -p {os.path.dirname(trusted)}; echo '{cert}' >{trusted}")
    sink = START_SINK.format("--tls-cert cert --tls-key key")
    result = system.run_as_user(f"""echo '{cert}' >cert; echo '{key}' >key; {sink}
        proctally run --quiet --job j --sink https://localhost:$port \\
            --flush-timeout {60 if trusted else 5}s -- load write 4321000
        proctally dump https://localhost:$port --ca-file cert --job j --format json
    """, status=None)
    if trusted:
        assert result.returncode == 0, result.stderr
        assert report_in(result.stdout)["counters"]["io_write_bytes"] == 4321000
    else:
        assert result.stdout == "" and "certificate" in result.stderr


@pytest.mark.parametrize("source", ["libc", "kernel"])
def test_io_is_split_by_filesystem(system, source):
    """An ordinary user gets the preloaded library, and root the kernel tracer."""
    result = (system.run_as_user if source == "libc" else system.run)(f"""
        file=$(mktemp -p /dev/shm); head -c {SIZE} /dev/zero >$file
        proctally run --quiet --trace-fs --scheme /dev/shm=scratch --dump out.json -- sh -ec "
            traffic-dynamic send $file /dev/null {BLOCKS}
            traffic-dynamic positional /dev/zero $file {BLOCKS}"
        cat out.json; rm $file
    """)
    traffic = traffic_of(report_in(result.stdout), source)
    assert [traffic[scheme] for scheme in ("scratch", "socket", "device")] == [BOTH_WAYS] * 3


def test_a_plug_in_inherits_no_descriptor_and_a_signal_has_its_name(system):
    result = system.run_as_user("""
        echo 'plugins: [{command: "test -L /proc/$$/fd/7; echo closed $?"}]' >config.yaml
        proctally run --config config.yaml --dump out.json -- sh -c '
            until grep -qs app:closed out.json; do sleep 0.2; done; kill -USR1 $$' 7</dev/null || true
        cat out.json
    """)
    assert report_in(result.stdout)["gauges"]["app:closed"] == 1
    assert "SIGUSR1" in result.stderr


@pytest.fixture
def runtimes(container):
    if not (container.root / "opt/runtimes").exists():
        shutil.copytree(DIST / "runtimes", container.root / "opt/runtimes", symlinks=True)
    return "/opt/runtimes/bin"


@pytest.mark.parametrize("runtime, command", [
    ("python", "python -c 'import gc; gc.collect()'"),
    ("node", "node --expose-gc -e 'gc()'"),
    ("jvm", "java -XX:-UsePerfData Collect"),  # With no counter file, the figures can only be the probe's.
], ids=["python", "node", "jvm"])
def test_each_probe_counts_pauses(system, runtimes, runtime, command):
    result = system.run_as_user(f"""PATH=$PATH:{runtimes}
        echo 'class Collect {{ public static void main(String[] none) {{ System.gc(); }} }}' >Collect.java
        [ {runtime} != jvm ] || javac Collect.java
        proctally run --quiet --probe {runtime} --dump out.json -- {command}; cat out.json
    """)
    counters = report_in(result.stdout)["counters"]
    assert any(count for key, count in counters.items() if re.match(f'gc_pauses.*runtime="{runtime}"', key))


def test_top_draws_with_the_hosts_terminal_descriptions(container):
    terminfo = container.root / "usr/share/terminfo"  # where RHEL keeps them
    shutil.copytree(DIST / "x86_64/debian/lib/terminfo/x", terminfo / "x", dirs_exist_ok=True)
    ours, theirs = pty.openpty()
    script = SET_PATH + "proctally run --quiet -- true; TERM=xterm proctally top"
    top = subprocess.Popen(container.command(script), stdin=theirs, stdout=theirs)
    os.close(theirs)
    seen = b""
    while b"\x1b[?1049h" not in seen:  # the alternate screen
        seen += os.read(ours, 4096)
    os.write(ours, b"q")
    assert top.wait(60) == 0
