"""libproctally's functions, with their C types."""

import ctypes
import operator
from ctypes import POINTER, c_char_p, c_double, c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Dict, List, Tuple

_SERIES: List[Any] = [c_char_p, POINTER(c_char_p)]

# Name, less "proctally_" -> result, arguments.
_SIGNATURES: Dict[str, Tuple[Any, List[Any]]] = {
    "describe": (None, [c_char_p, c_char_p]),
    "counter_get": (c_void_p, _SERIES),
    "counter_add": (None, [c_void_p, c_uint64]),
    "gauge_get": (c_void_p, _SERIES),
    "gauge_set": (None, [c_void_p, c_double]),
    "gauge_add": (None, [c_void_p, c_double]),
    "summary_get": (c_void_p, _SERIES),
    "summary_observe": (None, [c_void_p, c_double]),
    "cache_get": (c_void_p, [c_char_p, c_char_p, c_char_p]),
    "cache_hit": (None, [c_void_p, c_uint64]),
    "cache_miss": (None, [c_void_p]),
    "cache_evicted_hit": (None, [c_void_p, c_uint64]),
    "cache_write": (None, [c_void_p]),
    "cache_evict": (None, [c_void_p]),
    "cache_size": (None, [c_void_p, c_uint64]),
    "cache_spill_read": (None, [c_void_p, c_uint64]),
    "cache_spill_write": (None, [c_void_p, c_uint64]),
    "scheme_get_from": (c_void_p, [c_char_p, c_char_p]),
    "scheme_read": (None, [c_void_p, c_uint64, c_uint64]),
    "scheme_write": (None, [c_void_p, c_uint64, c_uint64]),
    "scheme_large_read": (None, [c_void_p, c_uint64]),
    "runtime_get": (c_void_p, [c_char_p]),
    "runtime_pause": (None, [c_void_p, c_uint64, c_uint64]),
    "runtime_heap": (None, [c_void_p, c_int64, c_int64, c_int64]),
    "runtime_native_heap": (None, [c_void_p]),
    "reader_new": (c_void_p, _SERIES),
    "reader_free": (None, [c_void_p]),
    "reader_value": (c_double, [c_void_p]),
    "reader_change": (c_double, [c_void_p]),
    "reader_reset": (None, [c_void_p]),
}

# PyDLL keeps the GIL, which would cost more to release than any of these calls takes.
library = ctypes.PyDLL(str(Path(__file__).with_name("libproctally.so")), use_errno=True)

for _name, (_result, _arguments) in _SIGNATURES.items():
    _function = getattr(library, "proctally_" + _name)
    _function.restype, _function.argtypes = _result, _arguments


def text(value: object) -> bytes:
    encoded = str(value).encode(errors="replace")
    if b"\0" in encoded:
        raise ValueError(f"{value!r} holds a NUL")
    return encoded


def amount(value: int) -> int:
    """ctypes would wrap a number that does not fit, and refuse a float without saying why."""
    if operator.index(value) < 0:
        raise ValueError(f"an amount cannot be negative: {value}")
    return min(value, (1 << 63) - 1)
