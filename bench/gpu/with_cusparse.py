# mypy: ignore-errors
"""cuSPARSE's matrix-vector product, through CuPy."""

import cupy
from cupyx import cusparse
from cupyx.scipy import sparse

from .with_cupy import download, upload, wait  # noqa: F401

_fire = cupy.ElementwiseKernel(
    "T current, T v, float32 decay",
    "T v_next, T fired",
    "T u = decay * v + current; fired = u >= 1; v_next = u >= 1 ? 0 : u",
    "fire",
)


def _matrix(indptr, indices, weights):
    rows = len(indptr) - 1
    matrix = sparse.csr_matrix((weights, indices, indptr), shape=(rows, rows), copy=True)
    matrix.sum_duplicates()
    return matrix


def csr_product(indptr, indices, weights, x, out):
    matrix = _matrix(indptr, indices, weights)
    return lambda: [cusparse.spmv(matrix, x, out)]


def event_scatter(indptr, indices, weights, events, out):
    transposed = _matrix(indptr, indices, weights).T.tocsr()
    return lambda: [cusparse.spmv(transposed, events.astype(cupy.float32), out)]


def lif_layer(indptr, indices, weights, spikes, v, decay, v_next, fired):
    matrix, current = _matrix(indptr, indices, weights), cupy.zeros_like(v)
    return lambda: _fire(cusparse.spmv(matrix, spikes, current), v, decay, v_next, fired)
