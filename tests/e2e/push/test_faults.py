"""No acknowledged report is lost and none counts twice, whatever is killed, dropped, repeated or delayed."""

import contextlib
import json
import os
import random
import threading
import time

import pytest

from agents import Running, dump, flush, spooled, sum_counters
from receivers import ScriptedServer, relay
from sink_server import SinkServer
from support import read_reports, wait_for

SEEDS = range(int(os.environ.get("PROCTALLY_TEST_SEEDS", 2)))
STEPS = 40
FAULTS = ("drop the request", "drop the answer", "repeat", "delay")
BUSY = ("sh", "-c", "exec 3<&0; cat <&3 & while kill -0 $! 2>/dev/null; do echo >/dev/null; sleep 0.01; done")


class FaultyPath:
    """The answering side of a proxy. It notes the highest seq that the sink has acknowledged."""

    def __init__(self, sink, seed):
        self.sink = sink
        self.random = random.Random(seed)
        self.open = threading.Event()
        self.open.set()
        self.lock = threading.Lock()
        self.delayed, self.acknowledged, self.faults = [], {}, set()
        self.healthy = False

    def forward(self, request):
        self.open.wait()
        answer = relay(request, self.sink.url)
        if answer and answer[0] == 200:
            assert not json.loads(answer[1])["rejected"]
            with self.lock:
                for report in request.reports:
                    attempt = report["attempt"]
                    self.acknowledged[attempt] = max(report["seq"], self.acknowledged.get(attempt, 0))
        return answer

    def __call__(self, request):
        with self.lock:
            fault = None if self.healthy or self.random.random() < 0.75 else self.random.choice(FAULTS)
            self.faults.add(fault)
            late = self.delayed.pop(0) if self.delayed and self.random.random() < 0.2 else None
            if fault == "delay":
                self.delayed.append(request)
        answer = None if fault in ("drop the request", "delay") else self.forward(request)
        for extra in (request if fault == "repeat" else None, late):
            if extra:
                self.forward(extra)
        return None if fault == "drop the answer" else answer

    def check_nothing_acknowledged_is_missing(self):
        with self.lock:
            acknowledged = dict(self.acknowledged)
        stored = {report["attempt"]: report["seq"] for report in self.sink.reports()}
        assert {attempt: seq for attempt, seq in acknowledged.items() if stored.get(attempt, -1) < seq} == {}

    def kill_the_sink(self):
        """Pushes are held while it returns, so that a repeat cannot hide a loss."""
        self.sink.kill()
        self.open.clear()
        try:
            self.sink.start()
            self.check_nothing_acknowledged_is_missing()
        finally:
            self.open.set()


@pytest.mark.parametrize("seed", SEEDS)
def test_totals_are_exact_after_kills_and_a_faulty_network(seed, tmp_path):
    choices = random.Random(seed)
    with contextlib.ExitStack() as stack:
        sink = stack.enter_context(SinkServer(tmp_path))
        path = FaultyPath(sink, seed)
        proxy = stack.enter_context(ScriptedServer(path))

        def start(step, slot):
            own_dump = tmp_path / f"dump-{step}-{slot}.json"
            agent = Running("--worker", f"w{slot}", "--sink", proxy.url, "--dump", own_dump,
                            "--interval", "10ms", "--report-interval", "20ms", "--flush-timeout", "50ms",
                            command=BUSY)
            return stack.enter_context(agent), own_dump

        agents, finished = [start("first", slot) for slot in range(4)], []
        for step in range(STEPS):
            time.sleep(choices.uniform(0, 0.12))
            slot = choices.randrange(len(agents))
            event = choices.choice(("kill the sink", "kill an agent", "kill an agent", "end a worker"))
            if event == "kill the sink":
                path.kill_the_sink()
                continue
            agent, own_dump = agents[slot]
            if event == "kill an agent":
                agent.kill()
            else:
                agent.finish()
                finished += read_reports(own_dump)
            agents[slot] = start(step, slot)
        wait_for(lambda: path.faults >= set(FAULTS), "every kind of fault")
        for agent, _ in agents:
            agent.kill()

        path.healthy = True
        flush()
        for request in path.delayed:
            path.forward(request)
        path.kill_the_sink()
        own, stored = dump("--job", "etl")["reports"], sink.reports()
        assert {r["attempt"]: r["seq"] for r in stored} == {r["attempt"]: r["seq"] for r in own}
        assert sink.totals()["counters"] == sum_counters(own)
        assert finished and all(report in stored for report in finished)
        assert spooled(tmp_path) == []
