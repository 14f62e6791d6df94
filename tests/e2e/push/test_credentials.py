"""The tokens and certificates that an agent and `flush` push with."""

import contextlib
import ssl

from agents import PATIENTLY, Running, dump, flush, run
from receivers import HeldPort, ScriptedServer, accept, make_certificate
from sink_server import SinkServer
from support import proctally, wait_for


def test_a_wrong_token_keeps_the_reports_for_the_right_one(tmp_path, monkeypatch):
    (tmp_path / "right").write_text("a-long-enough-secret-token\n")
    (tmp_path / "used").write_text("a-wrong-but-secret-token\n")
    with SinkServer(tmp_path, "--token-file", tmp_path / "right", token="a-long-enough-secret-token") as sink:
        [warning] = run("--sink", sink.url, "--token-file", "used", *PATIENTLY, cwd=tmp_path)
        assert "401" in warning and "secret" not in warning
        files = [path for path in tmp_path.glob("state/**/*") if path.is_file()]
        assert files and not any(b"secret" in path.read_bytes() for path in files)
        assert "401" in proctally("dump", sink.url, status=1).stderr
        (tmp_path / "used").write_bytes(b"\xef\xbb\xbfa-long-enough-secret-token\r\n")
        flush()
        assert dump(sink.url, "--token-file", tmp_path / "right")["reports"][0]["state"] == "exited"
    [message] = run("--token-file", tmp_path / "missing", status=125)
    assert "missing: No such file" in message


def test_flush_takes_a_new_token_for_the_sink_that_it_knows(tmp_path):
    for name in "old", "new":
        (tmp_path / name).write_text(f"{name}-secret")
    with SinkServer(tmp_path, "--token-file", tmp_path / "new", token="new-secret") as sink:
        run("--sink", sink.url, "--token-file", tmp_path / "old", *PATIENTLY)
        assert "401" in flush(status=1)
        (tmp_path / "old").unlink()
        flush("--token-file", "new", cwd=tmp_path)
        assert sink.reports()[0]["state"] == "exited"


def test_one_spools_stale_token_holds_up_no_other_spool(tmp_path):
    (tmp_path / "token").write_text("right")
    with SinkServer(tmp_path, "--token-file", tmp_path / "token", token="right") as sink:
        sink.kill()
        with contextlib.ExitStack() as stack:
            for worker in "abc":
                (tmp_path / worker).write_text("stale")
                stack.enter_context(Running("--worker", worker, "--sink", sink.url, "--token-file", worker,
                                            cwd=tmp_path))
            wait_for(lambda: len(dump()["reports"]) == 3)
        sink.start()
        for count, worker in enumerate("abc", 1):
            (tmp_path / worker).write_text("right")
            flush(status=int(count < 3))
            assert len(sink.reports()) == count


def test_a_sinks_token_goes_to_no_other_server(tmp_path):
    (tmp_path / "token").write_text("secret")

    def answer(request):
        return accept(request) if request.path == "/v1/push" else (200, b"")

    with HeldPort() as dead, ScriptedServer(answer) as other:
        options = ("--token-file", tmp_path / "token", "--remote-write", other.url)
        with Running("--sink", dead.url, *options):
            wait_for(lambda: other.requests)
        flush("--sink", other.url)
    assert "/v1/push" in {request.path for request in other.requests}
    assert not any(request.headers["Authorization"] for request in other.requests)


def test_a_private_authority_is_trusted_only_when_named(tmp_path):
    certificate, key = make_certificate(tmp_path, "sink")
    with SinkServer(tmp_path, "--tls-cert", certificate, "--tls-key", key, ca=certificate) as sink:
        assert "certificate" in proctally("dump", sink.url, status=1).stderr
        assert run("--sink", sink.url, "--ca-file", certificate, *PATIENTLY) == []
        assert dump(sink.url, "--ca-file", certificate)["reports"] == sink.reports() != []


def test_a_client_certificate_is_presented(tmp_path):
    server_certificate, server_key = make_certificate(tmp_path, "server")
    certificate, key = make_certificate(tmp_path, "client")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(server_certificate, server_key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with ScriptedServer(accept, tls) as server:
        options = ("--sink", server.url, "--ca-file", server_certificate)
        assert len(run(*options, "--flush-timeout", "300ms")) == 1
        assert server.requests == []
        flush("--cert-file", certificate, "--key-file", key)
    assert server.requests[-1].reports[-1]["state"] == "exited"
