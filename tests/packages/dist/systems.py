"""Systems that hold glibc 2.28, busybox and an unpacked tarball, and nothing else."""

import shutil
import subprocess
from pathlib import Path

from kernels.initramfs import place
from support import BUILD, ROOT

DIST = BUILD / "dist"
INSTALLED = "opt/tools"
WORKLOADS = ("load", "traffic", "traffic-dynamic", "uring")
SET_PATH = f"export PATH=/{INSTALLED}/bin:/bin\n"

# It reads system call numbers from /proc, and under qemu-user those are the host's.
GUEST_UNIT_TEST = "test_waits"


def tarball_of(arch):
    return max(BUILD.glob(f"proctally-*-linux-{arch}.tar.gz"), key=lambda path: path.stat().st_mtime)


def make_root(arch, root):
    for folder in ("bin", "dev", "etc", "mnt", "proc", "sys", "tmp", INSTALLED):
        (root / folder).mkdir(parents=True)
    root.chmod(0o755)
    (root / "tmp").chmod(0o1777)
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nsomeone:x:1000:1000::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nsomeone:x:1000:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")

    shutil.copytree(DIST / arch / "glibc/lib64", root / "lib64", symlinks=True)
    (root / "lib").symlink_to("lib64")
    place(DIST / arch / "debian/bin/busybox", root / "bin/busybox")
    for name in WORKLOADS:
        place(DIST / arch / "build/workloads" / name, root / "bin" / name)
    for name in (f"bin/{GUEST_UNIT_TEST}", "lib/proctally/bundled/libcmocka.so.0"):
        place(DIST / arch / "build/unit" / name, root / "opt/unit" / name)
    subprocess.check_call(["tar", "-xzf", tarball_of(arch), "--strip-components=1"], cwd=root / INSTALLED)
    return root


class Container:
    """Runs scripts as `Guest` does, but on this kernel. Each gets new namespaces, with only loopback."""

    def __init__(self, root: Path):
        self.root = root
        subprocess.run(["chroot", root, "/bin/busybox", "--install", "-s", "/bin"], check=True)

    def command(self, script):
        start = 'ip link set lo up && cd "$(mktemp -d)" && exec sh -ec "$0"'
        return ["unshare", "--net", ROOT / "tests/packages/enter", self.root, "sh", "-c", start, script]

    def run(self, script, status=0, timeout_s=120):
        command = ["timeout", "--signal=KILL", str(timeout_s), *self.command(script)]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result


class Installed:
    """A guest or a container whose scripts find the tarball's programs."""

    def __init__(self, system):
        self.system = system
        self.series = getattr(system, "series", None)

    def run(self, script, **options):
        return self.system.run(SET_PATH + script, **options)

    def run_as_user(self, script, **options):
        """What the script leaves running is ended with it."""
        # A guest has the kernel's own limit on open files, which is below any distribution's.
        return self.run("ulimit -n 524288\n" * bool(self.series) + f"""cat >script <<'END OF SCRIPT'
{SET_PATH}cd "$(mktemp -d)"; export HOME=$PWD
trap 'jobs -p >jobs; kill $(cat jobs) 2>/dev/null || true; wait' EXIT
{script}
END OF SCRIPT
su someone -c 'sh -ec "$(cat)"' <script""", **options)
