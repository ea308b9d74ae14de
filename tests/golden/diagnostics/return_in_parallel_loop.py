import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)) -> int:
    for i in x:
        return i
    return -1
