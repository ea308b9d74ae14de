# mypy: ignore-errors
"""The kernels whose first call run.py times, under treadle and Taichi.

Each is defined inside a function, so that decorating it is timed too.
"""

import treadle as ti

Floats = ti.types.ndarray(dtype=ti.f32, ndim=1)
Ints = ti.types.ndarray(dtype=ti.i32, ndim=1)


def define_triad():
    @ti.kernel
    def triad(a: ti.f32, x: Floats, y: Floats, out: Floats):
        for i in range(x.shape[0]):
            out[i] = a * x[i] + y[i]

    return triad


def define_neurons():
    @ti.kernel
    def neurons(indptr: Ints, indices: Ints, weights: Floats, spikes: Floats, v: Floats, w: Floats):
        for post in range(v.shape[0]):
            current = 0.0
            for j in range(indptr[post], indptr[post + 1]):
                pre = indices[j]
                if spikes[pre] > 0.5:
                    current += weights[j]
            u = v[post]
            adaptation = w[post]
            upswing = 2.0 * ti.exp((u + 50.0) / 2.0)
            leak = u + 70.0
            u += 0.1 * (upswing - leak - adaptation + current)
            adaptation += 0.01 * (0.5 * leak - adaptation)
            if u > -40.0:
                u = -58.0
                adaptation += 6.0
            elif u < -75.0:
                u = -75.0
            v[post] = u
            w[post] = adaptation

    return neurons
