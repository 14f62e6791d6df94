"""The examples in the manual, and the ways to install the library."""

import re
import shutil
import subprocess

import pytest

from library_support import assert_quantiles, run
from sink_server import SinkServer
from support import BUILD, PYTHON, ROOT, wait_for
from workers import PIPES


def test_the_example_cache_fills_and_stays_full(tmp_path, launch):
    def sizes():
        key = 'cache_size_bytes{cache="results",tier="memory"}'
        return [report.get("gauges", {}).get(key) for report in sink.reports()]

    def lookups():
        counters = sink.totals()["counters"].items()
        return sum(value for key, value in counters if key.startswith(("cache_hits", "cache_misses")))

    # 1 and 5 hit. 6 evicts 2, which returns and evicts 3. 7 evicts 4.
    keys = [1, 2, 3, 4, 5, 1, 6, 2, 7, 5]
    with SinkServer(tmp_path) as sink:
        options = ("--job", "etl", "--sink", sink.url, "--flush-timeout", "60s")
        agent = launch(*options, "--", BUILD / "examples/cache", **PIPES)
        for number, key in enumerate(keys, 1):
            agent.process.stdin.write(b"%d\n" % key)
            wait_for(lambda: sizes() == [min(number, 5) * 1024] and lookups() == number, f"lookup {number}")
        agent.process.stdin.close()
        agent.finish()
        counters = {key.split("{")[0]: value for key, value in sink.totals()["counters"].items()}
    expected = {"hits": 2, "misses": 8, "evicted_hits": 1, "writes": 8, "evictions": 3}
    expected |= {"saved_ns": 6_000_000, "missed_ns": 2_000_000}
    assert {name: counters[f"cache_{name}"] for name in expected} == expected
    assert re.search(r"results.* 20(\.0)?%", agent.log.read_text())


def test_the_cpp_example(tmp_path):
    report, _ = run(tmp_path, BUILD / "examples/requests")
    assert report["counters"]['app:requests{route="/search"}'] == 100
    assert_quantiles(report["summaries"]["app:reply_bytes"], [7 * n for n in range(1, 101)])


def test_the_python_module_installs_with_pip_and_runs_the_example(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("worker", "core/model", "core/shm"):
        shutil.copytree(ROOT / folder, source / folder)
    shutil.copy(ROOT / "Makefile", source)
    install = (PYTHON, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation", "--no-cache-dir")
    subprocess.run([*install, "--target", site, source / "worker/python"], check=True)
    assert (site / "proctally/py.typed").exists()
    report, _ = run(tmp_path, "env", f"PYTHONPATH={site}", PYTHON, ROOT / "docs/examples/loader.py")
    assert report["counters"]['app:rows{table="clicks"}'] == 20_000
    assert report["counters"]['fs_read_bytes{scheme="s3",source="app"}'] == 160_000


@pytest.mark.parametrize("static", [False, True])
def test_an_installed_library_builds_through_pkg_config(tmp_path, monkeypatch, static):
    prefix, program = tmp_path / "stage/opt", tmp_path / "cache"
    places = (f"BUILD={BUILD}", "PREFIX=/opt", f"DESTDIR={prefix.parent}")
    subprocess.run(["make", "-s", "-o", "all", "install-worker", *places], cwd=ROOT, check=True)
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "lib/pkgconfig"))
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", *["--static"] * static, "proctally"])
    source = ROOT / "docs/examples/cache.c"
    subprocess.run(["cc", source, *["-static"] * static, *flags.split(), "-o", program], check=True)
    report, _ = run(tmp_path, "env", f"LD_LIBRARY_PATH={prefix}/lib", program, input="1 1 1")
    assert report["counters"]['cache_hits{cache="results",tier="memory"}'] == 2


def test_the_library_needs_only_libc_and_exports_only_its_own_names():
    dynamic = subprocess.check_output(["readelf", "-d", BUILD / "libproctally.so"], text=True).splitlines()
    needed = [line.split("[")[1] for line in dynamic if "NEEDED" in line]
    assert needed and all(name.startswith(("libc.so", "ld-linux")) for name in needed)
    names = subprocess.check_output(
        ["nm", "-gj", "--defined-only", BUILD / "libproctally.a"], text=True
    ).split()
    assert names and all(name.startswith("proctally_") for name in names)
