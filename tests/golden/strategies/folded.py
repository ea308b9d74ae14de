import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty(2000, np.float32),
    np.empty(1000, np.float32),
]


@ti.kernel
def folded(fine: Array, coarse: Array):
    for i in fine:
        coarse[i // 2] += fine[i]
