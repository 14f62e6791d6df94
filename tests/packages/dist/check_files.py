"""Each tarball's files, and its unit tests on glibc 2.28."""

import platform
import re
import subprocess
import tarfile

import pytest

from packages.dist.systems import DIST, GUEST_UNIT_TEST, tarball_of
from support import ROOT

UNIT_TESTS = sorted(source.stem for source in (ROOT / "tests/unit").glob("test_*.c"))


@pytest.mark.parametrize("program", UNIT_TESTS)
def test_unit(arch, program):
    glibc = DIST / arch / "glibc"
    start = [] if arch == platform.machine() else [f"qemu-{arch}"]
    if start and program == GUEST_UNIT_TEST:
        pytest.skip("it runs in the guest")
    start += [glibc / "lib64/ld-2.28.so", "--inhibit-cache", "--library-path", glibc / "lib64"]
    result = subprocess.run([*start, DIST / arch / "build/unit/bin" / program], cwd=ROOT, capture_output=True,
                            timeout=900)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")


def test_each_bundled_library_has_its_licence_and_names_its_source(arch):
    with tarfile.open(tarball_of(arch)) as tarball:
        files = {member.name.partition("/")[2]: member for member in tarball if member.isfile()}
        licences = "share/doc/proctally/licences"
        readme = tarball.extractfile(files[f"{licences}/README"]).read().decode()
        listed = dict(re.findall(r"^(lib\S+?)\*?: (\S+), from \S+=\S+$", readme, re.M))
        bundled = set(re.findall(r"/bundled/(?!libproctally)(.*)", "\n".join(files)))
        assert bundled == set(listed) and "libcurl.so.4" in bundled
        for package in (*listed.values(), "dygraphs"):
            assert files[f"{licences}/{package}"].size > 100
        assert f"{licences}/common-licenses/LGPL-2.1" in files
