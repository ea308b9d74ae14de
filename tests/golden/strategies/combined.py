import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty((1000, 1000), np.float32),
    np.zeros(1000, np.int32),
    np.empty(1000, np.float32),
]


@ti.kernel
def combined(x: Array, k: Array, out: Array):
    for i, j in x:
        if x[i, j] > 0:
            out[k[i]] += ti.exp(x[i, j])
        out[k[i] // 2] += x[i, j]
