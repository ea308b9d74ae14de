import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)) -> float:
    s = 1.0
    for i in x:
        s = s * 0.5 + x[i]
    return s
