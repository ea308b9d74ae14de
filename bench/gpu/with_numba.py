# mypy: ignore-errors
"""numba-cuda kernels, with a warp for each sparse row."""

import math

import numpy as np

np.row_stack = np.vstack  # numba-cuda still looks for this, which NumPy 2.5 has dropped.

from numba import config, cuda, float32  # noqa: E402

config.CUDA_LOW_OCCUPANCY_WARNINGS = False
cuda.synchronize()

BLOCK, WARP, ALL_LANES = 256, 32, 0xFFFFFFFF
upload = cuda.to_device


def download(array):
    return array.copy_to_host()


def wait(results):
    cuda.synchronize()


@cuda.jit
def _triad(a, x, y, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = a * x[i] + y[i]


@cuda.jit
def _activation(x, out):
    i = cuda.grid(1)
    if i < x.size:
        v, one, half = x[i], float32(1), float32(0.5)
        out[i] = math.exp(v) - one if v < 0 else v if v < one else half * v + half


@cuda.jit(device=True)
def _row_product(indptr, indices, weights, x, row):
    total = float32(0)
    for j in range(indptr[row] + cuda.laneid, indptr[row + 1], WARP):
        total += weights[j] * x[indices[j]]
    for step in range(5):
        total += cuda.shfl_xor_sync(ALL_LANES, total, 1 << step)
    return total


@cuda.jit
def _csr_product(indptr, indices, weights, x, out):
    row = cuda.grid(1) // WARP
    if row < out.size:
        total = _row_product(indptr, indices, weights, x, row)
        if cuda.laneid == 0:
            out[row] = total


@cuda.jit
def _lif_layer(indptr, indices, weights, spikes, v, decay, v_next, fired):
    row = cuda.grid(1) // WARP
    if row < v.size:
        potential = decay * v[row] + _row_product(indptr, indices, weights, spikes, row)
        if cuda.laneid == 0:
            v_next[row] = float32(0) if potential >= 1 else potential
            fired[row] = float32(1) if potential >= 1 else float32(0)


@cuda.jit
def _clear(out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = 0


@cuda.jit
def _event_scatter(indptr, indices, weights, events, out):
    row = cuda.grid(1) // WARP
    if row < events.size and events[row]:
        for j in range(indptr[row] + cuda.laneid, indptr[row + 1], WARP):
            cuda.atomic.add(out, indices[j], weights[j])


def _launching(kernel, threads, results, *arguments):
    configured = kernel[-(-threads // BLOCK), BLOCK]

    def call():
        configured(*arguments)
        return results

    return call


def triad(a, x, y, out):
    return _launching(_triad, x.size, [out], np.float32(a), x, y, out)


def axpy(a, x, y):
    return triad(a, x, y, y)


def activation(x, out):
    return _launching(_activation, x.size, [out], x, out)


def csr_product(indptr, indices, weights, x, out):
    return _launching(_csr_product, out.size * WARP, [out], indptr, indices, weights, x, out)


def lif_layer(indptr, indices, weights, spikes, v, decay, v_next, fired):
    arguments = indptr, indices, weights, spikes, v, np.float32(decay), v_next, fired
    return _launching(_lif_layer, v.size * WARP, [v_next, fired], *arguments)


def event_scatter(indptr, indices, weights, events, out):
    clear = _launching(_clear, out.size, [out], out)
    arguments = indptr, indices, weights, events, out
    scatter = _launching(_event_scatter, events.size * WARP, [out], *arguments)

    def call():
        clear()
        return scatter()

    return call
