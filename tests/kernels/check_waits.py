"""wall_ns on each kernel, since the names of wait channels differ. The agent and its worker run as nobody."""

import json
import shutil
from pathlib import Path

import pytest

from kernels.guest import Guest
from phase_peer import wall_seconds
from support import AGENT, BUILD, WORKLOADS

PROGRAMS = [AGENT, BUILD / "lib/proctally/signal-witness", WORKLOADS / "load",
            *(Path(shutil.which(name)) for name in ("setpriv", "flock"))]
RUN = "HOME=$PWD /bin/setpriv --reuid 65534 --regid 65534 --clear-groups proctally run -q --dump dump.json --"
SECONDS = 6

WAITS = {
    "sleep": f'{RUN} sh -c "sleep {SECONDS} | cat"',
    "pipe": f"sleep {SECONDS} | {RUN} cat",
    "lock": f"""touch lock; /bin/flock lock sh -c "touch held; sleep {SECONDS}" &
        until [ -e held ]; do sleep 0.1; done
        {RUN} /bin/flock lock true""",
    "network": f"""nc -l -p 8000 -e sleep {SECONDS} &
        until grep -qi :1f40 /proc/net/tcp*; do sleep 0.1; done
        {RUN} sh -c "wget -q http://127.0.0.1:8000/; true" """,
}


@pytest.fixture(scope="module")
def host(guest, tmp_path_factory):
    with Guest(guest.series, tmp_path_factory.mktemp("waits"), PROGRAMS) as booted:
        booted.run("""
            chmod 755 /
            mkdir -p /lib/proctally && mv /bin/signal-witness /lib/proctally
        """)
        yield booted


def states_of(host, script):
    output = host.run(f"umask 0; chmod 777 . ..\n{{\n{script}\n}} >&2; wait; cat dump.json").stdout
    return wall_seconds(*json.loads(output)["reports"])


@pytest.mark.parametrize("yama", [0, 1])
@pytest.mark.parametrize("state", WAITS)
def test_a_wait_is_named_even_where_yama_hides_the_call(host, state, yama):
    states = states_of(host, f"echo {yama} >/proc/sys/kernel/yama/ptrace_scope\n{WAITS[state]}")
    waited = states.total() - states["running"] - states["cpu_wait"]
    assert states[state] >= 0.9 * waited > 2, states


def test_time_under_a_quota_is_throttled(host):
    """At a fifth of a core, a second of CPU time waits for four."""
    states = states_of(host, f"""
        echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
        group=$(mktemp -d -p /sys/fs/cgroup)
        chmod 755 $group
        echo 20000 >$group/cpu.max
        (echo 0 >$group/cgroup.procs; {RUN} load sleep 1000 burn 1000)
        until rmdir $group; do sleep 0.1; done
    """)
    assert states["running"] == pytest.approx(1, abs=0.3), states
    assert states["throttled"] >= 3.5, states
