"""Run by test_mpi.py on each rank. It checks against NumPy, and saves two simulations' results."""

import itertools
import math
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treadle as ti

ti.init()  # Before the cores are shared out.

from treadle import mpi  # noqa: E402

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import coba_mpi  # noqa: E402
import heat_mpi  # noqa: E402

rng = np.random.default_rng(5)  # All ranks draw the same numbers.


def padded_block(array, padded):
    return padded[tuple(slice(s.start, s.stop + 2 * g) for s, g in zip(array.block, array.ghost))]


def check_ghosts(shape, ghost, periodic, grid=None):
    """The boundaries have a value of their own in each place, corners included."""
    array = mpi.Array(ti.types.vector(2, ti.i16), shape, ghost=ghost, periodic=periodic, grid=grid)
    want = rng.integers(
        1, 999, [n + 2 * g * (not p) for n, g, p in zip(shape, ghost, periodic)] + [2]
    )
    want = np.pad(want, [(g * p, g * p) for g, p in zip(ghost, periodic)] + [(0, 0)], "wrap")
    array.data[...] = padded_block(array, want)
    for axis, (span, n, g, p) in enumerate(zip(array.block, shape, ghost, periodic)):
        layers = np.moveaxis(array.data, axis, 0)
        layers[: g * (p or span.start > 0)] = layers[len(layers) - g * (p or span.stop < n) :] = 0
    array.exchange()
    assert_array_equal(array.data, padded_block(array, want))


def check_exchange():
    check_ghosts((9,), (2,), (True,))
    for periodic in itertools.product((False, True), repeat=2):
        check_ghosts((9, 11), (1, 2), periodic)
        check_ghosts((9, 11), (2, 1), periodic, (1, mpi.size))
    check_ghosts((5, 7, 6), (1, 1, 1), (True, False, True))
    check_ghosts((2, 5, 4), (2, 0, 1), (True, True, False))


@ti.kernel
def add_diagonals(old: ti.types.ndarray(), new: ti.types.ndarray(), origin: ti.math.ivec2) -> int:
    count = 0
    for i, j in ti.ndrange((1, old.shape[0] - 1), (1, old.shape[1] - 1)):
        new[i, j] += old[i - 1, j - 1] + old[i + 1, j + 1] + 3 * (origin.x + i) + origin.y + j
        count += 1
    return count


def check_sweep():
    """The first has blocks that are all rim, and the second an interior in several slabs."""
    for shape in (4, 4), (1100, 1001):
        whole = rng.integers(0, 99, shape, np.int32)
        old, new = (mpi.Array(ti.i32, shape, periodic=True) for _ in range(2))
        old.scatter(whole if mpi.rank == mpi.size - 1 else None, mpi.size - 1)
        counts = mpi.sweep(add_diagonals, old, new=new, origin=mpi.ORIGIN)
        assert mpi.allreduce(sum(counts)) == whole.size
        i, j = np.indices(shape)
        want = np.roll(whole, (1, 1), (0, 1)) + np.roll(whole, (-1, -1), (0, 1)) + 3 * i + j
        got = new.gather()
        assert_array_equal(got, want if mpi.rank == 0 else None)
        assert (new.min(), new.max(), new.sum()) == (want.min(), want.max(), want.sum())


def check_sweep_takes_arrays_in_any_order():
    arrays = [mpi.Array(ti.i32, 8, periodic=True) for _ in range(3)]
    for k, array in enumerate(arrays, 1):
        array.owned[...] = k
    mpi.sweep(len, arrays[0], exchange=iter(arrays[:: (-1) ** mpi.rank]))
    assert [set(array.data) for array in arrays] == [{1}, {2}, {3}]


def check_overlap():
    """The other ranks send nothing until rank 0 has begun on its interior."""
    array, waiting = mpi.Array(ti.f32, 40), list(range(1, mpi.size)) * (mpi.rank == 0)

    def release(window):
        while waiting:
            mpi.comm.send(len(window), waiting.pop())

    if mpi.rank:
        assert mpi.comm.recv(source=0) == 40 // mpi.size - 1 + 2  # Less the rim, with a margin.
    mpi.sweep(release, array)


def check_sums():
    array = mpi.Array(ti.f64, 101)
    wide = rng.standard_normal(101) * 10.0 ** rng.integers(-9, 9, 101)
    for terms in wide, wide * 1e290, wide * 1e-320, 0 * wide, np.r_[1e16, [1.0] * 99, -1e16]:
        array.scatter(terms)
        assert array.sum() == math.fsum(terms)
    for last, want in (
        ((1e308, 1e308), math.inf),
        ((math.inf, 1), math.inf),
        ((math.inf, -math.inf), math.nan),
    ):
        array.scatter(np.r_[last[0], np.ones(99), last[1]])
        assert_array_equal(array.sum(), want)
    array.scatter(np.r_[np.ones(100), np.nan])
    assert np.isnan([array.sum(), array.min(), array.max()]).all()


def check_spikes():
    """The second population leaves ranks empty. The weights show a change in a sum's order."""
    for size in 203, 2:
        population = mpi.Population(size)
        indices, indptr = rng.integers(0, size, 9 * (size - 1)), np.arange(size) * 9
        weights = (
            rng.standard_normal(len(indices)) * 10.0 ** rng.integers(-3, 3, len(indices))
        ).astype("f")
        synapses = mpi.Synapses(population, weights, indices, indptr, first_source=1)
        got, want = np.zeros(population.owned, "f"), np.zeros(size, "f")
        for share in 0, 0.05, 1, 0.3:
            fired = rng.random(size) < share
            spikes = population.exchange(fired[population.block])
            assert_array_equal(spikes, np.flatnonzero(fired))
            synapses.deliver(spikes, got)
            active = np.repeat(fired[1:], 9)
            np.add.at(want, indices[active], weights[active])
            assert_array_equal(got, want[population.block])
    mpi.Synapses(population, 1, [], [0, 0]).deliver(np.zeros(1, int), got)
    assert_array_equal(got, want[population.block])


def check_refusals():
    array, population = mpi.Array(ti.f32, 8), mpi.Population(8)
    for error, words, attempt in [
        (ValueError, "cannot be cut", lambda: mpi.Array(ti.f32, (0, 5))),
        (ValueError, "thinner", lambda: mpi.Array(ti.f32, 2, ghost=3, periodic=True)),
        (ValueError, "one block for each", lambda: mpi.Array(ti.f32, (9, 9), grid=(5, 1))),
        (ValueError, "ghost must be", lambda: mpi.Array(ti.f32, (9, 9), ghost=(1, 1, 1))),
        (ValueError, "ghost must be", lambda: mpi.Array(ti.f32, 9, ghost=1.5)),
        (ValueError, "root must be", lambda: array.gather(mpi.size)),
        (ValueError, "same shape", lambda: mpi.sweep(print, array, mpi.Array(ti.f32, 9))),
        (ValueError, "op must be", lambda: mpi.allreduce(1, "mean")),
        (ValueError, "this rank has", lambda: population.exchange(np.ones(9))),
        (ValueError, "indptr must", lambda: mpi.Synapses(population, 1, [0, 1], [0, 3])),
        (IndexError, "outside", lambda: mpi.Synapses(population, 1, [8], [0, 1])),
    ]:
        with pytest.raises(error, match=words):
            attempt()
    if mpi.size > 1:
        with pytest.raises(ValueError, match="must make the same array"):
            mpi.Array(ti.f32, 8 + mpi.rank)


def threads():
    plate = np.ones((3, 3), "f")
    return int(re.search(r"up to (\d+) thread", heat_mpi.diffuse.explain(plate, plate))[1])


check_exchange()
check_sweep()
check_sweep_takes_arrays_in_any_order()
check_overlap()
check_sums()
check_spikes()
check_refusals()
plate, network = heat_mpi.simulate((37, 50), 60), coba_mpi.Network(4000)
results = {
    "heat": plate.gather(),
    "total": plate.sum(),
    "spikes": [network.step().tolist() for _ in range(2000)],
    "threads": mpi.comm.gather(threads()),
}
if mpi.rank == 0:
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))
