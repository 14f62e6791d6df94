"""The kinds of fault, and the seeded plan. Each function makes its fault, holds it, and mends it."""

import math
import os
import re
import signal
import socket
import time
from collections import namedtuple
from functools import partial

from faults.checks import check_stored
from faults.proxy import CUTS
from faults.system import SILENCE_MAX_S, Worker
from stepped_clock import DAY
from support import wait_for

# More than the sink serves, together with those that it accepts only to refuse them.
FLOOD_CONNECTIONS = 120

# The first is past the sink's retention. A step outlasts the second between the sink's looks for old runs.
CLOCK_STEPS_S = (40 * DAY, 3, 3600, 200 * DAY, 90, 2 * DAY)
CLOCK_HOLD_S = 1.1

# `part` is what the fault has to itself, so only faults of different parts overlap.
Kind = namedtuple("Kind", "name part make")
Fault = namedtuple("Fault", "kind pause_s hold_s fraction step_s")


def recover_sink(system, fault, mend=lambda: None):
    """Times the sink from `mend` to its first answer, and then looks for every acknowledged report."""
    began = time.monotonic()
    mend()
    try:
        wait_for(system.sink.answers, timeout=SILENCE_MAX_S, pause=0.005)
        system.recoveries.append((time.monotonic() - began, fault.kind.name))
    except AssertionError:
        what = f"the sink took no push for {SILENCE_MAX_S} s after: {fault.kind.name}"
        system.record.fail("silent", f"{what}; its log:\n{system.sink.log()}")
        system.sink.restart()
    check_stored(system, f"after: {fault.kind.name}")


def end_sink(number, system, fault):
    system.sink.process.send_signal(number)
    status = system.sink.process.wait(60)
    if status != (0 if number == signal.SIGTERM else -number):
        system.record.fail("crashed", f"the sink ended with {status}: {system.sink.log()}")
    time.sleep(fault.hold_s / 2)
    while True:
        began = time.monotonic()
        try:
            return recover_sink(system, fault, system.sink.start)
        except AssertionError:
            # SQLite empties and rebuilds the index of its log as it opens, and the filler can take that room
            # meanwhile. The sink must then say so. A service manager would try again too.
            said_so = re.search("cannot open .*No space left on device", system.sink.log())
            if not (said_so and system.sink.disk.full.within(began, math.inf)):
                raise
        time.sleep(0.05)


def stop_sink(system, fault):
    system.sink.process.send_signal(signal.SIGSTOP)
    time.sleep(fault.hold_s)
    recover_sink(system, fault, partial(system.sink.process.send_signal, signal.SIGCONT))


def flood_sink(stop_at, system, fault):
    """The sink is stopped before the connections "open", before they "close", or with None not at all."""
    sink = system.sink
    if stop_at == "open":
        sink.process.send_signal(signal.SIGSTOP)
    connections = [socket.create_connection(("127.0.0.1", sink.port), 60) for _ in range(FLOOD_CONNECTIONS)]
    for connection in connections[:int(fault.fraction * FLOOD_CONNECTIONS)]:
        connection.sendall(b"POST /v1/push HTTP/1.1\r\n")
    time.sleep(fault.hold_s / 2)
    if stop_at == "close":
        sink.process.send_signal(signal.SIGSTOP)
    for connection in connections:
        connection.close()
    recover_sink(system, fault, partial(sink.process.send_signal, signal.SIGCONT))


def fill_sink_disk(system, fault):
    system.sink.disk.fill_for(2 * fault.hold_s)
    with system.locks["sink"]:
        recover_sink(system, fault)


def step_sink_clock(sign, system, fault):
    step_clock(system.sink.clock, sign, fault)
    with system.locks["sink"]:
        recover_sink(system, fault)


def step_agents_clock(sign, system, fault):
    step_clock(system.clock, sign, fault)


def step_clock(clock, sign, fault):
    clock.set(sign * fault.step_s)
    time.sleep(CLOCK_HOLD_S + fault.hold_s)
    clock.set(0)


def cut_exchanges(system, fault):
    proxy, cut = system.proxy, fault.kind.name
    before = proxy.cuts_made[cut]
    proxy.cut, proxy.cut_at = cut, fault.fraction
    wait_for(lambda: proxy.cuts_made[cut] > before, f"a chance to {cut}")
    time.sleep(fault.hold_s / 4)
    proxy.cut = None


def end_watch(number, index, system, fault):
    watch = system.watches[index]
    was_up = watch.is_up()  # one that is still starting may not handle SIGTERM yet
    status = watch.signal_end(number)
    if status != 0 and number == signal.SIGTERM and was_up:
        system.record.fail("crashed", f"watch {watch.job} ended with {status} on SIGTERM")
    time.sleep(fault.hold_s)
    watch.start()


def stop_watch(index, system, fault):
    process = system.watches[index].process
    process.send_signal(signal.SIGSTOP)
    time.sleep(fault.hold_s)
    process.send_signal(signal.SIGCONT)


def start_second_watch(index, system, fault):
    watch = system.watches[index]
    wait_for(watch.is_up, f"watch {watch.job} to report")
    second = system.spawn(f"{watch.job}-second", watch.command)
    time.sleep(0.3 + fault.hold_s)
    # It takes seconds to give up by itself, and does not heed SIGTERM until then, so most are killed.
    second.send_signal(signal.SIGTERM if fault.fraction > 0.9 else signal.SIGKILL)
    second.wait(60)


def kill_run(system, fault):
    worker = Worker(system)
    time.sleep(3 * fault.hold_s)
    worker.agent_killed = time.monotonic()
    worker.process.kill()
    time.sleep(fault.fraction / 4)
    worker.end()


def terminate_run(system, fault):
    worker = Worker(system)
    time.sleep(fault.hold_s)
    worker.end(worker.process.terminate)


def stop_run(system, fault):
    worker = Worker(system)
    time.sleep(fault.fraction / 2)
    os.killpg(worker.process.pid, signal.SIGSTOP)
    time.sleep(fault.hold_s)
    os.killpg(worker.process.pid, signal.SIGCONT)
    worker.end()


def kinds_for_watch(index, name):
    return [
        Kind(f"kill {name}", name, partial(end_watch, signal.SIGKILL, index)),
        Kind(f"terminate {name}", name, partial(end_watch, signal.SIGTERM, index)),
        Kind(f"stop {name}", name, partial(stop_watch, index)),
        Kind(f"start a second {name}", name, partial(start_second_watch, index)),
    ]


KINDS = [
    Kind("kill the sink", "sink", partial(end_sink, signal.SIGKILL)),
    Kind("terminate the sink", "sink", partial(end_sink, signal.SIGTERM)),
    Kind("stop the sink", "sink", stop_sink),
    Kind("flood the sink", "sink", partial(flood_sink, None)),
    Kind("flood the sink, then stop it", "sink", partial(flood_sink, "close")),
    Kind("stop the sink, then flood it", "sink", partial(flood_sink, "open")),
    Kind("fill the sink's disk", "sink's disk", fill_sink_disk),
    Kind("step the sink's clock forwards", "sink's clock", partial(step_sink_clock, 1)),
    Kind("step the sink's clock back", "sink's clock", partial(step_sink_clock, -1)),
    *(Kind(cut, "network", cut_exchanges) for cut in CUTS),
    *kinds_for_watch(0, "watch"),
    *kinds_for_watch(1, "watch --no-bpf"),
    Kind("kill run", "run", kill_run),
    Kind("terminate run", "run", terminate_run),
    Kind("stop run", "run", stop_run),
    Kind("fill the agents' disk", "disk", lambda system, fault: system.disk.fill_for(2 * fault.hold_s)),
    Kind("step the agents' clock forwards", "clock", partial(step_agents_clock, 1)),
    Kind("step the agents' clock back", "clock", partial(step_agents_clock, -1)),
]


def plan(random, count, kinds):
    """Rounds that each hold every kind once. A longer plan from one seed begins with the shorter one."""
    faults = []
    while len(faults) < count:
        step_s = CLOCK_STEPS_S[len(faults) // len(kinds) % len(CLOCK_STEPS_S)]
        for kind in random.sample(kinds, len(kinds)):
            pause_s, hold_s = random.uniform(0, 0.3), random.uniform(0.05, 0.6)
            faults.append(Fault(kind, pause_s, hold_s, random.random(), step_s))
    return faults[:count]
