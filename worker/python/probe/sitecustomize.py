"""Starts proctally's Python probe, then hands over to the sitecustomize that this one hides.

Every interpreter under `proctally run --probe python` imports this, so it imports as little as it can.
Python 2 must be able to parse it too, so its types are in comments.
"""

import atexit
import gc
import sys

FOLDER = __file__.rpartition("/")[0]
MODULE = "_proctally_probe"
CALLBACK = "proctally_on_collection"


def load_free_threaded():  # type: () -> None
    """A free-threaded build would crash as it imported the C module, so this assembles it through ctypes."""
    import ctypes

    get_function = ctypes.PyDLL(FOLDER + "/" + MODULE + ".abi3.so").proctally_python_function
    get_function.restype = ctypes.py_object
    module = type(sys)(MODULE)
    for name in ("start", CALLBACK, "report_removal"):
        setattr(module, name, get_function(name.encode()))
    sys.modules[MODULE] = module


def start_probe():  # type: () -> None
    # PYTHONPATH can name two installations, and the second would count every pause again.
    if MODULE in sys.modules:
        return
    # Before Python 3.9, subinterpreters share the main interpreter's collector, and its callbacks.
    if any(getattr(callback, "__name__", "") == CALLBACK for callback in getattr(gc, "callbacks", ())):
        return
    try:
        if "t" in getattr(sys, "abiflags", ""):
            load_free_threaded()
        import _proctally_probe as probe
    except (ImportError, OSError):
        return  # Not a CPython that can load it; the agent then reports the native heap.

    def stop():  # type: () -> None
        if probe.proctally_on_collection in gc.callbacks:
            gc.callbacks.remove(probe.proctally_on_collection)
        else:
            probe.report_removal()

    # A collection between these two steps would be counted twice, or not at all.
    enabled = gc.isenabled()
    gc.disable()
    probe.start(sum(generation["collections"] for generation in gc.get_stats()))
    gc.callbacks.append(probe.proctally_on_collection)
    if enabled:
        gc.enable()

    # The first to register runs last. What follows it is the interpreter's teardown, not a pause.
    atexit.register(stop)


def hand_over():  # type: () -> None
    """Leaves sys.path and sys.modules as they would have been. Children still inherit PYTHONPATH."""
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    del sys.modules["sitecustomize"]
    # With no other, this raises the very ImportError that `site` expects and ignores.
    __import__("sitecustomize")


try:
    start_probe()
finally:
    hand_over()
