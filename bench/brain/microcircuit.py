# mypy: ignore-errors
"""Time examples/microcircuit.py beside Brian2's C++ standalone mode.

All get the same synapses and starting state, and take exact steps in f32. Building and compiling
are left out. Exits with 1 if the populations' firing rates are not alike.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import treadle.brain as bti
from bench.brain.network import RATE_TOLERANCE
from bench.harness import machine, pages, report

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
import microcircuit

STEPS, ROUNDS = 10_000, 3
QUIET = 0.1  # Hz. The rate of a nearly silent population varies by this much.


def from_numpy(network):
    start = [each.copy() for each in network.state]

    def simulate():
        for each, value in zip(network.state, start, strict=True):
            each[...] = value
        network.ring[...] = 0
        for _ in range(STEPS):
            network.step()
        return network.counts

    return simulate


def under_scan(network):
    aliases = {i: i for i in range(len(network.state))}
    advance = bti.XLACustomOp(microcircuit.advance, input_output_aliases=aliases)

    @jax.jit
    def simulate(start, synapses, populations):
        def step(carry, now):
            state, arrived, ring = carry
            *state, fired = advance(*state, arrived, *populations, outs=[*state, network.fired])
            delivered = bti.delayed_event_csrmv(*synapses, fired, ring, now, shape=fired.shape * 2)
            return (tuple(state), *delivered), None

        return jax.lax.scan(step, start, np.arange(STEPS))[0][0][-1]

    start = network.state, network.arrived, network.ring
    arguments = jax.tree.map(
        jax.numpy.array, (start, network.synapses, (network.starts, network.outer))
    )
    return lambda: np.asarray(simulate(*arguments))


def with_treadle(network, simulate):
    """Seconds per step, and each population's Hz."""
    times = []
    for _ in range(ROUNDS):  # The first also compiles.
        start = time.perf_counter()
        counts = simulate()
        times.append(time.perf_counter() - start)
    spikes = np.add.reduceat(counts, network.starts[:-1]) / np.diff(network.starts)
    return min(times) / STEPS, 1000 * spikes / (STEPS * microcircuit.DT)


def with_brian(network, threads, options):
    arrays = dict(zip(("weights", "indices", "indptr", "delays"), network.synapses, strict=True))
    with tempfile.NamedTemporaryFile(prefix="treadle-bench-", suffix=".npz") as file:
        np.savez(
            file.name, v=network.state[0], starts=network.starts, outer=network.outer, **arrays
        )
        project = options.brian_folder / f"microcircuit_{threads}"
        script = Path(__file__).with_name("microcircuit_brian.py")
        words = options.brian, script, file.name, STEPS, threads, project
        output = subprocess.check_output(list(map(str, words)), text=True)
    return json.loads(output.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neurons", type=int, default=7717)
    parser.add_argument("--brian", default=sys.executable, help="a Python that has Brian2")
    parser.add_argument("--brian-folder", type=Path, default=Path("build/brian-projects"))
    parser.add_argument("--publish", action="store_true", help="write docs/brain.md")
    options = parser.parse_args()
    network = microcircuit.Network(options.neurons)
    results = {
        "Brian2 standalone": with_brian(network, 0, options),
        "Brian2 standalone, OpenMP": with_brian(network, machine.cores(), options),
    }
    best, expected = min(results.values())
    results["treadle, under `lax.scan`"] = with_treadle(network, under_scan(network))
    results["treadle, from NumPy"] = with_treadle(network, from_numpy(network))
    rows = [[f"{network.size:,} neurons", "A step", "Ratio", "The populations' rates, in Hz"]]
    for name, (seconds, rates) in results.items():
        shown = ", ".join(f"{rate:.1f}" for rate in rates)
        rows.append([name, report.duration(seconds), report.times(best / seconds), shown])
    text = f"{machine.describe()}\n{report.table(rows)}"
    print(text)
    if options.publish:
        pages.fill("brain.md", {"microcircuit": text})
    return not np.allclose([r for _, r in results.values()], expected, RATE_TOLERANCE, QUIET)


if __name__ == "__main__":
    sys.exit(main())
