# mypy: ignore-errors
"""Triton kernels, with a warp for each sparse row."""

import triton
import triton.language as tl

from .with_torch import download, upload, wait  # noqa: F401

BLOCK = 2048


@triton.jit
def _triad(a, x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, a * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def _activation(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, i < n)
    tl.store(out + i, tl.where(v < 0, tl.exp(v) - 1, tl.where(v < 1, v, 0.5 * v + 0.5)), i < n)


@triton.jit
def _row_product(indptr, indices, weights, x, row):
    end = tl.load(indptr + row + 1)
    total = tl.zeros([128], tl.float32)
    for first in range(tl.load(indptr + row), end, 128):
        j = first + tl.arange(0, 128)
        column = tl.load(indices + j, j < end, 0)
        total += tl.load(weights + j, j < end, 0.0) * tl.load(x + column, j < end, 0.0)
    return tl.sum(total)


@triton.jit
def _csr_product(indptr, indices, weights, x, out):
    row = tl.program_id(0)
    tl.store(out + row, _row_product(indptr, indices, weights, x, row))


@triton.jit
def _lif_layer(indptr, indices, weights, spikes, v, decay, v_next, fired):
    row = tl.program_id(0)
    potential = decay * tl.load(v + row) + _row_product(indptr, indices, weights, spikes, row)
    tl.store(v_next + row, tl.where(potential >= 1, 0.0, potential))
    tl.store(fired + row, tl.where(potential >= 1, 1.0, 0.0))


@triton.jit
def _event_scatter(indptr, indices, weights, events, out, rows, ROWS: tl.constexpr):
    start = tl.program_id(0) * ROWS
    for row in range(start, tl.minimum(start + ROWS, rows)):
        if tl.load(events + row) != 0:
            end = tl.load(indptr + row + 1)
            for first in range(tl.load(indptr + row), end, 128):
                j = first + tl.arange(0, 128)
                column, weight = (
                    tl.load(indices + j, j < end, 0),
                    tl.load(weights + j, j < end, 0.0),
                )
                tl.atomic_add(out + column, weight, j < end, sem="relaxed")


def _launching(kernel, programs, results, *arguments, **options):
    def call():
        kernel[(programs,)](*arguments, **options)
        return results

    return call


def triad(a, x, y, out):
    return _launching(_triad, triton.cdiv(len(x), BLOCK), [out], a, x, y, out, len(x), BLOCK)


def axpy(a, x, y):
    return triad(a, x, y, y)


def activation(x, out):
    return _launching(_activation, triton.cdiv(len(x), BLOCK), [out], x, out, len(x), BLOCK)


def csr_product(indptr, indices, weights, x, out):
    return _launching(_csr_product, len(out), [out], indptr, indices, weights, x, out, num_warps=1)


def lif_layer(indptr, indices, weights, spikes, v, decay, v_next, fired):
    arguments = indptr, indices, weights, spikes, v, decay, v_next, fired
    return _launching(_lif_layer, len(v), [v_next, fired], *arguments, num_warps=1)


def event_scatter(indptr, indices, weights, events, out):
    arguments = indptr, indices, weights, events, out, len(events), 32
    scatter = _launching(
        _event_scatter, triton.cdiv(len(events), 32), [out], *arguments, num_warps=1
    )

    def call():
        out.zero_()
        return scatter()

    return call
