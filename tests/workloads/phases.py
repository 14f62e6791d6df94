"""phases.py PORT LOCK_FILE [STATE MS]...: as phases.c. Its socket has a timeout, so it waits in poll."""

import fcntl
import socket
import sys
import threading
import time


def beat():
    """Many programs have such a thread, and it must not decide the state."""
    while True:
        time.sleep(0.5)


def main(port, path, *words):
    threading.Thread(target=beat, daemon=True).start()
    for state, ms in zip(words[::2], words[1::2]):
        until = time.monotonic() + int(ms) / 1000
        if state == "running":
            while time.monotonic() < until:
                pass
        elif state == "sleep":
            time.sleep(int(ms) / 1000)
        elif state == "network":
            with socket.create_connection(("127.0.0.1", int(port)), timeout=600) as server:
                server.sendall(f"GET /{ms} HTTP/1.0\r\n\r\n".encode())
                server.recv(256)
        else:
            print(state, ms, flush=True)
            sys.stdin.readline()
            if state == "lock":
                with open(path, "r+") as file:
                    fcntl.lockf(file, fcntl.LOCK_EX)


main(*sys.argv[1:])
