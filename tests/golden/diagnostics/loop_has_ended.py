import treadle as ti

i = 0


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    for i in x:
        x[i] = 0
    x[i] = 1
