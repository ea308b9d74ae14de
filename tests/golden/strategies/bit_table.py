import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.zeros(1000, np.int32),
    np.empty(1000, np.float32),
    np.empty(1000, np.float32),
]


@ti.kernel
def bit_table(k: Array, spikes: Array, out: Array):
    for i in k:
        out[i] = 1 if spikes[k[i]] > 0.5 else 0
