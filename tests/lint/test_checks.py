"""Each check passes a small sound tree, and fails on a fault planted in it."""

import subprocess

import pytest

from support import PYTHON, ROOT

SOUND = {
    "core/base/text.h": "int text_length(void);\n",
    "core/base/text.c": '#include "core/base/text.h"\n\nint text_length(void) {\n    return 1;\n}\n',
    "core/model/key.h": '#include "core/base/text.h"\n',
    "agent/output.h": '#include "core/model/key.h"\n',
    "agent/state/spool.h": '#include "agent/output.h"\n',
    "agent/engine/engine.h": '#include "agent/state/spool.h"\n',
    "agent/cli/main.c": '#include "agent/engine/engine.h"\nint main(void) {\n    return text_length();\n}\n',
}
SPARE = "int spare(void) {\n    return 1;\n}\n"


@pytest.fixture
def check(tmp_path):
    """Returns a check's complaints about the sound tree with these texts appended to its files."""

    def run(name, planted):
        for path in SOUND | planted:
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(SOUND.get(path, "") + planted.get(path, ""))
        command = [PYTHON, "-B", ROOT / f"tests/lint/check_{name}.py"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == (1 if result.stderr else 0) and "Traceback" not in result.stderr
        return result.stderr

    return run


@pytest.mark.parametrize("name", ["includes", "functions"])
def test_a_sound_tree_passes(check, name):
    assert check(name, {}) == ""


@pytest.mark.parametrize("source, written, header", [
    ("core/base/new.c", '"core/model/key.h"', "core/model/key.h"),
    ("core/base/new.c", '"../model/key.h"', "core/model/key.h"),
    ("core/base/new.c", "<core/model/key.h>", "core/model/key.h"),
    ("kernel/procfs/new.c", '"core/model/key.h"', "core/model/key.h"),
    ("worker/lib/new.c", '"core/base/text.h"', "core/base/text.h"),
    ("collectors/new.c", '"agent/output.h"', "agent/output.h"),
    ("sink/new.c", '"agent/state/spool.h"', "agent/state/spool.h"),
    ("agent/push/new.c", '"agent/engine/engine.h"', "agent/engine/engine.h"),
    ("agent/new.h", '"agent/state/spool.h"', "agent/state/spool.h"),
])
def test_an_include_against_the_layers_fails(check, source, written, header):
    complaint = check("includes", {source: f"#include {written}\n"})
    assert complaint.startswith(f"{source}:1: includes {header}, but")


def test_a_folder_in_no_layer_fails(check):
    assert "agent/new/new.c: is in no layer" in check("includes", {"agent/new/new.c": ""})


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_a_circle_through_sources_and_headers_fails(check, names):
    pairs = list(zip(names, names[1:] + names[0]))
    planted = {f"sink/{name}.c": f'#include "sink/{following}.h"\n' for name, following in pairs}
    complaint = check("includes", planted | {f"sink/{name}.h": "" for name in names})
    assert complaint.count("circle") == 1
    assert all(f"sink/{name}.c:1: includes sink/{following}.h" in complaint for name, following in pairs)


@pytest.mark.parametrize("more", [
    "",
    "int spare(void);\n",
    '/* spare() */\nconst char *word = "spare()";\n',
    "struct spare value = {.spare = 1};\n",
    "#define UNUSED_MACRO spare()\n",
    "DEFINE_CLEANUP(int *, spare)\n",
])
def test_a_function_that_nothing_calls_fails(check, more):
    complaint = check("functions", {"sink/new.c": SPARE, "sink/new.h": more})
    assert complaint == "sink/new.c:1: nothing calls spare\n"


def test_functions_that_call_only_each_other_fail(check):
    planted = "static int ping(void) {\n    return pong();\n}\nint pong(void) {\n    return ping();\n}\n"
    assert check("functions", {"sink/new.h": planted}).count("nothing calls") == 2


def test_a_static_function_of_the_same_name_does_not_hide_one(check):
    other = f"static {SPARE}int (*table[])(void) = {{spare}};\n"
    complaint = check("functions", {"sink/new.c": SPARE, "sink/other.c": other})
    assert complaint == "sink/new.c:1: nothing calls spare\n"


def test_a_function_that_only_tests_call_fails(check):
    planted = {"sink/new.c": SPARE, "tests/unit/test_new.c": "int main(void) {\n    return spare();\n}\n"}
    assert check("functions", planted) == "sink/new.c:1: only tests call spare\n"


@pytest.mark.parametrize("use", [
    "PROCTALLY_PUBLIC int spare(void);\n",
    "const struct route routes[] = {\n    {.answer = spare},\n};\n",
    "__attribute__((constructor)) static void start(void) {\n    spare();\n}\n",
    "DEFINE_CLEANUP(int *, spare)\nint main(void) {\n    CLEANUP(sparep) int *number = 0;\n}\n",
])
def test_a_function_in_use_passes(check, use):
    assert check("functions", {"worker/new.c": SPARE, "worker/new.h": use}) == ""
