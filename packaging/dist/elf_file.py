"""What the loader reads of an ELF file, and the one change that the tarball makes to it."""

import re
import struct
from pathlib import Path
from typing import NamedTuple, Optional

from elftools.elf.elffile import ELFFile

OLDEST_GLIBC = (2, 28)
ANY_VERSION = 1
RECORD_BYTES = 16  # of a needed library, of one of its versions, and of a dynamic tag


class Import(NamedTuple):
    name: str
    version: Optional[str]
    is_weak: bool
    number: int  # in the symbol table


def is_elf64(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(5) == b"\x7fELF\x02"


def is_too_new(version: Optional[str]) -> bool:
    if not version or not version.startswith("GLIBC_"):
        return False
    match = re.fullmatch(r"GLIBC_(\d+)\.(\d+)[.\d]*", version)
    return not match or (int(match[1]), int(match[2])) > OLDEST_GLIBC


class ElfFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with open(path, "rb") as file:
            elf = ELFFile(file)
            self.machine: str = elf["e_machine"]
            self.page_bytes: int = min(segment["p_align"] for segment in elf.iter_segments("PT_LOAD"))
            tags = elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")
            self.needed: list[str] = [tag.needed for tag in tags]
            self.imports: list[Import] = []
            self.exports: set[str] = set()
            self._read_symbols(elf)

    def _read_symbols(self, elf: ELFFile) -> None:
        needs, versions = elf.get_section_by_name(".gnu.version_r"), elf.get_section_by_name(".gnu.version")
        records = needs.iter_versions() if needs else ()
        names = {version["vna_other"]: version.name for _, of_file in records for version in of_file}
        numbers = versions.data() if versions else b""
        strings = elf.get_section_by_name(".dynstr").data()
        # pyelftools takes seconds over the symbols of libcrypto and libstdc++.
        symbols = struct.iter_unpack("<IBBHQQ", elf.get_section_by_name(".dynsym").data())
        for number, (name_at, info, _, section, _, _) in enumerate(symbols):
            name = strings[name_at:strings.index(0, name_at)].decode()
            version = int.from_bytes(numbers[2 * number:2 * number + 2], "little")
            if name and section == 0:
                self.imports.append(Import(name, names.get(version), info >> 4 == 2, number))
            elif version < 0x8000:  # the others are hidden, and only kept for old programs
                self.exports.add(name)

    def forget_new_versions(self) -> None:
        """Lets each symbol of too new a glibc bind to any version, and stops the file from asking for those
        versions. The table of versions only shrinks, so nothing else in the file moves."""
        with open(self.path, "r+b") as file:
            elf = ELFFile(file)
            versions = elf.get_section_by_name(".gnu.version")
            needs = elf.get_section_by_name(".gnu.version_r")
            kept = [(library, [version for version in of_library if not is_too_new(version.name)])
                    for library, of_library in needs.iter_versions()]
            kept = [(library, of_library) for library, of_library in kept if of_library]
            dynamic = elf.get_section_by_name(".dynamic")
            count_at = [tag["d_tag"] for tag in dynamic.iter_tags()].index("DT_VERNEEDNUM")
            header_at = elf["e_shoff"] + elf.get_section_index(".gnu.version_r") * elf["e_shentsize"]

            table = b""
            for library, of_library in kept:
                step = 0 if library is kept[-1][0] else RECORD_BYTES * (1 + len(of_library))
                table += struct.pack("<HHIII", 1, len(of_library), library["vn_file"], RECORD_BYTES, step)
                for version in of_library:
                    step = 0 if version is of_library[-1] else RECORD_BYTES
                    fields = (version[field] for field in ("vna_hash", "vna_flags", "vna_other", "vna_name"))
                    table += struct.pack("<IHHII", *fields, step)

            changes = {
                needs["sh_offset"]: table.ljust(needs["sh_size"], b"\0"),
                dynamic["sh_offset"] + RECORD_BYTES * count_at + 8: struct.pack("<Q", len(kept)),
                header_at + 44: struct.pack("<I", len(kept)),  # sh_info
            }
            for symbol in self.imports:
                if is_too_new(symbol.version):
                    changes[versions["sh_offset"] + 2 * symbol.number] = struct.pack("<H", ANY_VERSION)
            for offset, data in changes.items():
                file.seek(offset)
                file.write(data)
