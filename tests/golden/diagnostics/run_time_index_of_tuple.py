import treadle as ti

WEIGHTS = (1, 2, 1)


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    for i in x:
        x[i] = WEIGHTS[i]
