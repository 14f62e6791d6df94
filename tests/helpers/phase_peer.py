"""What the workloads phases.* wait for, from outside their tree. It keeps the truth of how long they did."""

import fcntl
import re
import socketserver
import threading
import time
from collections import Counter

from support import PYTHON, ROOT, WORKLOADS

SOURCES = ROOT / "tests/workloads"
FILES = [WORKLOADS / "phases", SOURCES / "phases.sh", SOURCES / "phases.py", WORKLOADS / "Phases.class"]
ACTIVE = ("running", "cpu_wait", "gc")


def wall_seconds(report):
    """Checks that the states add up to the elapsed time, and returns them by name."""
    states = Counter({key.split('"')[1]: ns / 1e9 for key, ns in report["counters"].items()
                      if key.startswith("wall_ns{")})
    assert round(sum(states.values()) * 1000) == report["elapsed_ms"], states
    return states


def merged(states):
    """On a busy machine, running turns into waiting for a CPU. This takes them together, as `active`."""
    rest = {state: seconds for state, seconds in states.items() if state not in ACTIVE}
    return Counter(rest, active=sum(states[state] for state in ACTIVE))


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        request = b"".join(iter(self.rfile.readline, b"\r\n"))
        self.server.hold("network", int(re.match(rb"GET /(\d+)", request)[1]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")


class Peer(socketserver.ThreadingTCPServer):
    """`folder` holds copies of FILES."""

    daemon_threads = True

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.lock_path, self.seconds = folder, folder / "lock", Counter()
        self.lock_path.touch()
        self.lock_path.chmod(0o666)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def command(self, language, phases):
        words = phases.split()
        for state, ms in zip(words[::2], words[1::2]):
            self.seconds["sleep"] += int(ms) / 1000 if state == "sleep" else 0
        program = {
            "c": [self.folder / "phases"],
            "shell": [self.folder / "phases.sh"],
            "python": [PYTHON, "-S", self.folder / "phases.py"],
            "java": ["java", "-Xmx64m", "-XX:TieredStopAtLevel=1", "-cp", self.folder, "Phases"],
        }[language]
        return [*program, self.server_address[1], self.lock_path, *words]

    def hold(self, state, ms):
        start = time.monotonic()
        time.sleep(ms / 1000)
        self.seconds[state] += time.monotonic() - start

    def answer(self, process):
        """Serves the requests on a process's output, until it ends."""
        for line in process.stdout:
            state, number = line.decode().split()
            if state == "disk":
                self.seconds[state] += int(number) / 1e9
            elif state == "pipe":
                self.hold(state, int(number))
                process.stdin.write(b"\n")
            else:
                with self.lock_path.open("r+") as file:
                    fcntl.flock(file, fcntl.LOCK_EX)
                    fcntl.lockf(file, fcntl.LOCK_EX)
                    process.stdin.write(b"\n")
                    self.hold(state, int(number))

    def errors(self, report):
        """For each state, the points by which the report's share differs from the true one."""
        elapsed = report["elapsed_ms"] / 1000
        found, true = merged(wall_seconds(report)), Counter(self.seconds)
        true["active"] = elapsed - sum(true.values())
        return {state: round(100 * (found[state] - true[state]) / elapsed, 1) for state in found | true}
