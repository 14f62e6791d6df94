"""Large real jobs give the same results with the preloaded library as without. `make test-libc` runs this."""

import hashlib
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from libc_support import series_of
from support import AGENT, PYTHON, ROOT, read_reports

# The parts of CPython's own suite about files, subprocesses and signals.
SUITES = """test_file test_fileio test_io test_os test_posix test_shutil test_tempfile test_mmap test_fcntl
    test_glob test_pathlib test_subprocess test_popen test_pty test_fork1 test_signal
    test_faulthandler""".split()


def run(folder, preloaded, *command, cwd):
    """Returns the exit status. Both sides run under the agent, so that only the library differs."""
    dump = folder / "dump.json"
    tracing = ["--trace-fs", "--fs-source=libc"] if preloaded else []
    agent = [AGENT, "run", "--quiet", "--state-dir", folder / "state", "--dump", dump, *tracing, "--"]
    environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(folder)}
    with open(folder / f"output-{preloaded}", "wb") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        # A shell starts a background job with SIGINT ignored, which fails some of the signal tests.
        words = ["env", "--default-signal", *agent, *command]
        status = subprocess.run(words, cwd=cwd, env=environment, **streams).returncode
    assert bool(series_of(read_reports(dump)[0], "write_bytes")) == preloaded
    return status


def test_this_project_builds_to_the_same_bytes(tmp_path):
    build = tmp_path / "build"

    def built(preloaded):
        assert run(tmp_path, preloaded, "make", "-s", f"BUILD={build}", cwd=ROOT) == 0
        files = (path for path in build.rglob("*") if path.is_file())
        sums = {path: hashlib.sha256(path.read_bytes()).digest() for path in files}
        shutil.rmtree(build)
        return sums, (tmp_path / f"output-{preloaded}").read_text()

    bare = built(False)
    assert build / "proctally" in bare[0]
    assert built(True) == bare
    print(f"\n{len(bare[0])} files are the same")


def test_cpythons_suite_has_the_same_outcomes(tmp_path):
    if subprocess.run([PYTHON, "-c", "import test.test_os"], capture_output=True).returncode != 0:
        pytest.skip("needs CPython's test suite, which `make deps test-libc` installs")

    def outcomes(preloaded):
        results = tmp_path / f"results-{preloaded}.xml"
        run(tmp_path, preloaded, PYTHON, "-m", "test", "--junit-xml", results, *SUITES, cwd=tmp_path)
        cases = ElementTree.parse(results).iter("testcase")
        endings = ("failure", "error", "skipped")
        return {case.get("name"): [part.tag for part in case if part.tag in endings] for case in cases}

    bare = outcomes(False)
    passed = sum(not ending for ending in bare.values())
    assert passed > 1000
    assert outcomes(True) == bare
    print(f"\n{len(bare)} tests have the same outcome; {passed} of them pass")
