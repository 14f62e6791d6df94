"""Runs each cmocka program, as built and under ASan and UBSan."""

import subprocess

import pytest

from support import BUILD, ROOT

PROGRAMS = sorted(source.stem for source in (ROOT / "tests/unit").glob("test_*.c"))


@pytest.mark.parametrize("flavour", [
    pytest.param("", id="plain", marks=pytest.mark.needs("unit")),
    pytest.param("sanitized", marks=pytest.mark.needs("unit-sanitized")),
])
@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(program, flavour):
    result = subprocess.run([BUILD / flavour / "tests" / program], cwd=ROOT, capture_output=True, timeout=300)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
