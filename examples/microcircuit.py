"""The cortical microcircuit of Potjans and Diesmann (2014), with delays and Poisson input.

Each of four layers has an excitatory and an inhibitory population. With fewer neurons than the full
77,169, each also has fewer synapses. Stronger weights and a steady current then keep the mean and
the variance of its input (van Albada et al., 2015). Times are in ms, currents in pA, and
potentials in mV above rest.
"""

import math

import numpy as np
import spiking
from spiking import DT, Array, Floats

import treadle as ti
import treadle.brain as bti

# The populations, in the order 2/3 E, 2/3 I, 4 E, 4 I, 5 E, 5 I, 6 E, 6 I.
FULL_SIZES = np.array([20683, 5834, 21915, 5479, 4850, 1065, 14395, 2948])
FULL_RATES = np.array([0.903, 2.965, 4.414, 5.876, 7.569, 8.633, 1.105, 7.829]) / 1000
OUTER_SYNAPSES, OUTER_RATE = np.array([1600, 1500, 2100, 1900, 2000, 1900, 2900, 2100]), 8 / 1000
CHANCES = np.array(  # Of a synapse from a neuron of the column to one of the row.
    [
        [0.1009, 0.1689, 0.0437, 0.0818, 0.0323, 0.0000, 0.0076, 0.0000],
        [0.1346, 0.1371, 0.0316, 0.0515, 0.0755, 0.0000, 0.0042, 0.0000],
        [0.0077, 0.0059, 0.0497, 0.1350, 0.0067, 0.0003, 0.0453, 0.0000],
        [0.0691, 0.0029, 0.0794, 0.1597, 0.0033, 0.0000, 0.1057, 0.0000],
        [0.1004, 0.0622, 0.0505, 0.0057, 0.0831, 0.3726, 0.0204, 0.0000],
        [0.0548, 0.0269, 0.0257, 0.0022, 0.0600, 0.3158, 0.0086, 0.0000],
        [0.0156, 0.0066, 0.0211, 0.0166, 0.0572, 0.0197, 0.0396, 0.2252],
        [0.0364, 0.0010, 0.0034, 0.0005, 0.0277, 0.0080, 0.0658, 0.1443],
    ]
)
WEIGHT = 87.8
WEIGHTS, DELAYS = WEIGHT * np.tile([1, -4], (8, 4)), np.tile([1.5, 0.75], 4)
WEIGHTS[0, 2] *= 2
TAU, TAU_SYNAPSE, CAPACITANCE, THRESHOLD, REFRACTORY_STEPS = 10.0, 0.5, 250.0, 15.0, 20

# The equations are linear, so a step is exact.
LEAK, DECAY = math.exp(-DT / TAU), math.exp(-DT / TAU_SYNAPSE)
GAIN = (LEAK - DECAY) / (1 / TAU_SYNAPSE - 1 / TAU) / CAPACITANCE
STEADY_GAIN = (1 - LEAK) * TAU / CAPACITANCE


@ti.kernel
def update(
    v: Floats,
    current: Floats,
    wait: Array,
    counts: Array,
    arrived: Floats,
    starts: Array,
    outer: Array,
    spikes: Array,
):
    """`outer` has each population's mean count of input spikes, their weight, and a current."""
    for population in range(outer.shape[0]):
        mean, weight, steady = outer[population, 0], outer[population, 1], outer[population, 2]
        for i in range(starts[population], starts[population + 1]):
            now = current[i] + arrived[i]
            potential = 0.0 if wait[i] else LEAK * v[i] + GAIN * now + STEADY_GAIN * steady
            fires = potential > THRESHOLD
            v[i] = 0.0 if fires else potential
            wait[i] = REFRACTORY_STEPS if fires else max(wait[i] - 1, 0)
            current[i] = DECAY * now + weight * ti.poisson(mean)
            spikes[i] = fires
            counts[i] += fires


# A draw is a long chain of steps, so it pays to have several vectors under way.
schedule = update.schedule()
schedule.vectorize("i", 32)
advance = schedule.build()


def connect(starts, in_degrees, strength, rng):
    """The weights, indices and indptr of a CSR matrix, and its delays in steps."""
    totals = np.rint(in_degrees * np.diff(starts)[:, None]).astype(int)
    post, pre = (np.repeat(each.ravel(), totals.ravel()) for each in np.indices(totals.shape))
    sources, targets = (rng.integers(starts[p], starts[p + 1], dtype=np.int32) for p in (pre, post))
    weights = np.float32(strength * WEIGHTS[post, pre] * rng.normal(1, 0.1, len(pre)))
    delays = np.uint8(np.rint(DELAYS[pre] / DT * rng.normal(1, 0.5, len(pre))).clip(1, 255))
    indices, indptr, order = bti.coo_to_csr(sources, targets, num_row=starts[-1], return_order=True)
    return weights[order], indices, indptr, delays[order]


class Network:
    def __init__(self, size, seed=0):
        rng, scale = np.random.default_rng(seed), size / FULL_SIZES.sum()
        self.size, self.steps = size, 0
        self.starts = np.int32(np.rint(np.cumsum([0, *FULL_SIZES]) * scale))
        in_degrees = -np.log1p(-CHANCES) * FULL_SIZES  # A pair may have several synapses.
        self.synapses = connect(self.starts, scale * in_degrees, scale**-0.5, rng)
        full_input = (WEIGHTS * in_degrees) @ FULL_RATES + WEIGHT * OUTER_SYNAPSES * OUTER_RATE
        steady = (1 - scale**0.5) * TAU_SYNAPSE * full_input
        outer = scale * OUTER_SYNAPSES * OUTER_RATE * DT, [WEIGHT * scale**-0.5] * 8, steady
        self.outer = np.float32(np.transpose(outer)).copy()

        v, self.counts = np.float32(rng.normal(0, 5, size)), np.zeros(size, np.int32)
        self.state = v, np.zeros_like(v), np.zeros(size, np.int8), self.counts
        self.arrived, self.fired = np.zeros_like(v), np.zeros(size, bool)
        self.ring = np.zeros((int(self.synapses[3].max(initial=0)) + 1, size), np.float32)
        # The plot runs upwards, and layer 6 is the deepest.
        self.spikes = self.fired[::-1]
        self.inhibits = np.repeat(np.arange(8) % 2 == 1, np.diff(self.starts))[::-1]

    def step(self):
        advance(*self.state, self.arrived, self.starts, self.outer, self.fired)
        self.arrived, _ = bti.delayed_event_csrmv(
            *self.synapses, self.fired, self.ring, self.steps, shape=(self.size, self.size)
        )
        self.steps += 1

    def rate(self):
        """The mean so far, in Hz."""
        return 1000 * self.counts.mean() / (self.steps * DT)


if __name__ == "__main__":
    spiking.main("A cortical microcircuit", Network, neurons=7717, shown=2600)
