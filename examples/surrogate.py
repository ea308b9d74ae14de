"""Trains a spiking network to tell patterns of spikes apart, with surrogate gradients. Needs JAX.

The input reaches the hidden neurons through sparse synapses, and they reach the readout through
dense ones.
"""

import jax
import jax.numpy as jnp
import numpy as np

import treadle.brain as bti

INPUTS, HIDDEN, CLASSES, FAN_OUT = 100, 64, 4, 12
STEPS, BATCH, DECAY, LEARNING_RATE = 25, 32, 0.85, 0.5


@jax.custom_jvp
def fire(excess):
    return (excess > 0).astype(excess.dtype)


@fire.defjvp
def _fire_smoothly(primals, tangents):
    """A step has no useful slope, so learning takes that of a sigmoid."""
    (excess,), (change,) = primals, tangents
    return fire(excess), change / (1 + 4 * abs(excess)) ** 2


def scores(weights, targets, spikes_in):
    """For one example, whose spikes are (STEPS, INPUTS)."""
    synapses, readout = weights

    def step(v, events):
        v = bti.event_fcnmv(
            synapses, targets, events, shape=(INPUTS, HIDDEN), transpose=True, add_to=DECAY * v
        )
        spikes = fire(v - 1)
        return v * (1 - spikes), bti.event_densemv(readout, spikes, transpose=True)

    return jax.lax.scan(step, jnp.zeros(HIDDEN), spikes_in)[1].mean(axis=0)


def loss_and_accuracy(weights, targets, spikes_in, labels):
    logits = 4 * jax.vmap(scores, (None, None, 0))(weights, targets, spikes_in)
    loss = -jax.nn.log_softmax(logits)[jnp.arange(BATCH), labels].mean()
    return loss, (logits.argmax(axis=1) == labels).mean()


@jax.jit
def learn(weights, *problem):
    results, slopes = jax.value_and_grad(loss_and_accuracy, has_aux=True)(weights, *problem)
    return jax.tree.map(lambda w, slope: w - LEARNING_RATE * slope, weights, slopes), results


def train(rounds):
    """Yields the loss and the accuracy on each batch. Every batch is new."""
    rng = np.random.default_rng(0)
    rates = 0.2 * rng.random((CLASSES, 1, INPUTS))
    targets = rng.integers(0, HIDDEN, (INPUTS, FAN_OUT), np.int32)
    weights = rng.normal(0.05, 0.2, targets.shape), rng.normal(0, 0.1, (HIDDEN, CLASSES))
    for _ in range(rounds):
        labels = rng.integers(0, CLASSES, BATCH)
        spikes_in = rng.random((BATCH, STEPS, INPUTS)) < rates[labels]
        weights, (loss, accuracy) = learn(weights, targets, spikes_in, labels)
        yield float(loss), float(accuracy)


if __name__ == "__main__":
    for number, (loss, accuracy) in enumerate(train(101)):
        if number % 10 == 0:
            print(f"batch {number:3}: loss {loss:.3f}, accuracy {accuracy:.0%}")
