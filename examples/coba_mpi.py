"""coba.py's network, split by target neuron. Run: mpiexec -n 4 python examples/coba_mpi.py"""

import coba
import numpy as np
import spiking

from treadle import mpi


class Network:
    def __init__(self, size):
        # A network too large for one rank would be generated a block of targets at a time.
        whole, self.neurons = coba.make_network(size), mpi.Population(size)
        v, ge, gi, wait = (array[self.neurons.block].copy() for array in whole.state[:4])
        self.state = v, ge, gi, wait, np.zeros((), np.int32)
        self.fired = np.zeros(self.neurons.owned, bool)
        self.projections, first = [], 0
        for (weight, indices, indptr, *_), g in zip(whole.projections, (ge, gi), strict=True):
            synapses = mpi.Synapses(self.neurons, np.float32(weight), indices, indptr, first)
            self.projections.append((synapses, g))
            first += len(indptr) - 1

    def step(self):
        """Returns the neurons that fired, on any rank."""
        coba.advance(*self.state, self.fired)
        spikes = self.neurons.exchange(self.fired)
        for synapses, g in self.projections:
            synapses.deliver(spikes, g)
        return spikes


if __name__ == "__main__":
    network, steps = Network(4000), round(1000 / spiking.DT)
    count = sum(len(network.step()) for _ in range(steps))
    if mpi.rank == 0:
        print(f"{count} spikes in one second, or {count / 4000:.1f} Hz, on {mpi.size} ranks")
