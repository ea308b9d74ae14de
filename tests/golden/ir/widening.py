import treadle as ti


@ti.kernel
def widening(x: ti.types.ndarray(ti.f64, 1), n: ti.i64) -> ti.f64:
    total = 0
    count = 0
    for i in x:
        total += x[i] * 0.1
        count += n
    return total / count
