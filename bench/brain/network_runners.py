# mypy: ignore-errors
"""One contender of network.py: `NAME NEURONS STEPS` prints seconds per step and Hz."""

import json
import sys
import time
from pathlib import Path

import numpy as np

import treadle.brain as bti

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
import coba
import spiking

ROUNDS = 3


def from_numpy(network, steps):
    start = [each.copy() for each in network.state]

    def simulate():
        for each, value in zip(network.state, start, strict=True):
            each[...] = value
        for _ in range(steps):
            network.step()
        return int(network.count)

    return simulate


def neurons_in_jnp(v, ge, gi, wait, count):
    import jax.numpy as jnp

    v = jnp.where(wait, spiking.RESET, v + spiking.DT / spiking.TAU * coba.drive(v, ge, gi))
    fires = v > spiking.THRESHOLD
    wait = jnp.where(fires, spiking.REFRACTORY_STEPS - 1, jnp.maximum(wait - 1, 0))
    ge = ge * (1 - spiking.DT / spiking.TAU_EXCITATION)
    gi = gi * (1 - spiking.DT / spiking.TAU_INHIBITION)
    return jnp.where(fires, spiking.RESET, v), ge, gi, wait, count + fires.sum(), fires


def neurons_in_a_kernel(*state):
    op = bti.XLACustomOp(coba.advance, input_output_aliases={i: i for i in range(len(state))})
    return op(*state, outs=[*state, np.empty(len(state[0]), bool)])


def with_treadle(weight, indices, indptr, shape):
    def deliver(matrix, spikes, g):
        return bti.event_csrmv(weight, *matrix, spikes, shape=shape, transpose=True, add_to=g)

    return (indices, indptr), deliver


def with_brainevent(fixed):
    import brainevent
    import jax.numpy as jnp

    def prepare(weight, indices, indptr, shape):
        weight, indices = jnp.float32(weight), jnp.asarray(indices)
        if fixed:
            matrix = brainevent.FixedNumPerPre((weight, indices.reshape(shape[0], -1)), shape=shape)
        else:
            matrix = brainevent.CSR((weight, indices, jnp.asarray(indptr)), shape=shape)
        return (), lambda _, spikes, g: g + brainevent.BinaryArray(spikes) @ matrix

    return prepare


def under_scan(network, steps, neurons, prepare):
    import jax

    prepared = [prepare(*each[:3], each[4]) for each in network.projections]
    matrices, (excite, inhibit) = zip(*prepared, strict=True)
    split = network.projections[0][4][0]

    @jax.jit
    def simulate(state, matrices):
        def step(state, _):
            v, ge, gi, wait, count, spikes = neurons(*state)
            ge, gi = (
                excite(matrices[0], spikes[:split], ge),
                inhibit(matrices[1], spikes[split:], gi),
            )
            return (v, ge, gi, wait, count), None

        return jax.lax.scan(step, state, length=steps)[0][-1]

    arguments = jax.device_put((network.state, matrices))
    return lambda: int(simulate(*arguments))


def simulation(name, network, steps):
    if name == "numpy":
        return from_numpy(network, steps)
    neurons = neurons_in_a_kernel if name == "scan" else neurons_in_jnp
    prepare = with_brainevent("fcn" in name) if "brainevent" in name else with_treadle
    return under_scan(network, steps, neurons, prepare)


def main(name, neurons, last):
    network = coba.make_network(int(neurons))
    if name == "save":
        excitatory, inhibitory = (
            each[1].reshape(-1, spiking.FAN_OUT) for each in network.projections
        )
        np.savez(last, v=network.state[0], excitatory=excitatory, inhibitory=inhibitory)
        return
    steps, times = int(last), []
    simulate = simulation(name, network, steps)
    for _ in range(ROUNDS):  # The first also compiles.
        start = time.perf_counter()
        count = simulate()
        times.append(time.perf_counter() - start)
    print(json.dumps([min(times) / steps, 1000 * count / (network.size * steps * spiking.DT)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
