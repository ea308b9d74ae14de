import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty((1000, 1000), np.float32),
    np.empty((1000, 1000), np.float32),
]


@ti.kernel
def transposed(x: Array, out: Array):
    for i in range(x.shape[0]):
        t = 0.0
        for j in range(x.shape[1]):
            t = 0.5 * t + x[i, j]
            out[i, j] = t
