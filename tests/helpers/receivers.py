"""Servers for agents to push to, all on ephemeral loopback ports: faulty ones, and Prometheus's own."""

import http.client
import json
import os
import socket
import socketserver
import subprocess
import threading
import urllib.parse
import urllib.request
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import wait_for


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    port: int  # the client's, which tells connections apart

    @property
    def reports(self):
        return json.loads(self.body)["reports"]


class ScriptedServer(ThreadingHTTPServer):
    """Records requests, and answers with `answer(request)`: (status, body[, headers]), or None to hang up."""

    request_queue_size = 64

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), ScriptedHandler)
        self.answer = answer
        self.requests = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Agents are killed in the middle of requests."""


class ScriptedHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        request = Request(self.command, self.path, self.headers, content, self.client_address[1])
        answer = None
        if len(request.body) == length:
            self.server.requests.append(request)
            answer = self.server.answer(request)
        if answer is None:
            self.close_connection = True
            return
        status, body, *headers = answer
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        usual = {"Content-Length": len(body), "Date": self.date_time_string()}
        for name, value in (usual | dict(*headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST

    def log_message(self, *arguments):
        pass


class RawServer(socketserver.ThreadingTCPServer):
    """Hands each connection's socket to `serve`, for answers that no HTTP server would give."""

    daemon_threads = True

    def __init__(self, serve):
        super().__init__(("127.0.0.1", 0), lambda connection, *_: serve(connection))
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on it."""


def accept(request):
    """Answers as a sink does."""
    return 200, {"accepted": len(request.reports), "rejected": []}


def make_certificate(folder, name):
    """Returns the paths of a self-signed certificate for loopback, and of its key."""
    command = (f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} "
               f"-addext subjectAltName=IP:127.0.0.1 -out {name}.pem -keyout {name}.key")
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / f"{name}.pem", folder / f"{name}.key"


def relay(request, url):
    """Passes a request on, and returns the answer; None if there is none."""
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=30)
    try:
        connection.request(request.method, request.path, request.body, dict(request.headers))
        response = connection.getresponse()
        return response.status, response.read()
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()


class HeldPort(socket.socket):
    """A port that refuses connections, and that the kernel gives to no one else. A server that sets
    SO_REUSEADDR can still listen on it, so it can be stopped and started at one address."""

    def __init__(self):
        super().__init__()
        self.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.getsockname()[1]}"
        self.url = f"http://{self.address}"


def get(url):
    with urllib.request.urlopen(url, timeout=30) as response:
        return response.read()


class Peer:
    """A real server from the Prometheus ecosystem. As root, it runs in a PID namespace of its own."""

    ready_path = "/-/ready"

    def __init__(self, folder):
        self.folder = folder
        self.port = HeldPort()
        self.url = self.port.url
        self.process = None
        folder.mkdir()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        self.port.close()

    def start(self):
        isolate = ["unshare", "--pid", "--fork", "--kill-child"]
        if os.geteuid() != 0 or subprocess.run([*isolate, "true"], capture_output=True).returncode != 0:
            isolate = []
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(isolate + self.command(), cwd=self.folder, stdout=log, stderr=log)
        wait_for(self.is_ready, "the peer to start")
        return self

    def is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self.answers()

    def answers(self):
        try:
            return get(self.url + self.ready_path) is not None
        except (OSError, http.client.HTTPException):
            return False

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            wait_for(lambda: not self.answers(), "the peer to stop")

    def query(self, expression, **parameters):
        """The result of an instant query."""
        query = urllib.parse.urlencode({"query": expression, **parameters})
        return json.loads(get(f"{self.url}/api/v1/query?{query}"))["data"]["result"]

    def value(self, expression):
        """The one number that a query gives, or None."""
        result = self.query(expression)
        assert len(result) <= 1, result
        return float(result[0]["value"][1]) if result else None


class Prometheus(Peer):
    def command(self):
        (self.folder / "prometheus.yml").write_text("global: {}\n")
        return ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                f"--web.listen-address={self.port.address}", "--web.enable-remote-write-receiver"]


class VictoriaMetrics(Peer):
    ready_path = "/health"

    def command(self):
        return ["victoria-metrics", "-storageDataPath=data", f"-httpListenAddr={self.port.address}",
                "-search.latencyOffset=1ms", "-search.disableCache"]

    def query(self, expression, **parameters):
        get(self.url + "/internal/force_flush")
        return super().query(expression, **parameters)


class Pushgateway(Peer):
    def command(self):
        return ["prometheus-pushgateway", f"--web.listen-address={self.port.address}", "--persistence.file="]

    def groups(self):
        return json.loads(get(self.url + "/api/v1/metrics"))["data"]
