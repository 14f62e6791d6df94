import os
import subprocess

import pytest

from fs_support import SIZE
from libc_support import open_place

MOUNT = """
set -e
mkdir disk memory layers remote odd backing
truncate -s 160M image
mkfs.ext4 -q -O ^has_journal image
mount -o loop image disk
mount -t tmpfs none memory
mount -t tmpfs none backing
mkdir backing/lower backing/upper backing/work backing/bucket
mount -t overlay -o lowerdir=backing/lower,upperdir=backing/upper,workdir=backing/work none layers
bindfs -o subtype=s3fs backing/bucket remote
for folder in disk memory layers remote; do head -c $0 /dev/urandom >$folder/source; done
echo ready
read -r _
"""


@pytest.fixture(scope="module")
def mounts(tmp_path_factory):
    """A folder, and the words that run a command there in a namespace that has the four filesystems."""
    folder = tmp_path_factory.mktemp("mounts")
    command = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", MOUNT, str(SIZE)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as holder:
        if holder.stdout.readline() != "ready\n":
            pytest.skip(f"cannot mount the test filesystems: {holder.stderr.read()}")
        yield folder, ["nsenter", f"--target={holder.pid}", "--mount", "--wd"]


@pytest.fixture(scope="module")
def place():
    if os.geteuid() != 0:
        pytest.skip("needs root, to mount filesystems and become nobody")
    with open_place() as opened:
        yield opened
