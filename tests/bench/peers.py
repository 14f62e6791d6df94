"""The agents that proctally is measured beside, each with its leanest settings for per-process CPU, memory
and I/O at 1 s. Each watches the processes of the program named MARK."""

import ctypes
import os
import signal
import socket
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

from support import AGENT, read_reports

MARK = "watched-crowd"
PATTERN = f"^[^ ]*/{MARK} "

COLLECTD_CONFIG = """
Interval 1
ReadThreads 1
WriteThreads 1
BaseDir "{folder}"
PIDFile "{folder}/pid"
Hostname "bench"
LoadPlugin processes
LoadPlugin csv
<Plugin processes>
  CollectContextSwitch false
  CollectFileDescriptor false
  CollectMemoryMaps false
  ProcessMatch "crowd" "{mark}"
</Plugin>
<Plugin csv>
  DataDir "{folder}/csv"
</Plugin>
"""


class Peer:
    def start(self, *command, **options):
        self.process = subprocess.Popen([str(word) for word in command], **options)

    def cpu_ns(self):
        clock = ctypes.c_int()
        assert ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock)) == 0
        return time.clock_gettime_ns(clock.value)

    def memory_mib(self, field="VmHWM"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def stop(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()


class Proctally(Peer):
    def __init__(self, folder, *options, wrapper=()):
        self.dump = folder / "dump.json"
        self.start(
            *wrapper, AGENT, "watch", "--match", PATTERN, "--state-dir", folder, "--dump", self.dump, *options
        )

    def counted(self):
        return sum(
            report["gauges"].get("processes", 0)
            for report in read_reports(self.dump)
            if report["state"] == "running"
        )


class Collectd(Peer):
    def __init__(self, folder):
        self.folder = folder
        (folder / "collectd.conf").write_text(COLLECTD_CONFIG.format(folder=folder, mark=PATTERN))
        self.start(
            "/usr/sbin/collectd",
            "-f",
            "-C",
            folder / "collectd.conf",
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def counted(self):
        files = sorted(self.folder.glob("csv/bench/processes-crowd/ps_count-*"))
        lines = files[-1].read_text().splitlines()[1:] if files else []
        return int(float(lines[-1].split(",")[1])) if lines else 0


class ProcessExporter(Peer):
    def __init__(self, folder):
        (folder / "config.yaml").write_text(f"process_names:\n- {{name: crowd, cmdline: ['{PATTERN}']}}\n")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        lean = [
            "-threads=false",
            "-gather-smaps=false",
            "-children=false",
            "-config.path",
            folder / "config.yaml",
        ]
        self.start(
            "prometheus-process-exporter",
            *lean,
            "-web.listen-address",
            self.address,
            stderr=subprocess.DEVNULL,
        )
        self.count = 0
        threading.Thread(target=self.scrape, daemon=True).start()

    def scrape(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while self.process.poll() is None:
            time.sleep(1 - time.monotonic() % 1)
            try:
                text = direct.open(f"http://{self.address}/metrics", timeout=30).read().decode()
                self.count = int(text.split('num_procs{groupname="crowd"}')[1].split()[0])
            except (OSError, IndexError):
                continue

    def counted(self):
        return self.count


class Pidstat(Peer):
    def __init__(self, folder):
        self.output = folder / "output"
        with self.output.open("w") as output:
            self.start(
                "pidstat",
                "-h",
                "-u",
                "-r",
                "-d",
                "-p",
                "ALL",
                "-G",
                MARK,
                "1",
                stdout=output,
                env={**os.environ, "LC_ALL": "C"},
            )

    def counted(self):
        whole_samples = self.output.read_text().split("# Time")[1:-1]
        return whole_samples[-1].count(MARK) if whole_samples else 0
