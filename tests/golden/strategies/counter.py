import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.empty(1000, np.float32),
    np.empty(1000, np.float32),
]


@ti.kernel
def counter(x: Array, out: Array):
    count = 0
    ti.loop_config(serialize=True)
    for i in x:
        if x[i] * x[i] > i % 3:
            out[i] = ti.atomic_add(count, 2)
