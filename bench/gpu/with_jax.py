# mypy: ignore-errors
"""JAX under jit."""

import os

# Left to itself, JAX would fall back to the CPU and be timed there.
os.environ.setdefault("JAX_PLATFORMS", "cuda")

import jax
import jax.numpy as jnp
import numpy as np

jax.devices()
upload, download, wait = jnp.asarray, np.asarray, jax.block_until_ready

_triad = jax.jit(lambda a, x, y: a * x + y)
_activation = jax.jit(
    lambda x: jnp.where(x < 0, jnp.exp(x) - 1, jnp.where(x < 1, x, 0.5 * x + 0.5))
)
_sum = jax.jit(jnp.sum, static_argnums=1)
_min_max_dot = jax.jit(lambda x, y: jnp.stack([x.min(), x.max(), (x * y).sum()]))


@jax.jit
def _rows_of(indptr, indices):
    return jnp.searchsorted(indptr, jnp.arange(len(indices)), side="right") - 1


@jax.jit
def _product(rows, indices, weights, x):
    return jax.ops.segment_sum(weights * x[indices], rows, len(x), indices_are_sorted=True)


@jax.jit
def _scatter(rows, indices, weights, events):
    # An index that is out of range is dropped, which spares silent rows their atomics.
    columns = jnp.where(events[rows], indices, len(events))
    return jnp.zeros(len(events), weights.dtype).at[columns].add(weights, mode="drop")


@jax.jit
def _lif_layer(rows, indices, weights, spikes, v, decay):
    potential = decay * v + _product(rows, indices, weights, spikes)
    return jnp.where(potential >= 1, 0, potential), (potential >= 1).astype(v.dtype)


def triad(a, x, y, out):
    a = jnp.float32(a)
    return lambda: [_triad(a, x, y)]


def axpy(a, x, y):
    return triad(a, x, y, None)


def activation(x, out):
    return lambda: [_activation(x)]


def sum_3d(x):
    return lambda: [float(_sum(x, None))]


def min_max_dot(x, y, out):
    return lambda: [_min_max_dot(x, y)]


def column_sums(x, out):
    return lambda: [_sum(x, 0)]


def row_sums(x, out):
    return lambda: [_sum(x, 1)]


def csr_product(indptr, indices, weights, x, out):
    rows = _rows_of(indptr, indices)
    return lambda: [_product(rows, indices, weights, x)]


def event_scatter(indptr, indices, weights, events, out):
    rows = _rows_of(indptr, indices)
    return lambda: [_scatter(rows, indices, weights, events)]


def lif_layer(indptr, indices, weights, spikes, v, decay, v_next, fired):
    rows, decay = _rows_of(indptr, indices), jnp.float32(decay)
    return lambda: _lif_layer(rows, indices, weights, spikes, v, decay)
