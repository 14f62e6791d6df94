"""GPUs that a test describes, as tests/gpu/stand_in.c explains."""

import os

import pytest

from support import WORKLOADS


class StandIn:
    """Programs that are given `environment` load it in place of NVIDIA's library."""

    def __init__(self, folder, variant="nvml"):
        if not (WORKLOADS / variant / "libnvidia-ml.so.1").exists():
            pytest.skip("needs NVIDIA's nvml.h, which `make deps test` installs if micromamba is on the PATH")
        self.path = folder / "gpus"
        self.environment = os.environ | {"LD_LIBRARY_PATH": str(WORKLOADS / variant),
                                         "NVML_STAND_IN": str(self.path)}
        self.set()

    def set(self, *lines, gpus=2):
        staged = self.path.with_suffix(".next")
        staged.write_text("".join(f"{line}\n" for line in (f"gpus {gpus}", *lines)))
        staged.rename(self.path)
