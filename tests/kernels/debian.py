"""Debian's kernel packages, unpacked into a cache. Nothing is installed, and no module is loaded here."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# Each series, and the package that depends on its newest kernel in Debian 12.
SERIES = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64"}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "proctally/kernels"
UNPACK_DEBIAN = Path(__file__).resolve().parents[2] / "packaging/dist/unpack-debian"


def output_of(*command, **options):
    # Debian keeps depmod, modprobe and mke2fs off an ordinary user's PATH.
    environment = {**os.environ, "PATH": f"{os.environ['PATH']}:/usr/sbin", "LC_ALL": "C"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed: {result.stderr}")
    return result.stdout


def newest_release(series):
    dependencies = output_of("apt-cache", "depends", SERIES[series])
    match = re.search(rf"Depends: linux-image-({re.escape(series)}\.\S+)", dependencies)
    if not match:
        raise RuntimeError(f"apt knows no Linux {series}; it needs Debian 12's sources, and apt-get update")
    return match[1]


def fetch(series, folder):
    release = newest_release(series)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        output_of("apt-get", "download", f"linux-image-{release}", cwd=scratch)
        unpacked = Path(scratch, "unpacked")
        output_of("dpkg", "--extract", *Path(scratch).glob("*.deb"), unpacked)
        if not (unpacked / "lib").exists():
            (unpacked / "lib").symlink_to("usr/lib")
        output_of("depmod", "--basedir", unpacked, release)
        shutil.move(unpacked, folder)


class Kernel:
    """The cached kernel of a series. Removing its folder makes the next run fetch the newest."""

    def __init__(self, series, arch="amd64"):
        self.folder = CACHE / (series if arch == "amd64" else f"{series}-{arch}")
        if not self.folder.exists() and arch == "amd64":
            fetch(series, self.folder)
        elif not self.folder.exists():
            # This host's apt does not know that machine's packages. Its modules are left unusable.
            output_of(UNPACK_DEBIAN, "bookworm", arch, self.folder, SERIES[series].replace("amd64", arch))
        (self.image,) = self.folder.glob("boot/vmlinuz-*")
        self.release = self.image.name.removeprefix("vmlinuz-")

    def module_files(self, names):
        """The files of these modules and of those that they need, in the order to load them."""
        options = ("--config=/dev/null", "--dirname", self.folder, "--set-version", self.release)
        listing = output_of("modprobe", "--show-depends", *options, "--all", *names) if names else ""
        files = dict.fromkeys(re.findall(r"^insmod (.+\.ko\S*)", listing, re.M))
        # The emulated CPU lacks the instructions of the accelerated checksums, which are optional.
        return [Path(file) for file in files if "/arch/x86/crypto/" not in file]
