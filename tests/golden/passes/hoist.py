import treadle as ti


@ti.kernel
def hoist(x: ti.types.ndarray(ti.f32, 1), factor: ti.types.ndarray(ti.f32, 1)):
    for i in x:
        x[i] *= factor[0]
