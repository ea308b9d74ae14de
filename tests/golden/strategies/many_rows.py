import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty(1000, np.float32),
    np.empty((6, 1000), np.float32),
]


@ti.kernel
def many_rows(x: Array, out: Array):
    for i in x:
        for k in ti.static(range(6)):
            out[k, i] = k * x[i]
