"""Fails on a function in the product that only tests call, or that nothing calls.

Run it from the top of the tree. It reads the text, so it also sees inline functions, and code that this
host's build leaves out. It relies on the layout that clang-format gives: a definition starts in the first
column and ends with a `}` there.

A function is in use if a chain of functions and macros leads to it from an entry point or from a table. Any
mention of its name counts, so a local variable with the name of an unused function hides that function.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, Optional

from c_sources import PRODUCT, code_only, read_sources

# What the loader, the kernel, a runtime or a user's program calls.
ENTRY_POINT = re.compile(r"\b(main|constructor|destructor|SEC|JNIEXPORT|PyMODINIT_FUNC|PROCTALLY_PUBLIC)\b")

DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.M)
MACRO = re.compile(r"\s*#\s*define\s+(\w+)(.*)", re.S)
FUNCTION = re.compile(r"^(?P<head>\w[^;{}=]*\)\s*)\{(?P<body>[^\n]*\}$|.*?^\})", re.M | re.S)
PROTOTYPE = re.compile(r"^\w[^;{}=]*\)\s*;", re.M)
CLEANUP = re.compile(r"^DEFINE_CLEANUP\(.*, (\w+)\)", re.M)
NAME_BEFORE_ARGUMENTS = re.compile(r"\b(?!__attribute__)([a-z_]\w*|[A-Z]\w*[a-z]\w*)\((?!\*)")
NAME = re.compile(r"(\.|->|\b(?:struct|union|enum)\s+)?\b([A-Za-z_]\w*)")


class Definition(NamedTuple):
    """A function or a macro. The rest of a file, such as its tables, is one definition with no name."""

    path: str
    name: str
    mentions: frozenset[str]
    function_line: Optional[int] = None
    is_private: bool = False
    is_entry_point: bool = False


def names_in(code: str) -> frozenset[str]:
    """Members and tags are left out, since they cannot name a function."""
    return frozenset(name for prefix, name in NAME.findall(code) if not prefix)


def name_in(head: str) -> str:
    match = NAME_BEFORE_ARGUMENTS.search(re.sub(r"__attribute__\(\(.*?\)\)+", "", head))
    return match[1] if match else ""


def blank(pattern: re.Pattern[str], code: str) -> str:
    return pattern.sub(lambda match: ";" + "\n" * match[0].count("\n"), code)


def definitions_in(path: str, text: str) -> Iterator[Definition]:
    code, in_c_file = code_only(text), path.endswith(".c")
    for directive in DIRECTIVE.findall(code):
        if macro := MACRO.match(directive):
            yield Definition(path, macro[1], names_in(macro[2]), is_private=in_c_file)
    for function in CLEANUP.findall(code):
        yield Definition(path, function + "p", frozenset([function]), is_private=in_c_file)

    code = blank(CLEANUP, blank(DIRECTIVE, code))
    for match in FUNCTION.finditer(code):
        head = match["head"]
        name, qualifiers = name_in(head), head[:head.rindex("(")]
        yield Definition(path, name, names_in(match["body"]), code.count("\n", 0, match.end("head")) + 1,
                         is_private=in_c_file and "static" in names_in(qualifiers),
                         is_entry_point=not name or bool(ENTRY_POINT.search(qualifiers)))

    code = blank(FUNCTION, code)
    public = {name_in(head) for head in PROTOTYPE.findall(code) if "PROCTALLY_PUBLIC" in head}
    yield Definition(path, "", names_in(blank(PROTOTYPE, code)) | public, is_entry_point=True)


def read_definitions(*folders: str) -> list[Definition]:
    return [found for path, text in read_sources(*folders).items() for found in definitions_in(path, text)]


def reachable(definitions: list[Definition]) -> set[Definition]:
    by_name = defaultdict(list)
    for definition in definitions:
        by_name[definition.name].append(definition)
    pending = [definition for definition in definitions if definition.is_entry_point]
    reached = set(pending)
    while pending:
        caller = pending.pop()
        for name in caller.mentions:
            own = [callee for callee in by_name[name] if callee.is_private and callee.path == caller.path]
            new = set(own or (callee for callee in by_name[name] if not callee.is_private)) - reached
            reached |= new
            pending += new
    return reached


def main() -> int:
    product = read_definitions(*PRODUCT, "packaging/generator")
    if not product:
        sys.exit("there are no C files here; run this from the top of the tree")
    in_use, with_tests = reachable(product), reachable(product + read_definitions("tests"))
    unused = [found for found in product if found.function_line and found not in in_use]
    for function in unused:
        callers = "only tests call" if function in with_tests else "nothing calls"
        print(f"{function.path}:{function.function_line}: {callers} {function.name}", file=sys.stderr)
    return 1 if unused else 0


if __name__ == "__main__":
    sys.exit(main())
