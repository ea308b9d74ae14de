import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty((1000, 2), np.float32),
    np.empty(1000, np.float32),
]


@ti.kernel
def interleaved(p: Array, out: Array):
    for i in out:
        out[i] = p[i, 0] * p[i, 1]
