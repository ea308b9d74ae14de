import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty((100, 100), np.float32),
    np.empty((100, 100), np.float32),
]


@ti.kernel
def stencil_sweep(u: Array, out: Array):
    for i, j in ti.ndrange(u.shape[0], (1, u.shape[1] - 1)):
        out[i, j] = u[i, j - 1] + u[i, j + 1]
