"""An interactive job: job.py LOG [own-group|deaf]. It logs each signal, and obeys typed lines."""

import os
import select
import signal
import sys
import tty

FATAL = {signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP}
log = open(sys.argv[1], "a", buffering=1)
mode = sys.argv[2] if len(sys.argv) > 2 else ""


def answer(number):
    log.write(f"got {signal.Signals(number).name}\n")
    if number in FATAL:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def obey(word):
    if word == "raw":
        tty.setcbreak(0)
    elif word == "survive":
        FATAL.clear()
    elif word == "exit":
        sys.exit(7)
    elif word.startswith("self-"):
        signal.raise_signal(signal.Signals[word[5:]])
    elif word.startswith("group-"):
        os.kill(0, signal.Signals[word[6:]])
    log.write(f"did {word}\n")


# The pipe gets a byte for each delivery, even of two that Python would merge into one call of the handler.
signals, writer = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(writer)
for caught in FATAL | {signal.SIGCONT, signal.SIGWINCH, signal.SIGRTMAX}:
    signal.signal(caught, lambda *_: None)
if mode == "own-group":
    os.setpgid(0, 0)
log.write(f"pid {os.getpid()}\n")

sources = [signals] if mode == "deaf" else [signals, 0]
while True:
    if signals in select.select(sources, [], [])[0]:
        answer(os.read(signals, 1)[0])
    else:
        line = b""
        while (byte := os.read(0, 1)) not in (b"\n", b""):
            line += byte
        obey(line.decode() or "exit")
