import treadle as ti


@ti.kernel
def outline(x: ti.types.ndarray(ti.i32, 1)) -> ti.i32:
    total = 0
    for i in x:
        total += x[i]
    return total
