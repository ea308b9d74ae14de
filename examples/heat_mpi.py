"""Heat spreading round a tube from one hot rim. Run: mpiexec -n 4 python examples/heat_mpi.py"""

import numpy as np

import treadle as ti
from treadle import mpi

RATE, HOT = 0.2, 100.0

Plate = ti.types.ndarray(ti.f32, ndim=2)


@ti.kernel
def diffuse(old: Plate, new: Plate):
    """The same kernel would serve for one process and one whole array."""
    for i, j in ti.ndrange((1, old.shape[0] - 1), (1, old.shape[1] - 1)):
        around = old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]
        new[i, j] = old[i, j] + RATE * (around - 4 * old[i, j])


def simulate(shape, steps):
    old, new = (mpi.Array(ti.f32, shape, periodic=(False, True), corners=False) for _ in range(2))
    for plate in old, new:
        plate.boundary(0, -1)[...] = HOT
    i, j = np.ogrid[old.block]
    old.owned[...] = HOT * ((i // 8 + j // 8) % 2)
    for _ in range(steps):
        mpi.sweep(diffuse, old, new, exchange=old)
        old, new = new, old
    return old


if __name__ == "__main__":
    plate = simulate((1000, 1000), 2000)
    total, hottest = plate.sum(), plate.max()
    if mpi.rank == 0:
        print(f"blocks {plate.grid}: total {total!r}, hottest {hottest!r}")
