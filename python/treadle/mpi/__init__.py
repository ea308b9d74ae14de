"""Arrays and spiking networks that are split among the ranks of an MPI job. See docs/mpi.md.

Importing this starts MPI, so every rank must import it.
"""

from ._array import Array
from ._job import allreduce, comm, rank, size
from ._spikes import Population, Synapses
from ._sweep import ORIGIN, sweep

__all__ = [
    "ORIGIN",
    "Array",
    "Population",
    "Synapses",
    "allreduce",
    "comm",
    "rank",
    "size",
    "sweep",
]
