"""The ranks of the job: how they share a host, and how the failure of one ends them all."""

import atexit
import os
import sys
import threading
import time
import traceback
from collections import Counter
from types import TracebackType
from typing import Any, NoReturn

import numpy as np
from mpi4py import MPI
from mpi4py.util import pkl5

from .. import _core

WATCH_SECONDS, LEAVING_SECONDS = 0.2, 0.002
REDUCERS: dict[str, np.ufunc] = {"sum": np.add, "min": np.minimum, "max": np.maximum}

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size


def _abort(message: str) -> NoReturn:
    try:
        sys.stdout.flush()
        sys.stderr.write(message)
        sys.stderr.flush()
    finally:
        comm.Abort(1)


def _abort_on_exception(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    _abort(
        f"Rank {rank} of {size} failed:\n{''.join(traceback.format_exception(kind, error, trace))}"
    )


class Steps:
    """Counts the steps that all ranks must take together, and ends the job if one has left early.

    Python shows no hook the status of a `sys.exit`, and MPI would wait for ever. So a rank that
    leaves tells its count to the next, on which a thread compares it with that rank's own.
    """

    def __init__(self) -> None:
        self._count, self._process = 0, os.getpid()
        # These are private, so the program's own messages never match ours.
        self._data, self._farewells = comm.Dup(), comm.Dup()
        self._leaving = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="treadle.mpi", daemon=True)

    def begin(self) -> MPI.Intracomm:
        """Check arguments first: a rank that leaves after this is thought to have taken part."""
        self._count += 1
        return self._data

    def start_watching(self) -> None:
        self._watcher.start()
        atexit.register(self._leave)
        # MPI deletes this first, if the program itself calls MPI.Finalize.
        MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=self._leave), None)

    def _watch(self) -> None:
        previous = (rank - 1) % size
        while not self._farewells.Iprobe(previous):
            if self._leaving.wait(WATCH_SECONDS):
                time.sleep(LEAVING_SECONDS)
        theirs, leaving = self._farewells.recv(source=previous), False
        while self._count <= theirs:
            if leaving:
                return
            leaving = self._leaving.wait(WATCH_SECONDS)
        _abort(f"Rank {previous} of {size} has ended, but rank {rank} still needs it.\n")

    def _leave(self, *_: object) -> None:
        if self._leaving.is_set() or os.getpid() != self._process:
            return
        self._farewells.send(self._count, (rank + 1) % size)
        self._leaving.set()
        self._watcher.join()


def share_of(mine: set[int], everyone: list[set[int]]) -> int:
    """Each core counts in equal parts for the ranks that may run on it."""
    users = Counter(core for cores in everyone for core in cores)
    by_users = Counter(users[core] for core in mine)
    return max(int(sum(cores / sharing for sharing, cores in by_users.items())), 1)


def _share_the_host() -> None:
    host, mine = comm.Split_type(MPI.COMM_TYPE_SHARED), os.sched_getaffinity(0)
    _core.share_cores(share_of(mine, host.allgather(mine)), host.size)
    host.Free()


steps = Steps()
if size > 1:
    sys.excepthook = _abort_on_exception
    _share_the_host()
    if rank:
        _core.branch_random(2**63 + rank)  # Far from the numbers that forks are given.
    if MPI.Query_thread() == MPI.THREAD_MULTIPLE:
        steps.start_watching()


def begin_with_objects() -> pkl5.Intracomm:
    """Begins a step that sends Python objects, which may be larger than MPI's limit of 2 GB."""
    return pkl5.Intracomm(steps.begin())


def agree_on(what: str, description: object) -> None:
    """Ranks that disagreed would hang, or take each other's messages for something else."""
    everyone = steps.begin().allgather(description)
    for other, theirs in enumerate(everyone):
        if theirs != everyone[0]:
            raise ValueError(
                f"all ranks must make the same {what}, but rank 0 has {everyone[0]} "
                f"and rank {other} has {theirs}"
            )


def allreduce(value: Any, op: str = "sum") -> Any:
    """The "sum", "min" or "max" of a number or a small array from each rank, in their order."""
    if op not in REDUCERS:
        raise ValueError(f"op must be 'sum', 'min' or 'max', not {op!r}")
    return REDUCERS[op].reduce(np.array(steps.begin().allgather(value)))
