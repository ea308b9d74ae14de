import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    for i in x:
        if x[i] < 0:
            break
