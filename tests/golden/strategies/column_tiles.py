import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty((2000, 1000), np.float32),
    np.empty(1000, np.float32),
]


@ti.kernel
def column_tiles(x: Array, out: Array):
    for j in out:
        t = 0.0
        for i in range(x.shape[0]):
            t += x[i, j]
        out[j] = t
