"""Counters from inside a worker, for the proctally agent to report.

    requests = proctally.Counter("requests", {"route": "/"}, help="Requests served.")
    requests.add()

Objects with the same name and labels share one series. They are safe across threads and forks, can be
pickled, and cost little with no agent. A bad name raises ValueError; past the limit on series, an object
ignores its updates.
"""

import ctypes
import errno
import time
from contextlib import contextmanager
from typing import Dict, Iterator, Mapping, Optional, Sequence

from ._native import amount, library, text

__all__ = ["Cache", "Counter", "Gauge", "Reader", "Runtime", "Scheme", "Summary"]

Labels = Optional[Mapping[str, object]]

_REFUSALS = {
    errno.EINVAL: "the name or a label is empty, reserved, too long, or not as Prometheus allows",
    errno.EEXIST: "the name belongs to a series of another kind",
}


class _Handle:
    """A handle is an address in this process, so a copy or a pickle keeps the names and asks for its own."""

    _getter: str
    _handle: Optional[int] = None

    def __init__(self, *names: object) -> None:
        self._names = [text(name) for name in names]
        self._open()

    def _arguments(self) -> Sequence[object]:
        return self._names

    def _open(self) -> None:
        self._handle = getattr(library, self._getter)(*self._arguments())
        if self._handle is None and ctypes.get_errno() in _REFUSALS:
            raise ValueError(f"{self._names[0].decode()!r}: {_REFUSALS[ctypes.get_errno()]}")

    def __getstate__(self) -> Dict[str, object]:
        return {**vars(self), "_handle": None}

    def __setstate__(self, state: Dict[str, object]) -> None:
        vars(self).update(state)
        self._open()


class _Labelled(_Handle):
    def __init__(self, name: str, labels: Labels = None) -> None:
        super().__init__(name, *(word for label in (labels or {}).items() for word in label))

    def _arguments(self) -> Sequence[object]:
        name, *words = self._names
        return name, (ctypes.c_char_p * (len(words) + 1))(*words)


class _Series(_Labelled):
    def __init__(self, name: str, labels: Labels = None, *, help: Optional[str] = None) -> None:
        self._help = None if help is None else text(help)
        super().__init__(name, labels)

    def _open(self) -> None:
        super()._open()
        if self._help is not None:
            library.proctally_describe(self._names[0], self._help)


class Counter(_Series):
    """A whole number that only rises."""

    _getter = "proctally_counter_get"

    def add(self, count: int = 1) -> None:
        library.proctally_counter_add(self._handle, amount(count))


class Gauge(_Series):
    """A level, summed over the live processes."""

    _getter = "proctally_gauge_get"

    def set(self, value: float) -> None:
        library.proctally_gauge_set(self._handle, value)

    def add(self, change: float) -> None:
        library.proctally_gauge_add(self._handle, change)


class Summary(_Series):
    """A distribution: count, sum and quantiles."""

    _getter = "proctally_summary_get"

    def observe(self, value: float) -> None:
        library.proctally_summary_observe(self._handle, value)

    @contextmanager
    def time(self) -> Iterator[None]:
        """Observes the seconds that a `with` block or a decorated function takes."""
        started = time.perf_counter()
        try:
            yield
        finally:
            self.observe(time.perf_counter() - started)


class Cache(_Handle):
    """One tier of one cache. Call hit, miss or evicted_hit once for each lookup."""

    _getter = "proctally_cache_get"

    def __init__(self, name: str, tier: str = "memory", level: str = "") -> None:
        super().__init__(name, tier, level)

    def hit(self, saved_ns: int = 0) -> None:
        library.proctally_cache_hit(self._handle, amount(saved_ns))

    def miss(self) -> None:
        library.proctally_cache_miss(self._handle)

    def evicted_hit(self, missed_ns: int = 0) -> None:
        """A miss of an entry that the cache once held."""
        library.proctally_cache_evicted_hit(self._handle, amount(missed_ns))

    def write(self) -> None:
        library.proctally_cache_write(self._handle)

    def evict(self) -> None:
        library.proctally_cache_evict(self._handle)

    def size(self, size_bytes: int) -> None:
        library.proctally_cache_size(self._handle, amount(size_bytes))

    def spill_read(self, time_ns: int) -> None:
        library.proctally_cache_spill_read(self._handle, amount(time_ns))

    def spill_write(self, time_ns: int) -> None:
        library.proctally_cache_spill_write(self._handle, amount(time_ns))


class Scheme(_Handle):
    """I/O through one filesystem scheme, such as "s3"."""

    _getter = "proctally_scheme_get_from"

    def __init__(self, name: str, source: str = "app") -> None:
        super().__init__(name, source)

    def read(self, size_bytes: int, ops: int = 1) -> None:
        library.proctally_scheme_read(self._handle, amount(size_bytes), amount(ops))

    def write(self, size_bytes: int, ops: int = 1) -> None:
        library.proctally_scheme_write(self._handle, amount(size_bytes), amount(ops))

    def large_read(self, ops: int = 1) -> None:
        """Says how many of the reads were batches of a paged listing."""
        library.proctally_scheme_large_read(self._handle, amount(ops))


class Runtime(_Handle):
    """The garbage collector and heap of a language runtime."""

    _getter = "proctally_runtime_get"

    def __init__(self, name: str) -> None:
        super().__init__(name)

    def pause(self, time_ns: int, pauses: int = 1) -> None:
        library.proctally_runtime_pause(self._handle, amount(time_ns), amount(pauses))

    def heap(self, used_bytes: int, committed_bytes: int = -1, max_bytes: int = -1) -> None:
        """A negative figure is unknown."""
        library.proctally_runtime_heap(self._handle, used_bytes, committed_bytes, max_bytes)

    def native_heap(self) -> None:
        """Reports the process's native heap under this runtime's name."""
        library.proctally_runtime_native_heap(self._handle)


class Reader(_Labelled):
    """For tests: one counter, gauge or summary's count, as this process has it."""

    _getter = "proctally_reader_new"
    _free = library.proctally_reader_free

    def __del__(self) -> None:
        if self._handle is not None:
            self._free(self._handle)

    def value(self) -> float:
        return float(library.proctally_reader_value(self._handle))

    def change(self) -> float:
        """The change since this reader was made, last read or reset."""
        return float(library.proctally_reader_change(self._handle))

    def reset(self) -> None:
        """Makes this reader count from 0 again. What the agent reports is untouched."""
        library.proctally_reader_reset(self._handle)
