"""A short, seeded run of each libFuzzer target. `make fuzz` does the long ones."""

import subprocess

import pytest

from support import BUILD, ROOT

FOLDER = ROOT / "tests/fuzz"
NAMES = sorted(source.stem.removeprefix("fuzz_") for source in FOLDER.glob("fuzz_*.c"))


@pytest.mark.needs("fuzz-build")
@pytest.mark.parametrize("name", NAMES)
def test_no_input_breaks_the_parser(name, tmp_path):
    seeds = [folder for folder in [FOLDER / "seeds" / name] if folder.is_dir()]
    options = ["-seed=1", "-runs=100000", "-max_total_time=2", "-timeout=60", "-verbosity=0"]
    command = [BUILD / "sanitized" / f"fuzz_{name}", *options, tmp_path, *seeds]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
