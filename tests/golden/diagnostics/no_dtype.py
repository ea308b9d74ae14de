import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ndim=1)):
    pass
