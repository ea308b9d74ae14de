"""What the peers' files share.

A Numba version has its time loop inside, fuses passes, keeps inner loops adjacent, and has private
copies where threads would meet. It uses no intrinsics and does not sort its particles. Scalars are
cast to f32 where the arrays are, and loaded indices to unsigned. NumPy versions call BLAS.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from bench.harness.jit import build
from bench.harness.variant import Function

f32: Any = np.float32
u32: Any = np.uint32
NUMBA: dict[str, dict[str, Function]] = {}
NUMPY: dict[str, dict[str, Function]] = {}

inline: Any = numba.njit(inline="always", fastmath=True, error_model="numpy")
# Left for LLVM to inline, since Numba's analysis of parallel loops fails on nested tuples.
inline_late: Any = numba.njit(forceinline=True, fastmath=True, error_model="numpy")


def solves(name: str, modes: str = "serial parallel") -> Callable[[Function], Function]:
    """The first that a program gets also gives the results that all are checked against."""

    def add(function: Function) -> Function:
        for mode in modes.split():
            jitted = build(function, mode == "parallel", fastmath=True)
            NUMBA.setdefault(name, {})[f"{function.__name__} {mode}"] = jitted
        return function

    return add


def with_numpy(name: str) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        NUMPY.setdefault(name, {})[function.__name__] = function
        return function

    return add
