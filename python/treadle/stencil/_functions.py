"""The functions that SymPy has and the kernel language lacks."""

from typing import Any

import treadle as ti


@ti.func
def cosh(x: Any) -> Any:
    root = ti.exp(0.5 * abs(x))  # exp(x) itself would overflow a little before cosh(x) does.
    return 0.5 * root * root + 0.5 / (root * root)


@ti.func
def sinh(x: Any) -> Any:
    return ti.tanh(x) * cosh(x)  # A difference of exponentials would cancel near zero.
