# mypy: ignore-errors
"""The microcircuit in Brian2's C++ standalone mode: `NETWORK.npz STEPS THREADS FOLDER`."""

import itertools
import json
import sys

import brian2 as b
import numpy as np
from network_brian import build_and_time, set_up

OUTER_RATE = 8 * b.Hz
EQUATIONS = """
dv/dt = -v / (10 * ms) + (current + steady) / (250 * ms) : 1 (unless refractory)
dcurrent/dt = -current / (0.5 * ms) : 1
steady : 1 (constant)
"""


def main(path, steps, threads, folder):
    saved, steps = dict(np.load(path)), int(steps)
    set_up(threads)
    size, starts, dt = len(saved["v"]), saved["starts"], b.defaultclock.dt
    neurons = b.NeuronGroup(
        size, EQUATIONS, threshold="v > 15", reset="v = 0", refractory=2.1 * b.ms, method="exact"
    )
    neurons.v, neurons.steady = saved["v"], np.repeat(saved["outer"][:, 2], np.diff(starts))
    inputs = [
        b.PoissonInput(neurons[i:j], "current", round(mean / (OUTER_RATE * dt)), OUTER_RATE, weight)
        for (i, j), (mean, weight, _) in zip(
            itertools.pairwise(starts.tolist()), saved["outer"].tolist(), strict=True
        )
    ]
    synapses = b.Synapses(neurons, neurons, "w : 1 (constant)", on_pre="current_post += w")
    synapses.connect(i=np.repeat(np.arange(size), np.diff(saved["indptr"])), j=saved["indices"])
    synapses.w, synapses.delay = saved["weights"], saved["delays"] * dt
    monitor = b.SpikeMonitor(neurons, record=False)
    b.Network(neurons, monitor, synapses, *inputs).run(steps * dt)
    seconds = build_and_time(folder)
    rates = np.add.reduceat(monitor.count[:], starts[:-1]) / np.diff(starts) / float(steps * dt)
    print(json.dumps([seconds / steps, rates.tolist()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
