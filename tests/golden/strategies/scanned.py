import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty(1000, np.float32),
    np.empty((1000, 1000), np.float32),
    np.empty(1000, np.float32),
]


@ti.kernel
def scanned(spikes: Array, w: Array, out: Array):
    for i in spikes:
        if spikes[i] > 0:
            for j in range(out.shape[0]):
                out[j] += w[i, j]
