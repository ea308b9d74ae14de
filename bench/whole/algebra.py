"""The linear algebra of NPBench and PolyBench, as plain loops on f64 arrays."""

# mypy: allow-untyped-defs, allow-incomplete-defs
# Taichi refuses `-> None` on a kernel.

import numpy as np

import treadle as ti
from bench.harness.inputs import Random
from bench.harness.problem import Arguments, Array
from bench.whole.programs import program
from bench.whole.stencils import Nd, Run


@program(lambda r: {"a": r.random((4000, 5000)), "x": r.random(5000), "y": np.zeros(5000)}, "y")
def atax(a: Array, x: Array, y: Array) -> Run:
    inner = np.zeros(len(a))

    @ti.kernel
    def multiply(a: Nd, x: Nd, inner: Nd, y: Nd):
        for i in inner:
            total = 0.0
            for j in range(a.shape[1]):
                total += a[i, j] * x[j]
            inner[i] = total
        for j in y:
            y[j] = 0.0
        for i, j in a:
            y[j] += a[i, j] * inner[i]

    return lambda: multiply(a, x, inner, y)


@program(
    lambda r: {"a": r.random((3000, 3000)), "u": r.random((4, 3000)), "v": r.random((4, 3000))}, "u"
)
def gemver(a: Array, u: Array, v: Array) -> Run:
    """Rows 0 and 1 of `u` and `v` update the matrix; then u[2] and u[3] take its products."""

    @ti.kernel
    def update(a: Nd, u: Nd, v: Nd):
        n = a.shape[0]
        for i, j in a:
            a[i, j] += u[0, i] * v[0, j] + u[1, i] * v[1, j]
        for i in range(n):
            for j in range(n):
                u[2, i] += 1.2 * a[j, i] * v[2, j]
            u[2, i] += v[3, i]
        for i in range(n):
            for j in range(n):
                u[3, i] += 1.5 * a[i, j] * u[2, j]

    return lambda: update(a, u, v)


@program(lambda r: {k: r.random((420, 420)) for k in "abcd"}, "d")
def two_products(a: Array, b: Array, c: Array, d: Array) -> Run:
    inner = np.zeros_like(a)

    @ti.kernel
    def multiply(a: Nd, b: Nd, c: Nd, inner: Nd, d: Nd):
        for i, j in inner:
            inner[i, j] = 0.0
            for k in range(a.shape[1]):
                inner[i, j] += 1.5 * a[i, k] * b[k, j]
        for i, j in d:
            d[i, j] *= 1.2
            for k in range(c.shape[0]):
                d[i, j] += inner[i, k] * c[k, j]

    return lambda: multiply(a, b, c, inner, d)


@program(lambda r: {"a": r.random((500, 400)), "c": r.random((500, 500))}, "c")
def syrk(a: Array, c: Array) -> Run:
    @ti.kernel
    def update(a: Nd, c: Nd):
        for i, j in c:
            if j <= i:
                total = 0.0
                for k in range(a.shape[1]):
                    total += a[i, k] * a[j, k]
                c[i, j] = 1.2 * c[i, j] + 1.5 * total

    return lambda: update(a, c)


@program(lambda r: {"data": r.random((700, 500)), "out": np.zeros((500, 500))}, "out")
def covariance(data: Array, out: Array) -> Run:
    mean = np.zeros(data.shape[1])

    @ti.kernel
    def estimate(data: Nd, mean: Nd, out: Nd):
        n, m = data.shape[0], data.shape[1]
        for j in mean:
            total = 0.0
            for i in range(n):
                total += data[i, j]
            mean[j] = total / n
        for i, j in data:
            data[i, j] -= mean[j]
        for i in range(m):
            for j in range(i, m):
                total = 0.0
                for k in range(n):
                    total += data[k, i] * data[k, j]
                out[i, j] = total / (n - 1)
                out[j, i] = out[i, j]

    return lambda: estimate(data, mean, out)


@program(lambda r: {"a": r.random((400, 400)), "b": r.random((400, 500))}, "b")
def trmm(a: Array, b: Array) -> Run:
    @ti.kernel
    def multiply(a: Nd, b: Nd):
        for j in range(b.shape[1]):
            for i in range(b.shape[0]):
                total = b[i, j]
                for k in range(i + 1, b.shape[0]):
                    total += a[k, i] * b[k, j]
                b[i, j] = 1.5 * total

    return lambda: multiply(a, b)


def positive_definite(random: Random) -> Arguments:
    half = random.random((500, 500))
    return {"a": np.tril(half + half.T + 500 * np.eye(500))}


@program(positive_definite, "a")
def cholesky(a: Array) -> Run:
    @ti.kernel
    def finish_column(a: Nd, j: int):
        pivot = a[j, j]
        for k in range(j):
            pivot -= a[j, k] * a[j, k]
        a[j, j] = ti.sqrt(pivot)
        for i in range(j + 1, a.shape[0]):
            total = a[i, j]
            for k in range(j):
                total -= a[i, k] * a[j, k]
            a[i, j] = total / a[j, j]

    def run() -> None:
        for j in range(len(a)):
            finish_column(a, j)

    return run
