import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.zeros(1000, np.int32),
    np.empty(1000, np.float32),
    np.empty(1000, np.float32),
]


@ti.kernel
def gather(k: Array, x: Array, out: Array):
    for i in k:
        out[i] = ti.exp(x[k[i]])
