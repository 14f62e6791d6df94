"""A guest that runs jobs as a cluster's node does: from a disk, as an ordinary user, and under a limit.

The disk holds copies of the host's Python, gcc, make and Java. A job runs with the disk as its root. It
starts with an empty page cache, so its cgroup is charged for its own code, and the kernel can drop that code.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from kernels.debian import output_of
from kernels.guest import Guest
from kernels.initramfs import BUSYBOX, HERE, libraries_of, place
from support import AGENT, PYTHON, ROOT, WORKLOADS

CHROOT = Path("/usr/sbin/chroot")  # Unlike busybox's, it can also change the user.
NOBODY = 65534
SOURCES = [ROOT / f"tests/workloads/{name}.c" for name in ("listener", "load", "memory_shapes", "truth")]


def copy_with_libraries(root, program, path=None):
    place(program, root / str(path or program).lstrip("/"))
    for library in libraries_of(program):
        if not (root / library.lstrip("/")).exists():
            place(library, root / library.lstrip("/"))


def copy_folder(root, folder, *left_out):
    def ignore(parent, names):
        return [name for name in names if name in left_out or not Path(parent, name).exists()]

    shutil.copytree(folder, root / folder.relative_to("/"), ignore=ignore, dirs_exist_ok=True)


def add_python(root):
    library = output_of(PYTHON, "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))").strip()
    copy_with_libraries(root, PYTHON)
    copy_folder(root, Path(library), "test")


def add_compiler(root):
    compiler = output_of("/usr/bin/gcc", "-print-prog-name=cc1").strip()
    for program in ("/usr/bin/gcc", "/usr/bin/as", "/usr/bin/make", compiler):
        copy_with_libraries(root, program)
    for word in set(output_of("/usr/bin/gcc", "-M", "-D_GNU_SOURCE", *SOURCES).split()):
        if word.startswith("/usr/"):
            place(word, root / word.lstrip("/"))
    for source in SOURCES:
        place(source, root / "work" / source.name)


def add_java(root):
    java = Path(shutil.which("java")).resolve()
    home = java.parents[1]
    copy_folder(root, home, "jmods", "legal", "man", "docs", "src.zip", "ct.sym", "classes_nocoops.jsa")
    for program in (java, home / "lib/server/libjvm.so"):
        copy_with_libraries(root, program)
    (root / "usr/bin/java").symlink_to(java)
    place(WORKLOADS / "Allocate.class", root / "work/Allocate.class")


def make_root(root):
    for program in (BUSYBOX, AGENT, WORKLOADS / "memory_shapes"):
        copy_with_libraries(root, program, f"bin/{program.name}")
    add_python(root)
    add_compiler(root)
    add_java(root)
    place(ROOT / "tests/workloads/memory_jobs.py", root / "work/memory_jobs.py")
    place(HERE / "run-limited", root / "run-limited")


@dataclass
class Outcome:
    """`ending` is "finished", "killed" (for memory), "thrashed", or the exit status."""

    ending: str
    cgroup_peak_bytes: int
    output: str


class Node(Guest):
    def __init__(self, series, folder):
        make_root(folder / "root")
        super().__init__(series, folder, [CHROOT], memory_mib=1024, system=folder / "root")
        shutil.rmtree(folder / "root")
        self.run(f"""
            cd /disk
            mkdir -p dev etc proc sys tmp
            echo nobody:x:{NOBODY}:{NOBODY}::/work:/bin/sh >etc/passwd
            for folder in dev proc sys; do mount -o rbind /$folder $folder; done
            chroot . /bin/busybox --install -s /bin
            dd if=/dev/zero of=work/input bs=1M count=64
            chown -R {NOBODY} tmp work
            echo +memory >/sys/fs/cgroup/cgroup.subtree_control
        """)

    def run_job(self, command, limit_mib=0):
        """Without a limit, the job stays in the root cgroup."""
        result = self.run(f"/disk/run-limited {limit_mib} {command}", timeout_s=600)
        ending, peak_bytes = result.stdout.split()
        return Outcome(ending, int(peak_bytes), result.stderr)

    def ask(self, command):
        """The JSON that a command prints."""
        script = f"HOME=/work /bin/chroot --userspec {NOBODY}:{NOBODY} /disk {command}"
        return json.loads(self.run(script).stdout)
