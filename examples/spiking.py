"""The network of Vogels and Abbott, for coba.py and cuba.py, and a way to watch any network.

Four in five neurons excite, and the rest inhibit. Times are in ms, and potentials in mV.
"""

import argparse
import sys
import time

import numpy as np

import treadle as ti
import treadle.brain as bti

DT, TAU, TAU_EXCITATION, TAU_INHIBITION = 0.1, 20.0, 5.0, 10.0
THRESHOLD, RESET, REFRACTORY_STEPS, FAN_OUT = -50.0, -60.0, 50, 80
PLOT_SIZE = 900, 400

Floats = ti.types.ndarray(ti.f32, ndim=1)
Array = ti.types.ndarray()


def neuron_kernel(drive):
    """`drive(v, ge, gi)` is `TAU * dv/dt`."""

    @ti.kernel
    def advance(v: Floats, ge: Floats, gi: Floats, wait: Array, count: Array, spikes: Array):
        for i in v:
            potential = RESET if wait[i] else v[i] + DT / TAU * drive(v[i], ge[i], gi[i])
            fires = potential > THRESHOLD
            v[i] = RESET if fires else potential
            wait[i] = REFRACTORY_STEPS - 1 if fires else max(wait[i] - 1, 0)
            ge[i] *= 1 - DT / TAU_EXCITATION
            gi[i] *= 1 - DT / TAU_INHIBITION
            spikes[i] = fires
            count[None] += fires

    return advance


def connect(sources, size, rng):
    """The indices and indptr of a CSR matrix."""
    indices = np.sort(rng.integers(0, size, (sources, FAN_OUT), np.int32), axis=1)
    return indices.ravel(), np.arange(sources + 1, dtype=np.int32) * FAN_OUT


class Network:
    def __init__(self, advance, weights, potentials, rng):
        size, split = len(potentials), len(potentials) * 4 // 5
        self.advance, self.size, self.steps = advance, size, 0
        ge, gi = np.zeros(size, np.float32), np.zeros(size, np.float32)
        self.count, self.spikes = np.zeros((), np.int32), np.zeros(size, bool)
        self.state = np.float32(potentials), ge, gi, np.zeros(size, np.int8), self.count
        self.inhibits = np.arange(size) >= split
        self.projections = [
            (weight, *connect(len(spikes), size, rng), spikes, (len(spikes), size), g)
            for weight, spikes, g in zip(
                weights, np.split(self.spikes, [split]), (ge, gi), strict=True
            )
        ]

    def step(self):
        self.advance(*self.state, self.spikes)
        for weight, indices, indptr, spikes, shape, g in self.projections:
            bti.event_csrmv(weight, indices, indptr, spikes, shape=shape, transpose=True, add_to=g)
        self.steps += 1

    def rate(self):
        """The mean so far, in Hz."""
        return 1000 * self.count / (self.size * self.steps * DT)


def show_progress(share, rate):
    bar = "#" * round(40 * share)
    end = "\n" if share == 1 else ""
    print(f"\r[{bar:40}] {share:4.0%} {rate:5.1f} Hz", end=end, file=sys.stderr, flush=True)


def record(network, steps, spacing):
    """The spikes of some evenly spaced neurons, by step."""
    shown = network.spikes[::spacing]
    raster = np.empty((steps, len(shown)), bool)
    for step in range(steps):
        network.step()
        raster[step] = shown
        if (step + 1) * 50 // steps > step * 50 // steps:
            show_progress((step + 1) / steps, network.rate())
    return raster


def draw(gui, raster, inhibits):
    """Time runs to the right. The inhibitory neurons are in red."""
    points = np.argwhere(raster)
    colors = np.where(inhibits[points[:, 1]], 0xC03020, 0x203040)
    gui.circles(points / raster.shape, radius=1, color=colors)


def main(title, make_network, neurons=4000, shown=400):
    parser = argparse.ArgumentParser(description=title)
    parser.add_argument("--neurons", type=int, default=neurons)
    parser.add_argument("--seconds", type=float, default=1.0, help="of the network's own time")
    parser.add_argument("--save", metavar="FILE", help="write the raster plot, and open no window")
    options = parser.parse_args()
    steps = round(options.seconds * 1000 / DT)
    if options.neurons < 1 or steps < 1:
        parser.error("there must be a neuron and a step")

    network, start = make_network(options.neurons), time.perf_counter()
    spacing = -(-network.size // shown)
    raster = record(network, steps, spacing)
    print(f"{network.rate():.1f} Hz, simulated in {time.perf_counter() - start:.2f} s")
    gui = ti.GUI(title, PLOT_SIZE, background_color=0xFFFFFF, show_gui=not options.save)
    while gui.running and not gui.get_event(gui.ESCAPE):
        draw(gui, raster, network.inhibits[::spacing])
        gui.show(options.save)
        if options.save:
            break
