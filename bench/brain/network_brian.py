# mypy: ignore-errors
"""COBA in Brian2's C++ standalone mode: `NETWORK.npz STEPS THREADS FOLDER`.

It has a Python of its own, because Brian2 2.9 does not import with NumPy 2.4.
"""

import json
import sys

import brian2 as b
import numpy as np

ROUNDS = 2
EQUATIONS = """
dv/dt = ((-60 - v) + ge * (0 - v) + gi * (-80 - v) + 20) / (20 * ms) : 1 (unless refractory)
dge/dt = -ge / (5 * ms) : 1
dgi/dt = -gi / (10 * ms) : 1
"""


def project(sources, neurons, targets, effect):
    synapses = b.Synapses(sources, neurons, on_pre=effect)
    rows = np.arange(len(targets), dtype=np.int32)
    synapses.connect(i=np.repeat(rows, targets.shape[1]), j=targets.ravel())
    return synapses


def set_up(threads):
    b.set_device("cpp_standalone", build_on_run=False)
    b.prefs.core.default_float_dtype = np.float32
    b.prefs.devices.cpp_standalone.openmp_threads = int(threads)
    b.defaultclock.dt = 0.1 * b.ms


def build_and_time(folder):
    b.device.build(directory=folder, run=False)
    times = []
    for _ in range(ROUNDS):
        b.device.run(with_output=False)
        times.append(b.device._last_run_time)  # Of the loop over steps alone.
    return min(times)


def main(path, steps, threads, folder):
    saved, steps = dict(np.load(path)), int(steps)
    set_up(threads)
    size, split = len(saved["v"]), len(saved["excitatory"])
    neurons = b.NeuronGroup(
        size, EQUATIONS, threshold="v > -50", reset="v = -60", refractory=5 * b.ms, method="euler"
    )
    neurons.v = saved["v"]
    monitor = b.SpikeMonitor(neurons, record=False)
    excitation = project(neurons[:split], neurons, saved["excitatory"], "ge += 0.6")
    inhibition = project(neurons[split:], neurons, saved["inhibitory"], "gi += 6.7")
    duration = steps * b.defaultclock.dt
    b.Network(neurons, monitor, excitation, inhibition).run(duration)
    seconds = build_and_time(folder)
    print(json.dumps([seconds / steps, float(monitor.num_spikes / (size * duration))]))


if __name__ == "__main__":
    main(*sys.argv[1:])
