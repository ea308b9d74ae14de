# mypy: ignore-errors
"""CuPy: its own reductions, and fused elementwise kernels."""

import cupy

upload, download = cupy.asarray, cupy.asnumpy

_triad = cupy.ElementwiseKernel("float32 a, T x, T y", "T out", "out = a * x + y", "triad")
_activation = cupy.ElementwiseKernel(
    "T x", "T out", "out = x < 0 ? expf(x) - 1 : x < 1 ? x : 0.5f * x + 0.5f", "activation"
)


def wait(results):
    cupy.cuda.Device().synchronize()


def copy(x, out):
    def call():
        out.data.copy_from_device_async(x.data, x.nbytes)
        return [out]

    return call


def triad(a, x, y, out):
    return lambda: [_triad(a, x, y, out)]


def axpy(a, x, y):
    return triad(a, x, y, y)


def activation(x, out):
    return lambda: [_activation(x, out)]


def sum_3d(x):
    return lambda: [float(x.sum())]


def min_max_dot(x, y, out):
    return lambda: [cupy.stack([x.min(), x.max(), x @ y])]


def column_sums(x, out):
    return lambda: [x.sum(0)]


def row_sums(x, out):
    return lambda: [x.sum(1)]
