"""Starts proctally's Python probe, then hands over to the sitecustomize that this one hides.

Every interpreter under `proctally run --probe python` imports this, so it uses built-in modules alone.
Python 2 must be able to parse it too, so its types are in comments.
"""

import atexit
import gc
import sys


def start_probe():  # type: () -> None
    # A free-threaded build finds a module of the stable ABI, and crashes as it loads it.
    if "t" in getattr(sys, "abiflags", ""):
        return
    # PYTHONPATH can name two installations, and the second would count every pause again.
    if "_proctally_probe" in sys.modules:
        return
    try:
        import _proctally_probe as probe
    except ImportError:
        return  # Not a CPython that can load it; the agent then reports the native heap.

    def stop():  # type: () -> None
        if probe.on_collection in gc.callbacks:
            gc.callbacks.remove(probe.on_collection)

    # A collection between these two steps would be counted twice, or not at all.
    enabled = gc.isenabled()
    gc.disable()
    probe.start(sum(generation["collections"] for generation in gc.get_stats()))
    gc.callbacks.append(probe.on_collection)
    if enabled:
        gc.enable()

    # The first to register runs last. What follows it is the interpreter's teardown, not a pause.
    atexit.register(stop)


def hand_over():  # type: () -> None
    """Leaves sys.path and sys.modules as they would have been. Children still inherit PYTHONPATH."""
    folder = __file__.rpartition("/")[0]
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    del sys.modules["sitecustomize"]
    # With no other, this raises the very ImportError that `site` expects and ignores.
    __import__("sitecustomize")


try:
    start_probe()
finally:
    hand_over()
