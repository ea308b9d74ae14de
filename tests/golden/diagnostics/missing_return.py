import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)) -> int:
    if x[0] > 0:
        return 1
