import treadle as ti

WEIGHTS = (1.0, "two")


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    for i in x:
        x[i] = WEIGHTS[i]
