"""CUBA: integrate-and-fire neurons whose synapses are currents. It fires at about 5.7 Hz."""

import numpy as np
import spiking

import treadle as ti

REST = -49.0  # Above the threshold, so the network needs no input.
WEIGHTS = 1.62, -9.0


@ti.func
def drive(v, ge, gi):
    return (REST - v) + ge + gi


advance = spiking.neuron_kernel(drive)


def make_network(size, seed=0):
    rng = np.random.default_rng(seed)
    return spiking.Network(advance, WEIGHTS, rng.uniform(-60, -50, size), rng)


if __name__ == "__main__":
    spiking.main("CUBA", make_network)
