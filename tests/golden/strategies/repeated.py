import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty(1000, np.float32),
    np.empty(2000, np.float32),
]


@ti.kernel
def repeated(x: Array, out: Array):
    for i in out:
        out[i] = x[i // 2]
