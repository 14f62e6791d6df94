"""take.py FILE.png: runs a real pipeline against a sink, and saves a picture of its run on the page."""

import random
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from browser import Chromium
from sink_server import SinkServer
from support import proctally

PARTS, ORDERS_A_PART, PAUSE_S = 40, 25_000, 0.35


def make_orders():
    chance = random.Random(1)
    return ["".join(f"{part}-{n},{chance.randrange(50_000)},{chance.randrange(10_000)},"
                    f"{chance.getrandbits(96):x}\n" for n in range(ORDERS_A_PART)).encode()
            for part in range(PARTS)]


class SlowOrders(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        for part in self.server.orders:
            time.sleep(PAUSE_S)
            self.wfile.write(part)

    def log_message(self, *_):
        pass


def run_pipeline(folder, sink_url):
    with HTTPServer(("127.0.0.1", 0), SlowOrders) as server:
        server.orders = make_orders()
        threading.Thread(target=server.handle_request, daemon=True).start()
        proctally("run", "--job", "nightly", "--run-id", time.strftime("%F"), "--worker", "pipeline",
                  "--request", "cpu=2,memory=1GiB", "--interval", "250ms",
                  "--report-interval", "1s", "--state-dir", folder / "state", "--sink", sink_url, "--",
                  Path(__file__).resolve().with_name("nightly.sh"), f"http://127.0.0.1:{server.server_port}/",
                  cwd=folder, timeout=900)


def main(path):
    with tempfile.TemporaryDirectory() as folder, SinkServer(folder) as sink:
        run_pipeline(Path(folder), sink.url)
        with Chromium() as browser:
            browser.visit(sink.url, job="nightly")
            browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
            browser.resize(1280, int(browser.element("#programs").rect["y"]))
            browser.visit(sink.url, job="nightly")
            assert browser.complaints() == [] and browser.save_screenshot(path)


if __name__ == "__main__":
    main(sys.argv[1])
