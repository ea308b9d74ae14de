import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.zeros(1001, np.int32),
    np.zeros(1000, np.int32),
    np.empty(20, np.float32),
    np.empty(1000, np.float32),
]


@ti.kernel
def deferred_check(starts: Array, k: Array, x: Array, out: Array):
    for row in out:
        total = 0.0
        for j in range(starts[row], starts[row + 1]):
            total += x[k[j]]
        out[row] = total
