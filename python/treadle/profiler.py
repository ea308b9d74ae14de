"""The calls, time and bandwidth of each kernel, after `ti.init(kernel_profiler=True)`.

Times leave out compiling and copying. Bytes are the whole size of each array that a kernel reads,
and again of each that it writes, so they overstate a kernel that touches only a part.
"""

import collections
import dataclasses
import sys
import threading
from typing import TYPE_CHECKING

from . import _core
from ._unsupported import refuse_name

kernel_profiler = sys.modules[__name__]  # Taichi has these names in a submodule.

_TRACE_LENGTH = 10_000


@dataclasses.dataclass
class KernelRecord:
    """All calls of the kernels with one name. Times are in milliseconds, as in Taichi."""

    counter: int = 0
    min: float = 0.0
    max: float = 0.0
    total: float = 0.0
    bytes: float = 0.0

    @property
    def avg(self) -> float:
        return self.total / self.counter if self.counter else 0.0

    @property
    def bandwidth(self) -> float:
        """In GB/s."""
        return self.bytes / self.total / 1e6 if self.total else 0.0

    def _add(self, milliseconds: float, size: float) -> None:
        self.min = min(self.min, milliseconds) if self.counter else milliseconds
        self.max = max(self.max, milliseconds)
        self.counter += 1
        self.total += milliseconds
        self.bytes += size


_records: dict[str, KernelRecord] = collections.defaultdict(KernelRecord)
_trace: collections.deque[tuple[str, float, float]] = collections.deque(maxlen=_TRACE_LENGTH)
_lock = threading.RLock()
_enabled = False


def _record(name: str, seconds: float, size: float) -> None:
    with _lock:
        _records[name]._add(seconds * 1e3, size)
        _trace.append((name, seconds * 1e3, size))


def _restart(enabled: bool) -> None:
    global _enabled
    _enabled = enabled
    _core.set_recorder(_record if enabled else None)
    if _records:
        clear_kernel_profiler_info()


def clear_kernel_profiler_info() -> None:
    with _lock:
        _records.clear()
        _trace.clear()


def query_kernel_profiler_info(name: str) -> KernelRecord:
    """The record for a kernel's `__name__`, which is all zeros if it has not run."""
    with _lock:
        return dataclasses.replace(_records.get(name, KernelRecord()))


def get_kernel_profiler_total_time() -> float:
    """In seconds."""
    with _lock:
        return sum(record.total for record in _records.values()) / 1e3


def _counts() -> list[str]:
    whole = get_kernel_profiler_total_time() * 1e3
    lines = ["  share   total ms    calls     min ms     avg ms     max ms     GB/s  kernel"]
    for name, r in sorted(_records.items(), key=lambda item: -item[1].total):
        share = r.total / whole if whole else 0
        times = " ".join(f"{time:10.4f}" for time in (r.min, r.avg, r.max))
        lines.append(
            f"{share:7.1%} {r.total:10.3f} {r.counter:8} {times} {r.bandwidth:8.1f}  {name}"
        )
    return lines


def _calls() -> list[str]:
    lines = ["        ms     GB/s  kernel"]
    for name, time, size in _trace:
        lines.append(f"{time:10.4f} {KernelRecord(total=time, bytes=size).bandwidth:8.1f}  {name}")
    return lines


def print_kernel_profiler_info(mode: str = "count") -> None:
    """Prints a line for each kernel or, if `mode` is "trace", for each of the last 10,000 calls."""
    if mode not in ("count", "trace"):
        raise ValueError(f"mode must be 'count' or 'trace', not {mode!r}")
    if not _enabled:
        print("The profiler is off; ti.init(kernel_profiler=True) turns it on.")
        return
    with _lock:
        lines = _counts() if mode == "count" else _calls()
    print(*lines, sep="\n")


if not TYPE_CHECKING:  # It would hide misspelt names from a type checker.

    def __getattr__(name: str) -> object:
        refuse_name(f"ti.profiler.{name}")
