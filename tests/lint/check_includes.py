"""Fails on an #include that runs against the layers, and on files that include each other in a circle.

Run it from the top of the tree. docs/architecture.md explains the layers.
"""

import graphlib
import os
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple, Optional

from c_sources import PRODUCT, read_sources

# Each layer may include itself, the layers listed beside it, and whatever those may include.
# A file belongs to the longest pattern that matches its path. A new folder of core or agent needs a row.
LAYERS: dict[str, list[str]] = {
    "core/base/": [],
    "core/shm/": [],
    "core/model/bucket.h": [],
    "core/model/": ["core/base/", "core/model/bucket.h"],
    "core/resource/": ["core/model/"],
    "core/analysis/": ["core/resource/"],
    "core/query/": ["core/analysis/"],
    "core/format/": ["core/query/"],
    "core/config/": ["core/base/"],
    "core/http/": ["core/config/"],
    "worker/": ["core/shm/", "core/model/bucket.h"],
    "kernel/": ["core/base/"],
    "collectors/": ["kernel/", "core/format/", "core/http/", "core/shm/"],
    "sink/": ["core/format/", "core/http/"],
    "agent/*.*": ["collectors/"],
    "agent/tree/": ["agent/*.*"],
    "agent/scheduler/": ["agent/tree/"],
    "agent/state/": ["agent/*.*"],
    "agent/push/": ["agent/state/"],
    "agent/engine/": ["agent/push/", "agent/scheduler/"],
    "agent/run/": ["agent/engine/"],
    "agent/watch/": ["agent/engine/"],
    "agent/source/": ["agent/state/"],
    "agent/top/": ["agent/source/"],
    "agent/cli/": ["agent/top/", "agent/watch/", "agent/run/"],
}


class Include(NamedTuple):
    source: str
    line: int
    header: str

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: includes {self.header}"


def layer_of(path: str) -> Optional[str]:
    matching = [layer for layer in LAYERS if re.match(re.escape(layer).replace(r"\*", "[^/]*"), path)]
    return max(matching, key=len) if matching else None


def allowed_in(layer: str) -> set[str]:
    return {layer}.union(*map(allowed_in, LAYERS[layer]))


def includes_in(source: str, text: str) -> Iterator[Include]:
    """The includes of the project's own headers, each by its path from the top, however it was written."""
    for number, line in enumerate(text.split("\n"), 1):
        if match := re.match(r'\s*#\s*include\s*(["<])([^">]+)', line):
            folders = [os.path.dirname(source), "."] if match[1] == '"' else ["."]
            paths = (os.path.normpath(os.path.join(folder, match[2])) for folder in folders)
            if header := next(filter(os.path.isfile, paths), None):
                yield Include(source, number, header)


def wrong_directions(includes: list[Include]) -> Iterator[str]:
    for include in includes:
        layer = layer_of(include.source)
        if layer and layer_of(include.header) not in allowed_in(layer):
            yield f"{include}, but {layer} may include only {', '.join(sorted(allowed_in(layer)))}"


def circles(includes: list[Include]) -> Iterator[str]:
    """x.c and x.h count as one file. Each circle is cut once it is reported, to find the next."""
    edges: dict[str, dict[str, Include]] = {}
    for include in includes:
        source, header = os.path.splitext(include.source)[0], os.path.splitext(include.header)[0]
        if source != header:
            edges.setdefault(source, {}).setdefault(header, include)
    while True:
        try:
            graphlib.TopologicalSorter(edges).prepare()
            return
        except graphlib.CycleError as error:
            files = error.args[1][::-1]
            steps = "".join(f"\n    {edges[source][header]}" for source, header in zip(files, files[1:]))
            yield f"these files include each other in a circle:{steps}"
            del edges[files[-2]][files[-1]]


def main() -> int:
    sources = read_sources(*PRODUCT)
    if not sources:
        sys.exit("there are no C files here; run this from the top of the tree")
    includes = [include for path, text in sources.items() for include in includes_in(path, text)]
    faults = [f"{path}: is in no layer; add its folder to LAYERS" for path in sources if not layer_of(path)]
    faults += [*wrong_directions(includes), *circles(includes)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
