"""Numba, BLAS and LAPACK versions of algebra.py. BLAS gets transposes, which are in its order."""

import numpy as np
from numba import prange
from scipy.linalg import blas, lapack

from bench.harness.jit import THREADS, share
from bench.harness.problem import Array
from bench.whole.peers import inline, solves, with_numpy


@inline
def dot(x: Array, y: Array, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += x[k] * y[k]
    return total


@inline
def add_scaled(out: Array, factor: float, x: Array) -> None:
    for k in range(len(out)):
        out[k] += factor * x[k]


@solves("atax")
def atax(a: Array, x: Array, y: Array) -> None:
    copies = np.zeros((THREADS, len(y)))
    for thread in prange(THREADS):
        first, end = share(len(a), thread)
        for i in range(first, end):
            add_scaled(copies[thread], dot(a[i], x, len(x)), a[i])
    y[:] = copies.sum(axis=0)


@with_numpy("atax")
def atax_with_blas(a: Array, x: Array, y: Array) -> None:
    y[:] = (a @ x) @ a


@solves("gemver")
def gemver(a: Array, u: Array, v: Array) -> None:
    n = len(a)
    copies = np.zeros((THREADS, n))
    for thread in prange(THREADS):
        first, end = share(n, thread)
        for i in range(first, end):
            row, own, p, q, weight = a[i], copies[thread], u[0, i], u[1, i], 1.2 * v[2, i]
            for j in range(n):
                row[j] += p * v[0, j] + q * v[1, j]
                own[j] += weight * row[j]
    u[2] += copies.sum(axis=0) + v[3]
    for i in prange(n):
        u[3, i] += 1.5 * dot(a[i], u[2], n)


@with_numpy("gemver")
def gemver_with_blas(a: Array, u: Array, v: Array) -> None:
    blas.dgemm(1, v[:2].T, u[:2], 1, a.T, overwrite_c=True)
    u[2] += 1.2 * (v[2] @ a) + v[3]
    u[3] += 1.5 * (a @ u[2])


@solves("two_products", "serial")
@with_numpy("two_products")
def two_products(a: Array, b: Array, c: Array, d: Array) -> None:
    d *= 1.2
    d += (1.5 * a @ b) @ c


@solves("syrk")
def syrk(a: Array, c: Array) -> None:
    for i in prange(len(c)):
        for j in range(i + 1):
            c[i, j] = 1.2 * c[i, j] + 1.5 * dot(a[i], a[j], a.shape[1])


@with_numpy("syrk")
def syrk_with_blas(a: Array, c: Array) -> None:
    blas.dsyrk(1.5, a.T, 1.2, c.T, trans=1, overwrite_c=True)


@solves("covariance", "serial")
@with_numpy("covariance")
def covariance(data: Array, out: Array) -> None:
    data -= data.sum(axis=0) / len(data)
    np.dot(data.T, data, out)
    out /= len(data) - 1


@solves("trmm")
def trmm(a: Array, b: Array) -> None:
    for thread in prange(THREADS):
        first, end = share(b.shape[1], thread)
        for i in range(len(b)):
            row = b[i, first:end]
            for k in range(i + 1, len(b)):
                add_scaled(row, a[k, i], b[k, first:end])
            for j in range(len(row)):
                row[j] *= 1.5


@with_numpy("trmm")
def trmm_with_blas(a: Array, b: Array) -> None:
    blas.dtrmm(1.5, a.T, b.T, side=1, trans_a=1, diag=1, overwrite_b=True)


@solves("cholesky", "serial")
def cholesky(a: Array) -> None:
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - dot(a[i], a[j], j)) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - dot(a[i], a[i], i))


@with_numpy("cholesky")
def cholesky_with_lapack(a: Array) -> None:
    lapack.dpotrf(a.T, clean=False, overwrite_a=True)
