import numpy as np

import treadle as ti

Array = ti.types.ndarray()
ARGUMENTS = [np.zeros(128, np.float32), np.zeros(1000, np.float32), np.empty(1000, np.int32)]


@ti.kernel
def packets(low: Array, x: Array, out: Array):
    for i in x:
        stack, top, found = ti.Vector.zero(ti.i32, 32), 1, 0
        stack[0] = 1
        while top > 0:
            top -= 1
            node = stack[top]
            if low[node] <= x[i]:
                found += 1
                if node < 64:
                    stack[top], stack[top + 1] = 2 * node + 1, 2 * node
                    top += 2
        out[i] = found
