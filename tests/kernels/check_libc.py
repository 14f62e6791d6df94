"""The preloaded library on NFS, xfs and overlay, beside the kernel's tracer."""

import json
import shutil
from pathlib import Path

import pytest

from fs_support import SIZE
from kernels.guest import Guest
from libc_support import LIBRARIES, blamed, bytes_of, series_of
from support import AGENT

TOOLS = ("cat", "cp", "dd", "sort", "sed", "setpriv", "mkfs.xfs")
MODULES = ("loop", "xfs", "overlay", "nfsd", "nfsv4")
FOLDERS = {"nfs4": "/nfs", "xfs": "/xfs", "overlay": "/overlay"}

# The kernel serves NFS to itself. No mountd is there to answer its questions, so the answers go in first. The
# export's flags are fsid, no_subtree_check, async and insecure.
MOUNT = r"""
mkdir -p /lib/proctally/libc/x86_64 /nfs /xfs /overlay /export
mv /bin/libproctally-io.so /lib/proctally/libc/x86_64
chmod 755 /

truncate -s 320M /tmp/image
mkfs.xfs -q /tmp/image
mount -t xfs -o loop /tmp/image /xfs
mkdir /xfs/lower /xfs/upper /xfs/work
mount -t overlay -o lowerdir=/xfs/lower,upperdir=/xfs/upper,workdir=/xfs/work none /overlay

mount -t tmpfs none /export
mount -t nfsd none /proc/fs/nfsd
forever=2147483647
echo "nfsd 127.0.0.1 $forever local" >/proc/net/rpc/auth.unix.ip/channel
echo "local /export $forever 9234 65534 65534 0" >/proc/net/rpc/nfsd.export/channel
printf '%s\n' "local 1 \\x00000000 $forever /export" >/proc/net/rpc/nfsd.fh/channel
echo '-3 +4' >/proc/fs/nfsd/versions
echo 10 >/proc/fs/nfsd/nfsv4gracetime
echo 2 >/proc/fs/nfsd/threads
mount -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1 127.0.0.1:/ /nfs
chmod 777 /nfs /xfs /overlay
"""

# Each reads a file on one filesystem and writes it on the next.
COPIES = (
    "cat $a/source >$b/copy",
    "cp $a/source $b/copy",
    "dd if=$a/source of=$b/copy bs=64K status=none",
    "sort $a/source -o $b/copy",
    "sed s/1/2/ $a/source >$b/copy",
    "cp $a/source $a/copy",
)


@pytest.fixture(scope="module")
def mounted(guest, tmp_path_factory):
    """A second guest of the same kernel, with GNU's tools in place of busybox's static ones."""
    tools = [Path(shutil.which(tool, path="/usr/bin:/usr/sbin")) for tool in TOOLS]
    programs = [AGENT, LIBRARIES / "x86_64/libproctally-io.so", *tools]
    with Guest(guest.series, tmp_path_factory.mktemp("libc"), programs, MODULES) as booted:
        booted.run(MOUNT)
        for folder in FOLDERS.values():
            booted.run(f"seq 1000000 {1000000 + SIZE // 8 - 1} >{folder}/source")
        yield booted


def trace(guest, user):
    # By their paths, or busybox's shell would run its own tools.
    copies = "; ".join(f"/bin/{copy}" for copy in COPIES).replace("/cp ", "/cp --reflink=never ")
    script = f"a=/overlay; for b in {' '.join(FOLDERS.values())}; do {copies}; a=$b; done"
    result = guest.run(f"""
        rm -f /nfs/copy /xfs/copy /overlay/copy
        chmod 777 . ..
        {user} proctally run --quiet --trace-fs --state-dir state --dump dump.json -- sh -ec '{script}'
        cat dump.json""")
    assert result.stderr == ""
    return json.loads(result.stdout)["reports"][0]


def test_the_library_is_exact_on_nfs_xfs_and_overlay(mounted):
    expected = dict.fromkeys(FOLDERS, (len(COPIES) * SIZE,) * 2)
    report = trace(mounted, "/bin/setpriv --reuid=65534 --regid=65534 --clear-groups")
    assert bytes_of(report, *FOLDERS) == expected
    assert blamed(report).startswith("the library cannot see the I/O of sh (static")
    for name in ("read_ns", "write_ns", "metadata_ops"):
        assert all(series_of(report, name)[scheme] > 0 for scheme in FOLDERS)
    assert bytes_of(trace(mounted, ""), *FOLDERS, source="kernel") == expected
