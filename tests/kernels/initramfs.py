"""Packs the files that a guest starts with."""

import lzma
import re
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUSYBOX = Path("/bin/busybox")


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def libraries_of(program):
    """None for a static program. Those that it opens with dlopen are not listed."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return re.findall(r"(/.*) \(0x", listing)


def pack(archive, programs, modules, base=None):
    """The programs go in /bin beside busybox's, and their libraries keep their paths. The folder `base` has
    other files to start from, and a busybox of its own."""
    root = archive.with_suffix(".root")
    if base:
        shutil.copytree(base, root, symlinks=True)
    for name in ("init", "serve"):
        place(HERE / name, root / name)
    for program in programs if base else (BUSYBOX, *programs):
        place(program, root / "bin" / program.name)
        for library in libraries_of(program):
            place(library, root / library.lstrip("/"))

    (root / "modules").mkdir()
    for number, module in enumerate(modules):
        with (lzma.open if module.suffix == ".xz" else open)(module, "rb") as file:
            (root / f"modules/{number:03}.ko").write_bytes(file.read())

    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    command = [BUSYBOX, "cpio", "-o", "-H", "newc", "-R", "0:0", "-F", archive]
    subprocess.run(command, cwd=root, input=names, text=True, check=True, capture_output=True)
    shutil.rmtree(root)
