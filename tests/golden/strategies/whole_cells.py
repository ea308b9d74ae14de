import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.zeros(1000, np.int32),
    np.zeros(1000, np.float32),
    np.zeros(10, np.float32),
    np.zeros(10, np.float32),
]


@ti.kernel
def whole_cells(k: Array, x: Array, sums: Array, squares: Array):
    for i in k:
        sums[k[i]] += x[i]
        squares[k[i]] += x[i] * x[i]
