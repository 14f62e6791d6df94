"""The C files that the checks in this folder read."""

import re
from pathlib import Path

PRODUCT = ("agent", "collectors", "core", "kernel", "sink", "worker")

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.S)


def read_sources(*folders: str) -> dict[str, str]:
    """The text of each C file in these folders of the current directory, by its path."""
    paths = (path for folder in folders for path in Path(folder).rglob("*.[ch]"))
    return {str(path): path.read_text() for path in sorted(paths)}


def code_only(text: str) -> str:
    """Removes comments, strings and character constants. Every line keeps its number."""
    return COMMENT_OR_LITERAL.sub(lambda match: " " + "\n" * match[0].count("\n"), text)
