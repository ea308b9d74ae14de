import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    x[0] = ti.aot.Module()
