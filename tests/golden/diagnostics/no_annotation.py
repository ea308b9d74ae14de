import treadle as ti


@ti.kernel
def k(x):
    pass
