"""What the tests of the JVM probe share. Hadoop is a stand-in; `make test-spark` runs the real one."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from support import AGENT, BUILD, WORKLOADS
from workers import heard

PROBE = BUILD / "lib/proctally/jvm.so"
JAVA = ("java", "-XX:+UseSerialGC", "-Xint")
NAMES = ("read_bytes", "write_bytes", "read_ops", "large_read_ops", "write_ops")


def hadoop_user(*options, classes=WORKLOADS):
    return [*JAVA, *options, "-cp", classes, "HadoopUser", classes / "hadoop"]


def counts(report, scheme="hdfs"):
    return tuple(report["counters"].get(f'fs_{name}{{scheme="{scheme}",source="hadoop"}}') for name in NAMES)


class Jvm:
    """A HadoopUser that has started, and obeys one line at a time. `process` has PIPES."""

    def __init__(self, process):
        self.process = process
        assert self.tell("threads")

    def tell(self, line):
        self.process.stdin.write(f"{line}\n".encode())
        return heard(self.process)

    def finish(self):
        """A signal that went wrong would have killed it, or made it print its threads."""
        assert self.process.communicate(timeout=60)[0] == b""
        assert self.process.returncode == 0


def public_folder():
    """For a fixture: a folder that any user can read, with the classes in it."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        for name in ("HadoopUser.class", "HeldLoader.class"):
            shutil.copy(WORKLOADS / name, folder)
        shutil.copytree(WORKLOADS / "hadoop", f"{folder}/hadoop")
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield Path(folder)


def install(folder):
    """A copy of the agent and the probe. Returns both paths."""
    (folder / "lib/proctally").mkdir(parents=True)
    return shutil.copy(AGENT, folder), Path(shutil.copy(PROBE, folder / "lib/proctally"))
