"""A loopback proxy between the agents and the sink. It records what was acknowledged, and cuts exchanges."""

import contextlib
import json
import re
import socket
import socketserver
import struct
import threading
from collections import Counter

CUTS = ("drop a request", "cut a request", "drop a reply", "cut a reply")
RESET_ON_CLOSE = struct.pack("ii", 1, 0)


def read_message(stream):
    """The head and the body of one HTTP message."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (line := stream.readline()):
            raise ConnectionError
        head += line
    length = int(re.search(rb"(?i)\ncontent-length: *(\d+)", head)[1])
    body = stream.read(length)
    if len(body) < length:
        raise ConnectionError
    return head, body


class Proxy(socketserver.ThreadingTCPServer):
    """Calls `on_verdict(reports, verdict)` when the sink has judged a push, before the agent hears of it.

    While `cut` is one of CUTS, it is done to each exchange, at the fraction `cut_at` of the message.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, sink_port, on_verdict):
        super().__init__(("127.0.0.1", 0), Relay)
        self.sink_port, self.on_verdict = sink_port, on_verdict
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.cut, self.cut_at = None, 0.5
        self.cuts_made, self.statuses = Counter(), Counter()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Relay(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            with socket.create_connection(("127.0.0.1", self.server.sink_port)) as sink:
                with sink.makefile("rb") as replies:
                    while True:
                        self.exchange(sink, replies)

    def exchange(self, sink, replies):
        head, request = read_message(self.rfile)
        self.send(sink, head + request, "request")
        head, reply = read_message(replies)
        status = int(head.split()[1])
        self.server.statuses[status] += 1
        if status in (200, 400):
            self.server.on_verdict(json.loads(request)["reports"], json.loads(reply))
        self.send(self.connection, head + reply, "reply")

    def send(self, peer, message, what):
        cut = self.server.cut
        if cut not in (f"drop a {what}", f"cut a {what}"):
            peer.sendall(message)
            return
        if cut.startswith("cut"):
            peer.sendall(message[:1 + int(self.server.cut_at * (len(message) - 1))])
        else:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        self.server.cuts_made[cut] += 1
        raise ConnectionError
