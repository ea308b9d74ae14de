import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    x[0] = (1 + 2
    x[1] = 3
