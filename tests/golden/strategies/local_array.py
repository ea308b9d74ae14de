import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [
    np.zeros(1000, np.int32),
    np.empty(1000, np.float32),
    np.empty(1000, np.float32),
]


@ti.kernel
def local_array(k: Array, x: Array, out: Array):
    for i in x:
        v = ti.Vector.zero(ti.f32, 20)
        for j in range(20):
            v[j] = ti.exp(j * x[i])
        out[i] = v[k[i]]
