import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty(1000, np.float32),
    np.zeros(64, np.int32),
]


@ti.kernel
def buffered_scatter(x: Array, counts: Array):
    for i in x:
        counts[int(64 * x[i])] += 1
