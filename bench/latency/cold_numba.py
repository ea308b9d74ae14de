"""cold_kernels.py in serial Numba, which compiles faster than parallel Numba does."""

import math
from typing import Any

import numba


def define_triad() -> Any:
    @numba.njit
    def triad(a: float, x: Any, y: Any, out: Any) -> None:
        for i in range(x.shape[0]):
            out[i] = a * x[i] + y[i]

    return triad


def define_neurons() -> Any:
    @numba.njit
    def neurons(indptr: Any, indices: Any, weights: Any, spikes: Any, v: Any, w: Any) -> None:
        for post in range(v.shape[0]):
            current = 0.0
            for j in range(indptr[post], indptr[post + 1]):
                pre = indices[j]
                if spikes[pre] > 0.5:
                    current += weights[j]
            u = v[post]
            adaptation = w[post]
            upswing = 2.0 * math.exp((u + 50.0) / 2.0)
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
