import treadle as ti


@ti.func
def rectified(v):
    if v < 0:
        return 0
    return v


@ti.kernel
def inlining(x: ti.types.ndarray(ti.f32, 1)):
    for i in x:
        for weight in ti.static((2, 3)):
            x[i] = rectified(x[i] * weight)
