"""`system` has glibc 2.28 and the tarball: a container for x86-64, and an emulated guest for arm64."""

import os
import subprocess
import sys

import pytest

from kernels.conftest import report_of  # noqa: F401
from kernels.debian import SERIES
from kernels.guest import Guest
from packages.dist.systems import Container, Installed, make_root


def pytest_addoption(parser):
    parser.addoption("--arch", action="append", default=[], choices=("x86_64", "aarch64"))
    parser.addoption("--arm64-kernel", action="append", choices=SERIES, help="boot only this series")


def pytest_generate_tests(metafunc):
    archs = metafunc.config.getoption("arch")
    kernels = (metafunc.config.getoption("arm64_kernel") or list(SERIES)) if "aarch64" in archs else []
    if "arch" in metafunc.fixturenames:
        metafunc.parametrize("arch", archs)
    elif "system" in metafunc.fixturenames:
        names = ["x86_64"] * ("x86_64" in archs) + [f"aarch64-{series}" for series in kernels]
        # pytest keeps a fixture only while its parameter is the very same object.
        metafunc.parametrize("system", list(map(sys.intern, names)), indirect=True, scope="session")


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    request = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2
        -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout key -out cert"""
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    return (folder / "cert").read_text(), (folder / "key").read_text()


@pytest.fixture(scope="session")
def system(request, tmp_path_factory, certificate):
    """The certificate is made first, because a guest's clock falls behind from its boot on."""
    arch, _, series = request.param.partition("-")
    if not series and os.geteuid() != 0:
        pytest.skip("needs root")
    folder = tmp_path_factory.mktemp(arch)
    root = make_root(arch, folder / "root")
    if series:
        with Guest(series, folder, arch="arm64", root=root, memory_mib=1024) as booted:
            yield Installed(booted)
    else:
        yield Installed(Container(root))


@pytest.fixture
def guest(system):
    if not system.series:
        pytest.skip("make test has this for x86-64")
    return system


@pytest.fixture
def container(system):
    if system.series:
        pytest.skip("tried on x86-64 only")
    return system.system
