"""A spiking network in which each rank has a run of the neurons, and the synapses onto them."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._function import kernel_from_source
from .._storage import Array
from ._blocks import piece
from ._job import agree_on, rank, size, steps

MOST_NEURONS = 2**31 - 1
SPARE_ROOM = 16

# Each target gets its terms in the order of their sources, wherever the network is cut.
_deliver = kernel_from_source("""
Row = ti.types.ndarray(ndim=1)

def deliver(spikes: Row, first: ti.i32, weights: Row, indices: Row, indptr: Row, into: Row):
    ti.loop_config(serialize=True)
    for k in spikes:
        row = spikes[k] - first
        if 0 <= row < indptr.shape[0] - 1:
            for entry in range(indptr[row], indptr[row + 1]):
                into[indices[entry]] += weights[entry]
""")


class Population:
    """`neurons` in all, of which this rank has `block`, `owned` in number."""

    def __init__(self, neurons: int) -> None:
        self.neurons = operator.index(neurons)
        if not 0 <= self.neurons <= MOST_NEURONS:
            raise ValueError(f"a population has from 0 to {MOST_NEURONS} neurons, not {neurons}")
        agree_on("population", self.neurons)
        self.block = piece(self.neurons, size, rank)
        self.owned: int = self.block.stop - self.block.start
        self._room = SPARE_ROOM

    def exchange(self, fired: Any) -> NDArray[np.int32]:
        """Given which of this rank's neurons fired, returns the numbers of all that did, sorted."""
        fired = fired.to_numpy() if isinstance(fired, Array) else np.asarray(fired)
        if fired.shape != (self.owned,):
            raise ValueError(f"this rank has {self.owned} neurons, but got shape {fired.shape}")
        mine, comm = fired.nonzero()[0], steps.begin()
        mine += self.block.start
        # One round nearly always does: each rank sends a list of the same length, padded with -1,
        # which ends with its count as a negative number. All see if one did not fit.
        while True:
            room = self._room
            sent, received = np.full(room + 1, -1, np.int32), np.empty((size, room + 1), np.int32)
            sent[: min(len(mine), room)], sent[room] = mine[:room], ~len(mine)
            comm.Allgather(sent, received)
            most = ~min(received[:, room].tolist())
            self._room = max(2 * most + SPARE_ROOM, room * 7 // 8)
            if most <= room:
                return received[received >= 0]


class Synapses:
    """Those entries of a CSR matrix whose targets this rank has.

    Row `r` is the source `first_source + r`, and `indices` are numbers in the whole population.
    `weights` is one number, or one for each entry.
    """

    def __init__(
        self, targets: Population, weights: Any, indices: Any, indptr: Any, first_source: int = 0
    ) -> None:
        weights, indices, indptr = map(np.asarray, (weights, indices, indptr))
        _check_matrix(weights, indices, indptr, targets.neurons)
        kept = np.flatnonzero((indices >= targets.block.start) & (indices < targets.block.stop))
        self.indices = (indices[kept].astype(np.int64) - targets.block.start).astype(np.int32)
        self.indptr = np.searchsorted(kept, indptr)
        self.weights = weights[kept] if weights.ndim else np.broadcast_to(weights, kept.shape)
        self._first, self._shape = operator.index(first_source), (targets.owned,)

    def deliver(self, spikes: NDArray[np.int32], into: Any) -> None:
        """Adds the weights from the sources in `spikes` to an array over this rank's neurons."""
        if into.shape != self._shape:
            raise ValueError(f"expected an array of shape {self._shape}, but got {into.shape}")
        if spikes.dtype.kind not in "iu":
            raise TypeError(f"spikes must be the numbers of neurons, not {spikes.dtype}")
        _deliver(spikes, self._first, self.weights, self.indices, self.indptr, into)


def _check_matrix(
    weights: NDArray[Any], indices: NDArray[Any], indptr: NDArray[Any], neurons: int
) -> None:
    # An empty list, from a rank with no synapses, comes out as floats.
    if any(a.ndim != 1 or (a.size and a.dtype.kind not in "iu") for a in (indices, indptr)):
        raise TypeError("indices and indptr must be 1-D arrays of integers")
    if (
        not len(indptr)
        or indptr[0]
        or indptr[-1] != len(indices)
        or (indptr[1:] < indptr[:-1]).any()
    ):
        raise ValueError(f"indptr must rise from 0 to the {len(indices)} entries of indices")
    if weights.shape not in ((), indices.shape):
        raise ValueError(f"expected one weight or {len(indices)}, but got shape {weights.shape}")
    if len(indices) and not 0 <= indices.min() <= indices.max() < neurons:
        raise IndexError(f"a target is outside the population of {neurons} neurons")
