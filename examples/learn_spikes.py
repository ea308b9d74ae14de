"""Trains a layer of spiking neurons to tell patterns of spikes apart, in JAX and in PyTorch.

One kernel runs the neurons through time. The compiler derives its gradient, with a surrogate slope
for the spike. Give a file's name to save the picture, which needs Pillow.
"""

import sys

import numpy as np

import treadle as ti

INPUTS, HIDDEN, CLASSES = 100, 64, 4
STEPS, BATCH, LEARNING_RATE = 50, 32, 0.4
Trains = ti.types.ndarray(ndim=3)  # By time, example and neuron.


@ti.func
def spike(over):
    return 1.0 if over > 0 else 0.0


@ti.ad.jvp_for(spike)
def _(over, d_over):
    """A step has no useful slope, so learning takes that of a sigmoid."""
    return d_over / (1 + 5 * abs(over)) ** 2


@ti.kernel
def neurons(currents: Trains, decay: ti.f32, spikes: Trains):
    for example, neuron in ti.ndrange(currents.shape[1], currents.shape[2]):
        v = 0.0
        for t in range(currents.shape[0]):
            v = decay * v + currents[t, example, neuron]
            fired = spike(v - 1)
            spikes[t, example, neuron] = fired
            v -= fired


def loss_and_spikes(op, library, weights, spikes_in, labels):
    """`library` is `jax.numpy` or `torch`. Each row of `labels` has a 1 at its class."""
    synapses, readout = weights
    currents = spikes_in @ synapses
    (spikes,) = op(currents, 0.85, outs=[currents])
    scores = 10 * spikes.mean(0) @ readout
    return (library.log(library.exp(scores).sum(1)) - (scores * labels).sum(1)).mean(), spikes


def problem(rounds):
    """The first weights, and for each round a new batch. Each class fires at its own times."""
    rng = np.random.default_rng(0)
    peaks = rng.uniform(0, STEPS, (CLASSES, INPUTS))
    rates = rng.random(peaks.shape) * np.exp(
        -(((np.arange(STEPS)[:, None, None] - peaks) / 6) ** 2)
    )
    weights = rng.normal(0, 0.1, (INPUTS, HIDDEN)), rng.normal(0, 0.1, (HIDDEN, CLASSES))
    labels = np.arange(BATCH) % CLASSES
    trains = rng.random((rounds, STEPS, BATCH, INPUTS), np.float32) < 0.3 * rates[:, labels]
    return map(np.float32, weights), np.float32(trains), np.eye(CLASSES, dtype=np.float32)[labels]


def train_in_jax(rounds):
    """Yields the loss and the spikes in each round."""
    import jax

    from treadle.jax import XLACustomOp

    op, (weights, batches, labels) = XLACustomOp(neurons), problem(rounds)

    @jax.jit
    def learn(weights, spikes_in):
        with_slopes = jax.value_and_grad(loss_and_spikes, 2, has_aux=True)
        results, slopes = with_slopes(op, jax.numpy, weights, spikes_in, labels)
        return jax.tree.map(lambda w, slope: w - LEARNING_RATE * slope, weights, slopes), results

    weights = list(weights)
    for spikes_in in batches:
        weights, (loss, spikes) = learn(weights, spikes_in)
        yield float(loss), np.asarray(spikes)


def train_in_torch(rounds):
    import torch

    from treadle.torch import CustomOp

    op, (weights, batches, labels) = CustomOp(neurons), problem(rounds)
    weights = [torch.tensor(each, requires_grad=True) for each in weights]
    optimiser = torch.optim.SGD(weights, LEARNING_RATE)
    for spikes_in in torch.tensor(batches):
        loss, spikes = loss_and_spikes(op, torch, weights, spikes_in, torch.tensor(labels))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        yield loss.item(), spikes.detach().numpy()


def draw(in_jax, in_torch, path):
    """The losses, and then the spikes for one example of each class, before and after."""
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (840, 320), "white")
    pen, highest = ImageDraw.Draw(image), in_jax[0][0] * 1.05
    pen.line([(40, 24), (40, 296), (340, 296)], "black")
    pen.text((40, 6), "Loss in JAX (line) and in PyTorch (dots)", "black")
    pen.text((150, 302), f"{len(in_jax)} batches", "black")
    for level in (0, 0.5, 1):
        pen.text((16, 290 - 272 * level / highest), f"{level:.1f}", "black")
    line, dots = (
        [(40 + 300 * k / len(run), 296 - 272 * loss / highest) for k, (loss, _) in enumerate(run)]
        for run in (in_jax, in_torch)
    )
    pen.line(line, "steelblue", 2)
    for x, y in dots[::3]:
        pen.ellipse((x - 2, y - 2, x + 2, y + 2), "darkorange")
    for top, when, (_, spikes) in ((24, "before", in_jax[0]), (182, "after", in_jax[-1])):
        pen.text((380, top - 18), f"Spikes of {HIDDEN} neurons for each class, {when}", "black")
        for example in range(CLASSES):
            raster = np.where(spikes[:, example].T, 0, 238).astype(np.uint8)
            tile = Image.fromarray(raster.repeat(2, 0).repeat(2, 1))
            image.paste(tile, (380 + 112 * example, top))
    image.save(path)


if __name__ == "__main__":
    runs = list(train_in_jax(100)), list(train_in_torch(100))
    for name, run in zip(("JAX", "PyTorch"), runs, strict=True):
        print(f"{name}: the loss falls from {run[0][0]:.3f} to {run[-1][0]:.3f}")
    if sys.argv[1:]:
        draw(*runs, sys.argv[1])
