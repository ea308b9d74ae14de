import treadle as ti

SCALE = float(input())


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    x[0] = SCALE
