"""The preloaded library on real programs, as nobody, over a disk and a tmpfs at once."""

import pytest

from fs_support import SIZE
from libc_support import assert_adds_up, blamed, bytes_of, series_of
from support import PYTHON
from workers import require_tracer

pytestmark = pytest.mark.needs("libc-workloads")


def python(code):
    return f'{PYTHON} -I -c "import sys; a, b = sys.argv[1:]; {code}" $a/source $b/copy'


# Each runs twice: with $a on the disk and $b in memory, and the other way round. These move the file once.
COPIES = {
    "cat": "cat $a/source >$b/copy",
    "cp": "cp $a/source $b/copy",
    "dd": "dd if=$a/source of=$b/copy bs=64K status=none",
    "sort": "sort $a/source -o $b/copy",
    "sed": "sed s/line/LINE/ $a/source >$b/copy",
    "awk": "awk '{print $2, $1}' <$a/source >$b/copy",
    "grep": "grep line $a/source >$b/copy",
    "rsync": "rsync $a/source $b/copy",
    "perl": "perl -pe s/line/LINE/ $a/source >$b/copy",
    "python": python("open(b, 'w').writelines(open(a))"),
    "shutil": python("import shutil; shutil.copy(a, b)"),
    "numpy": python("import numpy; numpy.fromfile(a, 'u1').tofile(b)"),
    "java": "java -Xint -cp .. NioCopy $a",
    "node": "node -e \"fs.createReadStream('$a/source').pipe(fs.createWriteStream('$b/copy'))\"",
    "node-copy": "node -e \"fs.copyFileSync('$a/source', '$b/copy')\"",
    "c++": "copy-c++ $a/source $b/copy",
    "fortran": "copy-fortran $a/source $b/copy",
}

# Only the kernel knows what these move. Git's dates are fixed, since they change how well its objects pack.
OTHERS = {
    "tar": "tar -cf $b/tar $a/source; tar -xf $b/tar -C $a",
    "gzip": "gzip -1n <$a/source >$b/copy.gz; gzip -d $b/copy.gz",
    "sqlite3": "sqlite3 $b/db 'create table t(line)' \".import $a/source t\" 'select max(line) from t'",
    "git": """export GIT_DIR=$b/git GIT_WORK_TREE=$a GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000'
        git init -q; git add source; git -c user.name=a -c user.email=a@example.org commit -qm one""",
}

PROGRAMS = COPIES | OTHERS
SCRIPT = "\n".join(
    f"for a in disk memory; do (cd {name}; [ $a = disk ] && b=memory || b=disk; {command}); done"
    for name, command in PROGRAMS.items()
)


def run_all(place, *options, **keywords):
    place.add("NioCopy.class", "copy-c++", "copy-fortran")
    report, result = place.run(SCRIPT, *options, folders=PROGRAMS, **keywords)
    assert result.stderr == ""
    return report


def moved_by(name, report, source):
    return list(bytes_of(report, f"{name}/disk", f"{name}/memory", source=source).values())


def test_each_program_is_exact_and_agrees_with_the_kernel(place):
    report = run_all(place)
    copied = {name: moved_by(name, report, "libc") for name in COPIES}
    assert copied == dict.fromkeys(COPIES, [(SIZE, SIZE)] * 2)
    assert blamed(report) == ""
    assert series_of(report, "read_bytes", "kernel") == {}

    require_tracer()
    traced = run_all(place, user=())
    assert series_of(traced, "read_bytes", "libc") == {}
    expected = {name: moved_by(name, traced, "kernel") for name in PROGRAMS}
    assert all(len(schemes) == 2 for schemes in expected.values())
    assert {name: moved_by(name, report, "libc") for name in PROGRAMS} == expected


@pytest.mark.parametrize(
    "script, read, written, cause",
    [
        ("traffic positional disk/source memory/copy 256", SIZE, SIZE, "traffic (static"),
        ("! promtool check config disk/source >/dev/null 2>&1", SIZE, 0, "promtool (Go)"),
        ("env -i cp disk/source memory/copy", SIZE, SIZE, "cp (static, setuid, 32-bit or started without"),
    ],
    ids=["static", "go", "cleared"],
)
def test_what_the_library_cannot_see_is_unknown_and_its_program_is_named(place, script, read, written, cause):
    place.add("traffic")
    report, _ = place.run(f"{script}; dd if=memory/source of=disk/copy bs=64K status=none")
    assert bytes_of(report, "disk", "memory") == {"disk": (0, SIZE), "memory": (SIZE, 0)}
    unknown = bytes_of(report, "unknown")["unknown"]
    assert read <= unknown[0] < read + SIZE // 2 and written <= unknown[1] < written + SIZE // 2
    assert cause in blamed(report) and "dd" not in blamed(report)
    assert_adds_up(report)


def test_a_program_that_has_the_library_and_passes_it_by_is_suspected(place):
    code = f"import ctypes; ctypes.CDLL('libc.so.6').write(1, bytes({SIZE}), {SIZE})"
    report, _ = place.run(f'{PYTHON} -I -c "{code}" >disk/copy')
    assert bytes_of(report, "disk") == {} and series_of(report, "write_bytes")["unknown"] == SIZE
    assert blamed(report).startswith("one of python3, sh makes system calls")
