import treadle as ti


@ti.kernel
def launches(x: ti.types.ndarray(ti.f32, 1)):
    x[0] = 1.0
    for i in x:
        x[i] = ti.sin(x[i])
