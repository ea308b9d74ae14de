import treadle as ti


@ti.kernel
def k(n: int):
    n += 1
