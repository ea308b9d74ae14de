"""Imports the libraries named, in that order. After each import, all so far compile and run code.

Most of them bring a copy of LLVM.
"""

import sys

import numpy as np

X = np.linspace(0, 1, 100_001, dtype=np.float32)


def with_kernels(ti):
    ti.init(arch=ti.cpu, offline_cache=False)

    @ti.kernel
    def wave(x: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in x:
            out[i] = ti.sin(x[i]) + ti.atan2(x[i], 2.0)

    out = np.empty_like(X)
    wave(X, out)
    return wave, out


def use_treadle():
    import treadle

    wave, out = with_kernels(treadle)
    assert "vectorised" in wave.explain(X, out) and "ret" in wave.inspect(X, out, stage="asm")
    if torch := sys.modules.get("torch"):
        wave(torch.from_numpy(X), tensor := torch.empty(len(X)))
        assert np.array_equal(tensor, out)
    if "jax" in sys.modules:
        from treadle.jax import XLACustomOp

        assert np.array_equal(XLACustomOp(wave)(X, outs=[X])[0], out)
    return out


def use_taichi():
    import taichi

    return with_kernels(taichi)[1]


def use_numba():
    import numba

    return numba.vectorize(lambda x: np.sin(x) + np.arctan2(x, 2))(X)


def use_jax():
    import jax

    return jax.jit(lambda x: jax.numpy.sin(x) + jax.numpy.arctan2(x, 2))(X)


def use_torch():
    import torch

    x = torch.from_numpy(X)
    return (x.sin() + x.atan2(torch.tensor(2.0))).numpy()


names = sys.argv[1:]
for count in range(1, len(names) + 1):
    for name in reversed(names[:count]):
        result = globals()[f"use_{name}"]()
        np.testing.assert_allclose(result, np.sin(X) + np.arctan2(X, 2), rtol=1e-6, atol=1e-7)
print("right with", ", ".join(names))
