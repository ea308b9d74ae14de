import treadle as ti


@ti.func
def down(n):
    return 0 if n == 0 else down(n - 1)


@ti.kernel
def k(n: int) -> int:
    return down(n)
