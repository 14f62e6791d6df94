"""A real sink on a free loopback port, and a small client for it."""

import http.client
import json
import re
import signal
import ssl
import subprocess
from collections import namedtuple
from pathlib import Path
from urllib.parse import urlencode

from receivers import HeldPort
from support import SINK, wait_for


class Reply(namedtuple("Reply", "status headers body")):
    def json(self):
        return json.loads(self.body)


def report(worker="w0", **fields):
    """The least that a sink accepts, with `fields` on top."""
    least = {"job": "etl", "attempt": f"{worker}-1", "seq": 1, "state": "running"}
    return {**least, "worker": worker, "started_ms": 1000, "time_ms": 2000, **fields}


class SinkServer:
    """Starts at once. As a context manager it kills the sink at the end.

    The store and the log are kept in `folder`. `options` are more flags, and `wrapper` is a command that the
    sink runs under. The client sends `token`, and trusts the certificate in the file `ca`.
    """

    def __init__(self, folder, *options, wrapper=(), token=None, ca=None):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.data = Path(folder) / "sink-data"
        self.log_path = Path(folder) / "sink.log"
        self.options, self.wrapper, self.token, self.ca = options, wrapper, token, ca
        self.held = HeldPort()  # or another test could take the port while this sink is down
        self.port = self.held.getsockname()[1]
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.held.close()

    def start(self):
        """After kill() or stop(), starts again on the same port and data."""
        command = [*self.wrapper, SINK, "--listen", self.held.address, "--data", self.data]
        with open(self.log_path, "wb") as log:
            self.process = subprocess.Popen([str(word) for word in (*command, *self.options)], stderr=log)

        def address():
            assert self.process.poll() is None, f"the sink ended: {self.log()}"
            return re.search(r"listening on (\S+) ", self.log())

        self.url = wait_for(address, "the sink to listen")[1]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.log()

    def restart(self):
        """With SIGKILL."""
        self.kill()
        self.start()

    def log(self):
        """What the sink has said since it last started."""
        return self.log_path.read_text()

    def connect(self):
        if not self.ca:
            return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        context = ssl.create_default_context(cafile=self.ca)
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=context)

    def request(self, method, path, body=None, headers=None):
        authorization = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection = self.connect()
        try:
            connection.request(method, path, body, {**authorization, **(headers or {})})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def push(self, *reports, status=200):
        reply = self.request("POST", "/v1/push", json.dumps({"format": 1, "reports": reports}))
        assert reply.status == status, reply.body
        return reply.json()

    def get(self, path, status=200, **parameters):
        """A parameter that repeats takes a list."""
        reply = self.request("GET", f"{path}?{urlencode(parameters, doseq=True)}")
        assert reply.status == status, reply.body
        return reply.json()

    def pages(self, path, name, **parameters):
        """The list `name`, over every page."""
        page = self.get(path, **parameters)
        items = page[name]
        while "next" in page:
            page = self.get(path, cursor=page["next"], **parameters)
            items += page[name]
        return items

    def jobs(self, **parameters):
        return self.pages("/v1/jobs", "jobs", **parameters)

    def reports(self, job="etl", **parameters):
        """The latest report of each attempt; none if the sink has not heard of the job."""
        known = self.get("/v1/jobs", job=job, limit=1)["jobs"]
        return self.pages("/v1/pull", "reports", job=job, **parameters) if known else []

    def totals(self, job="etl", **parameters):
        return self.get("/v1/pull", job=job, limit=0, **parameters)["totals"]

    def metrics(self):
        """Each sample's value, by its name and labels as printed."""
        lines = self.request("GET", "/metrics").body.decode().split("\n")
        samples = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
        return {key: float(value) for key, value in samples}
