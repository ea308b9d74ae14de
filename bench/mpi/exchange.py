"""Time treadle.mpi's exchanges. Run under mpiexec, with no more ranks than cores."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import treadle as ti
from bench.harness import machine, report
from treadle import mpi

sys.path.append(str(Path(__file__).parents[2] / "examples"))
import coba_mpi
from heat_mpi import diffuse

ROUNDS, ROUND_SECONDS = 7, 0.02
LEGEND = """\
Each time is the slowest rank's. "kernel" is heat diffusion on a block, with no exchange; "in turn"
exchanges and then computes; "sweep" computes the interior meanwhile. Each rank has two faces.
"""


def seconds_for(function: Callable[[], Any], count: int) -> float:
    mpi.comm.Barrier()
    start = time.perf_counter()
    for _ in range(count):
        function()
    return float(mpi.allreduce(time.perf_counter() - start, "max")) / count


def best_time(function: Callable[[], Any]) -> str:
    function()
    count = 1 + int(ROUND_SECONDS / seconds_for(function, 3))
    return report.duration(min(seconds_for(function, count) for _ in range(ROUNDS)))


def heat_row(n: int, cut: int) -> list[str]:
    grid = (mpi.size, 1) if cut == 0 else (1, mpi.size)
    options: dict[str, Any] = {"periodic": (cut == 0, cut == 1), "corners": False, "grid": grid}
    old, new = (mpi.Array(ti.f32, (n, n), **options) for _ in range(2))
    old.data[...] = 1
    kernel = partial(diffuse, old.data, new.data)

    def in_turn() -> None:
        old.exchange()
        kernel()

    ways: list[Callable[[], Any]] = [
        old.exchange,
        kernel,
        in_turn,
        partial(mpi.sweep, diffuse, old, new, exchange=old),
    ]
    return [f"{n} x {n}, {('rows', 'columns')[cut]}", *map(best_time, ways)]


def face_row(length: int) -> list[str]:
    array = mpi.Array(ti.f32, (mpi.size, length), ghost=(1, 0), periodic=True, grid=(mpi.size, 1))
    return [f"{4 * length} bytes", best_time(array.exchange)]


def spike_row(neurons: int) -> list[str]:
    network = coba_mpi.Network(neurons)
    for _ in range(500):  # Past the first burst.
        network.step()
    step = best_time(network.step)
    fired = np.random.default_rng(mpi.rank).random(network.neurons.owned) < 0.002  # 20 Hz
    return [str(neurons), best_time(partial(network.neurons.exchange, fired)), step]


def main() -> None:
    heat = [heat_row(n, cut) for n in (256, 1024, 4096) for cut in (0, 1)]
    tables = [
        [["f32 array, cut into", "exchange", "kernel", "in turn", "sweep"], *heat],
        [["face", "exchange"], *map(face_row, (1, 1 << 10, 1 << 14, 1 << 18))],
        [["COBA neurons", "exchange", "whole step"], *map(spike_row, (4000, 100_000))],
        [["reduction", "time"], ["allreduce", best_time(partial(mpi.allreduce, 1.0))]],
    ]
    if mpi.rank == 0:
        print(f"{machine.describe()}- Ranks: {mpi.size}\n", LEGEND, sep="\n")
        print(*map(report.table, tables), sep="\n")


if __name__ == "__main__":
    main()
