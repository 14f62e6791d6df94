"""What the tests of the preloaded library share."""

import contextlib
import re
import shutil
import subprocess

from fs_support import SIZE
from support import BUILD, WORKLOADS, read_reports
from workers import AS_NOBODY, open_folder

LIBRARIES = BUILD / "lib/proctally/libc"

# For a command that never ends by itself: a test's end kills only the agent.
ENDS_WITH_AGENT = ("setpriv", "--pdeathsig=KILL")

# Lines of 16 bytes in an order that sort has to change.
SOURCE = "".join(f"line {number * 7919 % 65536:010}\n" for number in range(SIZE // 16)).encode()

# Each folder of the place gets a `disk` and a `memory` that are mounts of their own, and so can have names.
MOUNT = """
for folder in $0; do
    rm -rf $folder/disk
    mkdir -p -m 777 $folder/disk $folder/memory
    mount --bind $folder/disk $folder/disk
    mount -t tmpfs -o mode=777 none $folder/memory
    install -m 666 source $folder/disk/source
    install -m 666 source $folder/memory/source
done
exec "$@"
"""


class Place:
    """A folder on disk with the agent installed in it, where `nobody` can run a job."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(LIBRARIES, folder / "lib/proctally/libc")
        (folder / "source").write_bytes(SOURCE)

    def add(self, *workloads):
        for name in workloads:
            shutil.copy(WORKLOADS / name, self.folder)

    def run(self, script, *options, folders=(".",), user=AS_NOBODY, status=0, variables=()):
        """Returns the report of a shell script under --trace-fs, and the finished agent. The schemes are
        named after their paths: `disk` and `memory`, or `FOLDER/disk` and so on."""
        dump = self.folder / "dump.json"
        dump.unlink(missing_ok=True)
        names = [f"{folder}/{kind}".removeprefix("./") for folder in folders for kind in ("disk", "memory")]
        agent = ["./proctally", "run", "--trace-fs", "--quiet", "--linger=60s", "--dump", dump, *options]
        agent += [f"--scheme={self.folder / name}={name}" for name in names]
        path = f"PATH={self.folder}:/usr/bin:/usr/sbin"
        environment = ["env", "-i", path, f"HOME={self.folder}", *variables]
        agent += ["--state-dir", "state" if user else "state-of-root", "--", "sh", "-ec", script]
        command = ["unshare", "--mount", "sh", "-ec", MOUNT, " ".join(folders), *user, *environment, *agent]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=600)
        assert result.returncode == status, result.stderr
        return read_reports(dump)[0], result


@contextlib.contextmanager
def open_place():
    with open_folder() as folder:
        yield Place(folder)


def series_of(report, name, source="libc"):
    """{scheme: value} of fs_NAME"""
    pattern = re.compile(rf'fs_{name}{{scheme="(.*)",source="{source}"}}')
    return {found[1]: value for key, value in report["counters"].items() if (found := pattern.fullmatch(key))}


def bytes_of(report, *schemes, source="libc"):
    """{scheme: (read, written)} for those of the schemes that have any."""
    read, written = (series_of(report, f"{way}_bytes", source) for way in ("read", "write"))
    return {name: (read[name], written[name]) for name in schemes if read.get(name) or written.get(name)}


def blamed(report):
    """What the report says of the programs behind `unknown`, or ""."""
    return report.get("approximate", {}).get('fs_read_bytes{scheme="unknown",source="libc"}', "")


def assert_adds_up(report):
    """Holds for a worker that uses no send, recv or splice."""
    for name in ("read_bytes", "write_bytes", "read_ops", "write_ops"):
        assert sum(series_of(report, name).values()) == report["counters"][f"io_{name}"], name
