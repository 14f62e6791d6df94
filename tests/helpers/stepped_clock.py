"""A wall clock that a test can step, for the processes that it starts. The machine's clock is not touched."""

import struct
from pathlib import Path

from support import WORKLOADS

DAY = 86400


class SteppedClock:
    """Start a process with `environment` added, or behind `wrapper`. The times of files stay true."""

    def __init__(self, path, offset_s=0):
        self.path = Path(path)
        self.path.write_bytes(struct.pack("q", offset_s))
        self.environment = {"LD_PRELOAD": str(WORKLOADS / "clock_step.so"), "STEPPED_CLOCK": str(self.path)}
        self.wrapper = ("env", *(f"{name}={value}" for name, value in self.environment.items()))

    def set(self, offset_s):
        """From now on, the clock is this many seconds ahead of the true time."""
        with open(self.path, "r+b") as file:
            file.write(struct.pack("q", offset_s))
