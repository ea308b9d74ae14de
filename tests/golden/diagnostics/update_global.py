import treadle as ti

COUNT = 0


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    for i in x:
        COUNT += 1
