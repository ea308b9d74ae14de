# mypy: ignore-errors
"""Time a COBA network in BrainPy, with and without `treadle.brainevent.install()`.

Compiling is left out. Exits with 1 if the firing rates are not alike.
"""

import argparse
import sys
import time

import brainpy as bp
import brainpy.math as bm
import numpy as np

import treadle.brainevent
from bench.brain.network import RATE_TOLERANCE
from bench.harness import machine, pages, report

FAN_OUT, ROUNDS = 80, 3
STEPS = {4000: 10_000, 100_000: 2000}


def stored(sources, size, weight):
    targets = np.random.default_rng(sources).integers(0, size, sources * FAN_OUT)
    connection = bp.conn.CSRConn(targets, np.arange(sources + 1) * FAN_OUT)
    return bp.dnn.EventCSRLinear(connection(sources, size), weight)


def generated(sources, size, weight):
    return bp.dnn.EventJitFPHomoLinear(sources, size, FAN_OUT / size, weight, seed=sources)


class Coba(bp.DynSysGroup):
    def __init__(self, size, connect):
        super().__init__()
        self.split = size * 4 // 5
        start = bm.asarray(np.random.default_rng(0).normal(-55, 2, size), dtype=float)
        self.neurons = bp.dyn.LifRef(
            size,
            V_rest=-60.0,
            V_th=-50.0,
            V_reset=-60.0,
            tau=20.0,
            tau_ref=5.0,
            V_initializer=start,
        )
        self.excite = self.project(connect(self.split, size, 0.6), 5.0, 0.0)
        self.inhibit = self.project(connect(size - self.split, size, 6.7), 10.0, -80.0)
        self.count = bm.Variable(bm.zeros(size, dtype=int))

    def project(self, synapses, tau, reversal):
        conductance = bp.dyn.Expon(self.neurons.num, tau=tau)
        return bp.dyn.HalfProjAlignPost(synapses, conductance, bp.dyn.COBA(reversal), self.neurons)

    def update(self):
        spikes = self.neurons.spike.value
        self.excite(spikes[: self.split])
        self.inhibit(spikes[self.split :])
        self.count.value += self.neurons(20.0)


def simulate(size, connect, steps, clock=time.perf_counter):
    """Seconds per step, and Hz."""
    network, times = Coba(size, connect), []
    run = bm.jit(lambda indices: bm.for_loop(network.step_run, indices))
    for turn in range(ROUNDS):  # The first also compiles.
        start = clock()
        run(np.arange(steps) + turn * steps)
        count = int(network.count.value.sum())
        times.append(clock() - start)
    return min(times) / steps, 1000 * count / (size * ROUNDS * steps * bm.get_dt())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    parser.add_argument("--publish", action="store_true", help="write docs/brainevent.md")
    options = parser.parse_args()
    clock, all_alike = time.process_time if options.cpu_time else time.perf_counter, True
    rows = [["Neurons", "Synapses", "Default: a step", "treadle", "Ratio", "Rates"]]
    for size, steps in STEPS.items():
        for connect in (stored, generated):
            treadle.brainevent.uninstall()
            theirs, their_rate = simulate(size, connect, steps, clock)
            treadle.brainevent.install()
            ours, our_rate = simulate(size, connect, steps, clock)
            all_alike &= abs(our_rate - their_rate) <= RATE_TOLERANCE * their_rate
            times = *map(report.duration, (theirs, ours)), report.times(theirs / ours)
            rates = f"{their_rate:.1f} and {our_rate:.1f} Hz"
            rows.append([f"{size:,}", connect.__name__, *times, rates])
    text = f"{machine.describe()}\n{report.table(rows)}"
    print(text)
    if options.publish:
        pages.fill("brainevent.md", {"network": text})
    return not all_alike


if __name__ == "__main__":
    sys.exit(main())
