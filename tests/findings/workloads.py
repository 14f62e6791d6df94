"""The healthy workloads and the leaks that the findings are tuned on."""

import shlex
from pathlib import Path

from support import PYTHON, ROOT, WORKLOADS

HERE = Path(__file__).parent
SECONDS = 40
FILL_A_TABLE = """
    pragma cache_size = -40000;
    create table t as with recursive n(i) as (select 1 union all select i + 1 from n limit 700000)
        select i, hex(randomblob(40)) as text from n;
    create index by_text on t(text);
    select count(distinct substr(text, 1, 5)) from t;
"""


def python(shape, *rate):
    return [PYTHON, HERE / "service.py", shape, SECONDS, *rate]


def node(shape, *rate):
    return ["node", HERE / "service.js", shape, SECONDS, *rate]


def java(options, shape, *rate):
    return ["java", *options.split(), "-cp", WORKLOADS, "Service", shape, SECONDS, *rate]


def fed_with_text(command):
    return ["sh", "-c", f"{shlex.join(map(str, python('text')))} | {command} >/dev/null"]


def compile_each(pattern):
    sources = sorted(ROOT.glob(pattern))
    return ["sh", "-ec", 'for f; do /usr/bin/gcc -O2 -w -D_GNU_SOURCE -I "$0" -c "$f"; done', ROOT, *sources]


def compile_functions(compiler, count):
    """One generated file, over which a compiler's memory rises from start to end."""
    function = "int f&(int *a, int n) { int s = &; while (n--) if ((s += a[n] * &) % 7) a[n] = s; return s; }"
    return ["sh", "-c", f"seq {count} | sed 's/.*/{function}/' >many.c && {compiler} -c many.c"]


# These take all the CPU that they can get. The others keep to the clock.
BUSY = {
    "gcc_templates": ["/usr/bin/g++", "-O2", "-c", HERE / "templates.cc", "-o", "out.o"],
    "gcc_templates_debug": ["/usr/bin/g++", "-O0", "-g", "-c", HERE / "templates.cc", "-o", "out.o"],
    "clang_templates": ["/usr/bin/clang++", "-O2", "-c", HERE / "templates.cc", "-o", "out.o"],
    "gcc_many_functions": compile_functions("/usr/bin/gcc -O2", 2000),
    "gcc_many_files": compile_each("core/analysis/*.c"),
    "javac": ["javac", "-d", ".", *sorted(ROOT.glob("tests/workloads/*.java"))],
    "sqlite": ["sqlite3", "data.db", FILL_A_TABLE],
}

HEALTHY = BUSY | {
    "jvm_warm_up": java("-XX:+UseG1GC -Xmx1g", "warm_up"),
    "jvm_large_eden": java("-XX:+UseSerialGC -Xmx1g -Xmn400m", "warm_up"),
    "jvm_lru_cache": java("-XX:+UseParallelGC -Xmx512m -Xmn16m", "lru_cache"),
    "node_warm_up": node("warm_up"),
    "node_lru_cache": node("lru_cache", 10),
    "python_imports": python("imports"),
    "python_lru_cache": python("lru_cache"),
    "python_random_cache": python("random_cache"),
    "python_batches": python("batches"),
    "python_load_then_compute": python("load_then_compute"),
    "python_phases": python("phases"),
    "python_mapped_file": python("mapped_file"),
    "python_growing_pool": python("growing_pool"),
    "sort": fed_with_text("sort -S 48M -T ."),
    "xz": fed_with_text("xz -3"),
}

# The last word of each command is its rate, in MiB a second.
LEAKS = {
    "python_blocks": python("leak_blocks", 4),
    "python_slow": python("leak_blocks", 0.75),
    "python_records": python("leak_records", 2),
    "python_bursts": python("leak_in_bursts", 3),
    "python_under_batches": python("leak_under_batches", 3),
    "python_after_warm_up": python("leak_after_warm_up", 1.5),
    "python_in_a_child": python("leak_in_a_child", 2),
    "python_on_tmpfs": python("leak_on_tmpfs", 2),
    "node_buffers": node("leak_buffers", 3),
    "node_arrays": node("leak_arrays", 4),
    "jvm_direct_buffers": java("-XX:+UseSerialGC -Xmx1g -Xmn8m", "leak_direct", 3),
    "jvm_heap": java("-XX:+UseSerialGC -Xmx140m -Xmn6m", "leak_heap", 3),
}
