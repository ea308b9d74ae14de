"""A mock of the CUDA driver and of NVRTC that runs kernels on the CPU. See README.md."""

import ctypes
import fcntl
import functools
import hashlib
import shutil
import subprocess
from pathlib import Path

_SOURCES = Path(__file__).resolve().parent
_NAME = "libtreadle_emulator.so"
_COMMAND = [
    *("g++", "-std=gnu++17", "-O1", "-Wall", "-Wextra", "-fPIC", "-shared", "-pthread"),
    *("-fvisibility=hidden", f"-Wl,-Bsymbolic,-z,nodelete,-soname,{_NAME}"),
    *("-x", "c++", "-", "-Wl,--no-as-needed", "-ldl", "-lm"),
]


@functools.cache
def build() -> Path:
    """Compiles the library unless it is up to date, and returns its path."""
    files = sorted([*_SOURCES.glob("*.cpp"), *_SOURCES.glob("*.h")])
    digest = hashlib.sha256(repr(_COMMAND).encode() + b"".join(f.read_bytes() for f in files))
    folder = _SOURCES.parents[1] / "build" / "emulator" / digest.hexdigest()[:16]
    (folder / "modules").mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / _NAME).exists():
            _compile([f for f in files if f.suffix == ".cpp"], folder)
    return folder / _NAME


def _compile(sources, folder):
    for header in ("device.h", "hooks.h"):
        shutil.copy(_SOURCES / header, folder)
    # As one translation unit, so that the standard headers are parsed only once.
    text = "".join(f'#include "{source}"\n' for source in sources)
    subprocess.run([*_COMMAND, "-o", folder / "draft"], input=text, text=True, check=True)
    (folder / "draft").rename(folder / _NAME)


def environment() -> dict[str, str]:
    """The variables that make treadle load the emulator."""
    return dict.fromkeys(("TREADLE_CUDA_DRIVER", "TREADLE_NVRTC", "TREADLE_CUFFT"), str(build()))


@functools.cache
def library() -> ctypes.CDLL:
    """The library, which shares its state with every other user in this process."""
    return ctypes.CDLL(str(build()))


class _Counts(ctypes.Structure):
    def as_dict(self):
        return {name: getattr(self, name) for name, _ in self._fields_}

    def __eq__(self, other):
        return type(other) is type(self) and self.as_dict() == other.as_dict()

    def __repr__(self):
        return repr(self.as_dict())


def _counters(names):
    return [(name, ctypes.c_uint64) for name in names.split()]


class Statistics(_Counts):
    """Counts since the last reset. Kernels add to them when they run, not when launched."""

    _fields_ = _counters(
        "launches load_requests load_sectors load_bytes store_requests store_sectors store_bytes "
        "shared_requests bank_conflicts global_atomics shared_atomics "
        "bytes_to_device bytes_to_host compilations spill_bytes"
    )


class Live(_Counts):
    """What has been made and not yet freed, and how much stream work has yet to run."""

    _fields_ = _counters("allocations host_allocations modules streams events pending")


def _read_counts():
    counts = Statistics(), Live()
    library().emu_read_counts(*map(ctypes.byref, counts))
    return counts


def statistics() -> Statistics:
    return _read_counts()[0]


def live() -> Live:
    return _read_counts()[1]


def reset_statistics() -> None:
    library().emu_reset_statistics()


def fault() -> str:
    """What went wrong and where, or "" if nothing has."""
    text = ctypes.create_string_buffer(4096)
    library().emu_read_fault(text, len(text))
    return text.value.decode()


def clear_fault() -> None:
    """Makes the context usable again, and drops the work queued behind the fault."""
    library().emu_clear_fault()


def synchronize() -> None:
    """Runs all deferred work. It needs no context, and leaves any fault for `fault()`."""
    library().emu_synchronize()


def configure(*, seed=None, checked=None, sm_count=None, real_nvrtc=None) -> None:
    """Changes the settings given, for this process."""
    values = (seed, checked, sm_count, real_nvrtc)
    library().emu_configure(*(ctypes.c_int64(-1 if v is None else v) for v in values))


def has_real_nvrtc() -> bool:
    return bool(library().emu_has_real_nvrtc())
