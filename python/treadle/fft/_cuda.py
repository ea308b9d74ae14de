"""Runs a transform with cuFFT, which calls the two kernels itself if it can."""

import math
import threading
from typing import Any

from .. import _core
from .._storage import Memory, Storage
from ._job import Call, Job

ALIGNMENT = 256
USUAL_CAPABILITY = 90

# All our work on the GPU runs in order, so calls can share the memory of their ports.
_lock = threading.Lock()
_memory: list[Memory] = []
_plans: list[Any] = []


def clear_cache() -> None:
    with _lock:
        _plans.clear()
        _memory.clear()


def _port(job: Job, side: int, memory: Memory, offset: int) -> Storage:
    shape, size = job.port_shape(side, job.rows), job.precision.dtype.itemsize
    strides = tuple(size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return Storage(memory, job.precision, shape, strides, offset)


def _ports(job: Job, kept: list[Memory]) -> list[Storage]:
    """A complex transform is done in place."""
    offset = (
        0 if all(job.complex_ports) else -(-job.port_bytes(0, job.rows) // ALIGNMENT) * ALIGNMENT
    )
    size = offset + job.port_bytes(1, job.rows)
    if not kept or kept[0].size < size:
        kept.clear()
        kept.append(Memory(size))
    return [_port(job, 0, kept[0], 0), _port(job, 1, kept[0], offset)]


def _transform(job: Job, ports: list[Storage], runs: bool, *calls: Call) -> str | None:
    """Returns why cuFFT cannot call these kernels, if it cannot."""
    if calls and job.effects(list(calls)).ends_meet:
        return "one end writes memory that the other uses"
    real_in, real_out = (not each for each in job.complex_ports)
    is_double = job.precision.dtype.itemsize == 8
    shape = job.length, job.rows, is_double, job.inverse, real_in, real_out
    return _core.transform(_plans, shape, tuple(port.address for port in ports), runs, *calls)


def run(job: Job) -> None:
    with _lock:
        ports = _ports(job, _memory)
        load, store = job.calls(ports)
        if not job.ends[0].shares_turn:
            return _run_between(job, ports, load, store)
        _core.in_turn(load, store, _run_between, (job, ports, load, store))


def _run_between(job: Job, ports: list[Storage], load: Call, store: Call) -> None:
    if _transform(job, ports, True, load, store):
        load[0](*load[1])
        _transform(job, ports, True)
        store[0](*store[1])


def explain(job: Job) -> str:
    with _lock:
        ports = _ports(job, _memory)
        obstacle = _transform(job, ports, False, *job.calls(ports))
    if obstacle:
        return f"cuFFT, between two kernels, because {obstacle}\n"
    return "cuFFT, with load and store as its callbacks\n"


def callbacks(job: Job, to_link: bool) -> tuple[bytes, bytes]:
    """Their LTO-IR or their text. Neither needs a GPU."""
    load, store = job.calls(_ports(job, []))
    capability = USUAL_CAPABILITY if to_link else 0
    return _core.show_callback(load, False, capability), _core.show_callback(
        store, True, capability
    )
