"""Bad pushes, the stated limits, and clients that are slow."""

import json
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from sink_server import report
from support import MIB, wait_for

GOOD = json.dumps(report("good")).encode()


def with_raw(raw):
    return json.dumps(report(host="HERE")).encode().replace(b'"HERE"', raw)


BAD_REPORTS = [
    ({"job": "etl"}, '"worker" is missing'),
    (7, "must be an object"),
    (report(job=""), '"job" is empty'),
    (report(seq="1"), '"seq" must be a number'),
    (report(seq=1.5), '"seq" must be a whole number'),
    (report(state="done"), '"state" is "done"'),
    (report("w" * 256), "limit of 255 bytes"),
    (report(counters={"cpu_ns": -1}), "cpu_ns: the value must not be negative"),
    (report(counters={"cpu_ns": -2**64}), "cpu_ns: the value must not be negative"),
    (with_raw(b"1e999"), "overflow"),
    (report(gauges={"x": float("nan")}), "not valid JSON"),
    (report(gauges={"x": "1"}), "must be a number"),
    (report(gauges={'x{job="a"}': 1}), "reserved"),
    (report(gauges={'x{a="1",b="2"}': 1, 'x{b="2",a="1"}': 2}), "twice"),
    (report(gauges={"x" * 1025: 1}), "limit of 1024 bytes"),
    (report(gauges={f"x{number}": 1 for number in range(10001)}), "limit of 10000"),
    (report(labels={f"x{number}": "" for number in range(65)}), "limit of 64"),
    (report(labels={"a-b": "c"}), "cannot name a label"),
    (report(summaries={"s": {"count": 1, "sum": 1, "sketch": [[2**31, 1]]}}), "buckets"),
    (report(unknown=[0] * 10**6), "limit of 1000000"),
    (report(host="a\0b"), "\\u0000"),
    (with_raw(b'"\xff\xfe"'), "not valid JSON"),
]


def test_each_bad_report_is_named_and_holds_up_no_other(sink):
    bad = [one if isinstance(one, bytes) else json.dumps(one).encode() for one, _ in BAD_REPORTS]
    reply = sink.request("POST", "/v1/push", b'{"reports":[%s]}' % b",".join([*bad, GOOD]))
    assert (reply.status, reply.json()["accepted"]) == (200, 1)
    for index, (rejected, (_, cause)) in enumerate(zip(reply.json()["rejected"], BAD_REPORTS, strict=True)):
        assert rejected["index"] == index and cause in rejected["error"]
    assert [one["worker"] for one in sink.reports()] == ["good"]

    none = sink.push({}, status=400)
    assert (none["accepted"], len(none["rejected"])) == (0, 1) and '"job"' in none["error"]


def test_a_bad_document_stores_nothing(sink):
    for body, status, cause in [
        (b"", 400, "empty"),
        (b"cpu_ns 1\n", 400, "not a proctally document"),
        (b'{"reports":[]}', 400, "empty"),
        (b'{"reports":[%s,{"job' % GOOD, 400, "truncated"),
        (b'{"reports":[%s],"format":2}' % GOOD, 422, "newer"),
        (b'{"reports":[%s,%s' % (GOOD, b"[" * MIB), 400, "limit of 32"),
        (b'{"reports":[%s]}' % b",".join([GOOD] * 10001), 413, "limit of 10000"),
        (b'{"reports":[%s]}' % GOOD + b" " * 8 * MIB, 413, "limit of 8388608 bytes"),
        (iter([b'{"reports":[%s]}' % GOOD, b" " * 8 * MIB]), 413, "limit of 8388608 bytes"),
    ]:
        reply = sink.request("POST", "/v1/push", body)
        assert reply.status == status and cause in reply.json()["error"]
    assert sink.request("POST", "/v1/push", b"x", {"Content-Encoding": "gzip"}).status == 415
    assert sink.request("GET", "/v1/jobs", headers={"X-Long": "x" * 6144}).status == 200
    assert sink.request("GET", "/healthz", headers={"Cookie": "x" * 9000}).status == 431
    assert sink.jobs() == []


@pytest.mark.parametrize(
    "headers", [{"Content-Length": 2**40}, {"Content-Length": 9 * MIB, "Expect": "100-continue"}]
)
def test_a_huge_body_is_refused_before_it_is_sent(sink, headers):
    assert sink.request("POST", "/v1/push", None, headers).status == 413


def test_everything_at_its_limit_is_kept(sink):
    name = "n" * 255
    gauges = {f"x{number}": number for number in reversed(range(9999))} | {"x" * 1024: 1}
    labels = {f"x{number}": "v" * 1024 for number in range(64)}
    sink.push(report(name, job=name, run_id=name, attempt=name, gauges=gauges, labels=labels))
    (got,) = sink.reports(name, run_id=name, worker=name)
    assert (got["gauges"], got["labels"]) == (gauges, labels)
    assert sink.push(*(report(f"w{number}") for number in range(10000)))["accepted"] == 10000


def dial(sink, text=b""):
    client = socket.socket()
    client.settimeout(60)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", sink.port))
    client.sendall(text)
    return client


def test_connections_past_the_limit_are_told_so(start_sink):
    sink = start_sink("--max-connections", "2")
    with dial(sink), dial(sink):
        reply = sink.request("GET", "/healthz")
        assert reply.status == 429 and "limit of 2" in reply.json()["error"] and reply.headers["Retry-After"]
    wait_for(lambda: sink.request("GET", "/healthz").status == 200)


def test_a_silent_connection_is_closed(start_sink):
    sink = start_sink("--idle-timeout", "1s")
    with dial(sink) as silent, dial(sink, b"POST /v1/push HTTP/1.1\r\nContent-Length: 9\r\n\r\n{") as stuck:
        assert silent.recv(1) == stuck.recv(1) == b""


def test_stalled_clients_do_not_stall_pushes(start_sink):
    """None of them ever moves on, so a push that waited for one would never be answered."""
    sink = start_sink("--idle-timeout", "1h")
    gauges = {f"app:{'x' * 200}{number}": number for number in range(40)}
    for first in range(0, 1500, 500):  # 12 MB of reply, more than sockets hold
        sink.push(*(report(f"w{number}", gauges=gauges) for number in range(first, first + 500)))
    with ExitStack() as clients:
        for text in [b"", b"POST /v1/pu", b"POST /v1/push HTTP/1.1\r\nContent-Length: 999\r\n\r\n{"] * 50:
            clients.enter_context(dial(sink, text))
        for target in [b"/metrics", b"/v1/pull?job=etl&limit=10000"] * 3:
            reader = clients.enter_context(dial(sink, b"GET %s HTTP/1.1\r\nHost: x\r\n\r\n" % target))
            assert reader.recv(12) == b"HTTP/1.1 200"
        for seq in range(20):
            sink.push(report(job="other", seq=seq, counters={"cpu_ns": seq}))
        assert sink.totals("other")["counters"] == {"cpu_ns": 19}
        samples = sink.metrics()
        assert len([key for key in samples if key.startswith("xxx")]) == 1500 * 40
        assert samples["proctally_sink_scrape_seconds_count"] == 0, "the stalled scrapes have ended"
        sink.stop()


def unread_bytes(sink):
    """In the kernel's queues, at both ends of the sink's connections."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    ours = [row for row in rows if f"0100007F:{sink.port:04X}" in row[1:3] and row[3] == "01"]
    return sum(int(queue, 16) for row in ours for queue in row[4].split(":"))


def test_unfinished_bodies_hold_bounded_memory(start_sink):
    sink = start_sink("--max-body", "64MiB", "--idle-timeout", "1h")
    head = b"POST /v1/push HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (64 * MIB)
    large = b'{"reports":[%s]}' % GOOD + b" " * 100000
    with ExitStack() as clients:
        for _ in range(4):
            clients.enter_context(dial(sink, head)).sendall(bytes(64 * MIB - 1))
        wait_for(lambda: unread_bytes(sink) == 0)
        assert sink.request("POST", "/v1/push", large).status == 503
        sink.push(report())
    wait_for(lambda: sink.request("POST", "/v1/push", large).status == 200)
