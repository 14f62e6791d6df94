"""same_pid.py COMMAND...: at each line of input, replaces the running command by a new one with its PID.

For PID 1 of a private namespace, where clone3 may choose the PID."""

import ctypes
import os
import signal
import sys

SYS_CLONE3 = 435
PID = 500


def start():
    wanted = ctypes.c_int(PID)
    arguments = (ctypes.c_uint64 * 11)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1)
    pid = ctypes.PyDLL(None).syscall(SYS_CLONE3, arguments, ctypes.sizeof(arguments))
    if pid == 0:
        os.dup2(silent, 0)
        os.execv(sys.argv[1], sys.argv[1:])
    assert pid == PID


silent, _ = os.pipe()
print("waiting", flush=True)
for count, _line in enumerate(sys.stdin):
    if count:
        os.kill(PID, signal.SIGKILL)
        os.waitpid(PID, 0)
    start()
