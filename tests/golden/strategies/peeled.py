import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty(1000, np.float32),
    np.empty(1000, np.float32),
]


@ti.kernel
def peeled(x: Array, out: Array):
    for i in x:
        out[i] = x[i] * x[i]
