"""bundle_libraries.py PREFIX DEBIAN GLIBC ADDITIONS: makes the programs in PREFIX/bin need only glibc 2.28.

It copies the libraries that they use, with their licences, from the unpacked packages in DEBIAN. Those were
built for a newer glibc, and ask it for symbols by version. Nearly all are old functions with a new version:

    pthread_create@GLIBC_2.34   moved into libc     becomes pthread_create, from libpthread.so.0 in GLIBC
    stat@GLIBC_2.33             is really new       becomes stat, from a library in ADDITIONS

A symbol that is in neither place fails the build, as does any file in PREFIX that glibc 2.28 cannot load.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from elf_file import ElfFile, is_elf64, is_too_new

BUNDLED = "lib/proctally/bundled"
LICENCES = "share/doc/proctally/licences"

# Those of the host. The programs also run without the GPU's driver.
GLIBC = ("libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libresolv.so.2")
NOT_BUNDLED = re.compile(r"ld-linux|libnvidia-|libproctally")

# RHEL 8 for arm64 has pages of 64 KiB.
PAGE_BYTES = {"EM_X86_64": 4096, "EM_AARCH64": 65536}

LICENCES_README = """\
The libraries in {bundled} come from these packages of Debian 12. Their code is unchanged.
In those marked *, the list of needed libraries and symbol versions was edited so that glibc 2.28 loads them;
packaging/dist in proctally's source does that. `apt-get source SOURCE=VERSION` fetches a library's source.
Each package's licence is the file of its name here, which may refer to a text in common-licenses.
The file dygraphs is the licence of the chart library, which is inside both programs.

"""


def patchelf(*arguments: object) -> None:
    subprocess.run(["patchelf", *map(str, arguments)], check=True)


class Bundle:
    def __init__(self, prefix: Path, debian: Path, glibc: Path, additions: Path) -> None:
        self.prefix, self.debian = prefix, debian
        self.programs = sorted((prefix / "bin").iterdir())
        self.glibc = {name: ElfFile(glibc / "lib64" / name) for name in GLIBC}
        self.glibc |= {path.name: ElfFile(path) for path in glibc.glob("lib64/ld-linux*")}
        self.additions = {path.name: ElfFile(path) for path in sorted(additions.glob("*.so"))}
        self.records = {path.name: path.read_text().splitlines() for path in (debian / "packages").iterdir()}

    def find(self, name: str) -> tuple[Path, str]:
        """Returns a library's file and its package."""
        for package, (_, *files) in self.records.items():
            for file in files:
                if re.fullmatch(rf"\./(usr/)?lib/[^/]+/{re.escape(name)}", file):
                    return self.debian / file, package
        sys.exit(f"no package has {name}; add its -dev package to packaging/dependencies, for the goal build")

    def provider_of(self, symbol: str, user: str) -> str:
        for name, library in (self.glibc | self.additions).items():
            if symbol in library.exports:
                return name
        sys.exit(f"{user} needs {symbol}, which glibc 2.28 lacks; add it to packaging/dist/glibc")

    def copy(self, name: str) -> tuple[list[str], str]:
        """Returns the libraries that this one needs, and its line in the list of licences."""
        source, package = self.find(name)
        library = ElfFile(shutil.copyfile(source, self.prefix / BUNDLED / name))
        new = [symbol.name for symbol in library.imports if is_too_new(symbol.version)]
        if new:
            library.forget_new_versions()
        for provider in sorted({self.provider_of(symbol, name) for symbol in new} - set(library.needed)):
            patchelf("--page-size", PAGE_BYTES[library.machine], "--add-needed", provider, library.path)
        shutil.copyfile(self.debian / f"usr/share/doc/{package}/copyright", self.prefix / LICENCES / package)
        return library.needed, f"{name}{'*' if new else ''}: {package}, from {self.records[package][0]}\n"

    def copy_all(self) -> None:
        for folder in (BUNDLED, LICENCES):
            (self.prefix / folder).mkdir(parents=True, exist_ok=True)
        # Every library that a program names, which includes those that it loads at their first use.
        text = b"".join(program.read_bytes() for program in self.programs)
        pending = {name.decode() for name in re.findall(rb"lib[\w+-]+\.so\.\d+", text)}
        lines: dict[str, str] = {}
        while pending:
            name = pending.pop()
            if name not in lines and name not in GLIBC and not NOT_BUNDLED.match(name):
                needed, lines[name] = self.copy(name)
                pending.update(needed)
        for name, library in self.additions.items():
            shutil.copyfile(library.path, self.prefix / BUNDLED / name)

        readme = LICENCES_README.format(bundled=BUNDLED) + "".join(sorted(lines.values()))
        (self.prefix / LICENCES / "README").write_text(readme)
        shutil.copytree(self.debian / "usr/share/common-licenses", self.prefix / LICENCES / "common-licenses")

        # RPATH, unlike RUNPATH, also serves the libraries' own needs, and wins over LD_LIBRARY_PATH.
        for program in self.programs:
            options = ("--page-size", PAGE_BYTES[ElfFile(program).machine], "--force-rpath")
            patchelf(*options, "--set-rpath", f"$ORIGIN/../{BUNDLED}", program)

    def problems(self) -> list[str]:
        """What would keep a file from loading. Only the programs can reach the bundled libraries."""
        bundled = {path.name: ElfFile(path) for path in (self.prefix / BUNDLED).iterdir()}
        found = []
        for path in sorted(self.prefix.rglob("*")):
            if not path.is_file() or not is_elf64(path):
                continue
            file = ElfFile(path)
            libraries = self.glibc | (bundled if path in self.programs or path.name in bundled else {})
            found += [f"{path} needs {name}" for name in file.needed if name not in libraries]
            found += [f"{path} needs {symbol.name}@{symbol.version}" for symbol in file.imports
                      if is_too_new(symbol.version)]
            if file.page_bytes < PAGE_BYTES.get(file.machine, 0):
                found.append(f"{path} is aligned for pages of only {file.page_bytes} bytes")
        return found


def main() -> None:
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    bundle = Bundle(*map(Path, sys.argv[1:]))
    bundle.copy_all()
    sys.exit("\n".join(bundle.problems()) or None)


if __name__ == "__main__":
    main()
