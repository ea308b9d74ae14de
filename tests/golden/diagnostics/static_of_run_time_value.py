import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    for i in ti.static(range(x.shape[0])):
        x[i] = 0
