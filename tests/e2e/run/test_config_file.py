"""Config files as people save and mistype them."""

import os

import pytest

from support import proctally, read_reports

CLEAN = "job: größe\nreport_interval: 2s\npss: true\nlabels:\n  team: ads\nrequest: memory=1GiB\n"


@pytest.mark.parametrize("content", [
    CLEAN.encode(),
    CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    CLEAN.replace("\n", "\r\n").encode("utf-16"),
    CLEAN.replace("true", "yes").encode(),
    ("# mine\n---\n" + CLEAN.replace("true", "True  # why not").replace("2s", '"2 s"').rstrip()).encode(),
], ids=["clean", "notepad", "utf-16", "yes", "typed"])
def test_a_file_reads_as_the_clean_one_does(tmp_path, content):
    (tmp_path / "agent.yaml").write_bytes(content)
    proctally("run", "--config", tmp_path / "agent.yaml", "--dump", tmp_path / "d.json", "--", "sleep", "0.1")
    [report] = read_reports(tmp_path / "d.json")
    assert (report["job"], report["report_interval_ms"], report["labels"]) == ("größe", 2000, {"team": "ads"})
    assert report["request"]["host:memory"] == 1 << 30
    assert "pss_peak_bytes" in report["peaks"] or "pss_bytes" in report["unavailable"], "pss should be on"


@pytest.mark.parametrize("content, place, remedy", [
    ("job: a\nintervall: 1s\n", "2:1", 'did you mean "interval"?'),
    ("workers:\n  - name: a\n    mach: x\n", "3:5", 'did you mean "match"?'),
    ("job: [a, b]\n", "1:6", "write one value"),
    ("pss: sometimes\n", "1:6", "true nor false"),
    ("job:\u00a0a\npss: true\n", "2:4", "line 1 holds a no-break space"),
    ("job: a\npss:\u00a0true\nworker: w\n", "3:1", "line 2 holds a no-break space"),
    ("interval: 5\n", "1:11", "write 5s"),
    ("job: a\r\nworker: w\r\njob: b\r\n", "3:1", "repeated from line 1; keep one"),
    ("request: cpu=2,cpu=3\n", "1:10", "keep one entry"),
])
def test_a_mistake_is_refused_with_its_place_and_remedy(tmp_path, content, place, remedy):
    (tmp_path / "agent.yaml").write_text(content)
    message = proctally("check", "--config", "agent.yaml", cwd=tmp_path, status=2).stderr
    assert f"agent.yaml:{place}: " in message and remedy in message
    proctally("run", "--config", "agent.yaml", "--", "touch", "ran", cwd=tmp_path, status=125)
    assert not (tmp_path / "ran").exists()


def test_a_file_that_the_config_names_need_not_exist_when_another_is_given(tmp_path):
    (tmp_path / "agent.yaml").write_text("token_file: missing\n")
    (tmp_path / "token").write_text("secret\n")
    check = ("check", "--config", "agent.yaml")
    assert "agent.yaml:1:13: " in proctally(*check, cwd=tmp_path, status=2).stderr
    proctally(*check, "--token-file", "token", cwd=tmp_path)
    proctally(*check, cwd=tmp_path, env={**os.environ, "PROCTALLY_TOKEN_FILE": "token"})
