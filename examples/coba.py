"""COBA: integrate-and-fire neurons whose synapses are conductances. It fires at about 21 Hz."""

import numpy as np
import spiking

import treadle as ti

REST, INPUT, EXCITED, INHIBITED = -60.0, 20.0, 0.0, -80.0
WEIGHTS = 0.6, 6.7  # As shares of the leak conductance.


@ti.pyfunc
def drive(v, ge, gi):
    return (REST - v) + ge * (EXCITED - v) + gi * (INHIBITED - v) + INPUT


advance = spiking.neuron_kernel(drive)


def make_network(size, seed=0):
    rng = np.random.default_rng(seed)
    return spiking.Network(advance, WEIGHTS, rng.normal(-55, 2, size), rng)


if __name__ == "__main__":
    spiking.main("COBA", make_network)
