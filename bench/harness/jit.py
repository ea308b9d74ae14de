"""Builds a function with Numba."""

import types

import numba

from bench.harness.variant import Function

THREADS = numba.get_num_threads()


def build(function: Function, parallel: bool, fastmath: bool) -> Function:
    # Numba's disk cache ignores these options, so each build needs a name of its own.
    twin = types.FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{function.__name__}_{parallel}_{fastmath}_{THREADS}"
    # Python's error model tests every divisor, which keeps such loops from being vectorised.
    jit = numba.njit(parallel=parallel, fastmath=fastmath, error_model="numpy", cache=True)
    return jit(twin)


@numba.njit(inline="always")
def share(n: int, thread: int) -> tuple[int, int]:
    return n * thread // THREADS, n * (thread + 1) // THREADS
