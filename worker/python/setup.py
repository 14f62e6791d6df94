"""Builds the module with a copy of libproctally inside it, from the sources in this repository."""

import os
import re
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parents[2]
SOURCES = [*sorted(ROOT.glob("worker/lib/*.c")), ROOT / "core/shm/shm_file.c"]


class BuildPlainLibrary(build_ext):
    """ctypes loads the library, so its name carries no interpreter's tag."""

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".so"


setup(
    name="proctally",
    version=re.findall(r"^VERSION := (.+)$", (ROOT / "Makefile").read_text(), re.MULTILINE)[0],
    description="Counters from inside a worker, for the proctally agent",
    python_requires=">=3.7",
    packages=["proctally"],
    package_data={"proctally": ["py.typed"]},
    cmdclass={"build_ext": BuildPlainLibrary},
    ext_modules=[
        Extension(
            "proctally.libproctally",
            [str(source) for source in SOURCES],
            include_dirs=[str(ROOT)],
            define_macros=[("_GNU_SOURCE", None), ("_FILE_OFFSET_BITS", "64")],
            extra_compile_args=["-std=gnu17", "-fvisibility=hidden"],
            extra_link_args=["-Wl,-z,nodelete,-z,now,-Bsymbolic-functions"],
        )
    ],
)
