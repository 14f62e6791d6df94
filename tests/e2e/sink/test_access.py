"""Addresses, tokens, TLS and the config file."""

import http.client
import json
import re
import ssl
import subprocess

import pytest

from receivers import make_certificate
from sink_server import report
from support import ROOT, SINK, needs_root, proctally, wait_for

BODY = json.dumps({"reports": [report()]})
READS = ["/v1/pull?job=etl", "/v1/jobs", "/v1/history?job=etl", "/metrics"]


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "push").write_bytes(b"\xef\xbb\xbfpush-secret\r\n")
    (tmp_path / "read").write_text("read-secret")
    return ["--token-file", tmp_path / "push", "--read-token-file", tmp_path / "read"]


def statuses(sink, token):
    """Of a push, and of every read."""
    sink.token = token
    pushed = sink.request("POST", "/v1/push", BODY).status
    (read,) = {sink.request("GET", target).status for target in READS}
    assert sink.request("GET", "/healthz").status == 200
    return pushed, read


def test_each_token_serves_its_own_purpose(start_sink, tokens):
    sink = start_sink(*tokens)
    assert statuses(sink, "push-secret") == (200, 403)
    assert statuses(sink, "read-secret") == (403, 200)
    for wrong in None, "push-secre", "push-secretpush-secret", "Push-secret":
        assert statuses(sink, wrong) == (401, 401)
    assert sink.request("GET", "/v1/jobs").headers["WWW-Authenticate"] == "Bearer"
    sink.stop()
    assert "secret" not in sink.log()


def test_the_token_of_the_other_purpose_is_not_called_wrong(start_sink, tokens, tmp_path):
    sink = start_sink(*tokens)
    read = proctally("dump", sink.url, "--token-file", tmp_path / "push", status=1).stderr
    assert read.endswith("HTTP 403: this token may only push; use the read token\n")
    pushed = proctally("run", "--sink", sink.url, "--token-file", tmp_path / "read", "--", "true").stderr
    assert "HTTP 403: this token may only read; use the push token" in pushed and "password" not in pushed


def test_one_token_guards_both(start_sink, tokens):
    sink = start_sink(*tokens[:2])
    assert statuses(sink, "push-secret") == (200, 200)
    assert statuses(sink, None) == (401, 401)


def test_a_web_page_cannot_push_to_an_open_sink(sink):
    assert sink.request("POST", "/v1/push", BODY, {"Origin": "null"}).status == 403


@needs_root
@pytest.mark.parametrize(
    "options, said",
    [
        ([], "listening on http://127.0.0.1:9788 "),
        (["--listen", "0.0.0.0:9788"], "give --token-file"),
        (["--listen", ":9788", "--read-token-file", "read"], "give --token-file"),
        (["--listen", "[::]:9788"], "give --token-file"),
        (["--listen", "0.0.0.0:9788", "--token-file", "push"], "listening on http://0.0.0.0:9788 "),
        (["--listen", "0.0.0.0:9788", "--allow-anonymous"], "listening on http://0.0.0.0:9788 "),
    ],
)
def test_only_loopback_goes_without_a_token(spawn, tmp_path, tokens, options, said):
    """In a network namespace of its own, which nothing can reach."""
    if subprocess.run(["unshare", "--net", "true"]).returncode != 0:
        pytest.skip("cannot make a network namespace")
    with open(tmp_path / "log", "w") as log:
        process = spawn("unshare", "--net", SINK, "--max-connections=9", *options, cwd=tmp_path, stderr=log)
    assert said in wait_for((tmp_path / "log").read_text)
    assert "listening" in said or process.wait(60) == 2


def test_tls(start_sink, tmp_path):
    cert, key = make_certificate(tmp_path, "sink")
    sink = start_sink("--tls-cert", cert, "--tls-key", key, ca=cert)
    assert sink.url.startswith("https://")
    sink.push(*(report(f"w{number}", counters={"cpu_ns": 10**9}) for number in range(2000)))
    assert len(sink.reports()) == 2000
    assert sum(value for key, value in sink.metrics().items() if key.startswith("proctally_cpu")) == 2000
    with pytest.raises(ssl.SSLCertVerificationError):
        http.client.HTTPSConnection("127.0.0.1", sink.port).connect()
    sink.ca = None
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        sink.request("GET", "/healthz")
    assert "--ca-file" in proctally("dump", sink.url, status=1).stderr
    assert "start with https://" in proctally("dump", sink.url.replace("https", "http"), status=1).stderr


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--listen", "9788"], "HOST:PORT"),
        (["--listen", "127.0.0.1:65536"], "HOST:PORT"),
        (["--token-file", "missing"], "cannot read missing"),
        (["--token-file", "empty"], "must hold one secret"),
        (["--token-file", ""], "cannot read"),
        (["--tls-cert", "push"], "give both"),
        (["--tls-cert", "push", "--tls-key", "read"], "PEM"),
        (["--retention", "30"], "--retention"),
    ],
)
def test_a_bad_option_exits_2(tmp_path, tokens, options, cause):
    (tmp_path / "empty").write_text("\n")
    command = [SINK, "--listen", "127.0.0.1:0", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and cause in result.stderr and "-secret" not in result.stderr


def test_the_example_config_works_and_names_every_option(start_sink):
    example = ROOT / "conf/sink.yaml"
    start_sink("--config", example).push(report())
    usage = subprocess.run([SINK, "--help"], capture_output=True, text=True, check=True).stdout
    flags = set(re.findall(r"^ +--([a-z-]+)", usage, re.MULTILINE)) - {"config", "help", "version"}
    assert len(flags) > 10
    assert [flag for flag in flags if flag.replace("-", "_") + ":" not in example.read_text()] == []
