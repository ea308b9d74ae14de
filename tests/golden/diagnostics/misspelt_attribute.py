import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    for i in range(x.shpae[0]):
        x[i] = 0
