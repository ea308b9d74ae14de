"""Real CuPy, PyTorch and JAX arrays on a real GPU. test_dlpack.py does the same with stand-ins."""

import numpy as np
import pytest
from support import Arr1

import treadle as ti

pytestmark = pytest.mark.filterwarnings("ignore")

# Long enough that work on it is still running when the next call is made.
N, TURNS = 1 << 24, 20


@ti.kernel
def add(x: Arr1, y: Arr1):
    for i in x:
        y[i] += x[i]


@pytest.fixture
def library(request, monkeypatch):
    if not request.config.getoption("real_gpu"):
        pytest.skip("needs a real GPU, and --real-gpu")
    request.getfixturevalue("cuda")
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip


def test_cupy_on_a_stream_of_its_own(library):
    cupy = library("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        total = cupy.zeros(2 * N, cupy.int32)
        for turn in range(TURNS):
            add(cupy.full(N, turn, cupy.int32), total[::2])
            total += 1
        assert total[-2:].tolist() == [sum(range(TURNS)) + TURNS, TURNS]


def test_torch_on_a_stream_of_its_own(library):
    torch = library("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        total = torch.zeros(N, device="cuda")
        for turn in range(TURNS):
            add(torch.full_like(total, turn), total)
            total += 1
        assert total.unique().tolist() == [sum(range(TURNS)) + TURNS]


def test_torch_and_cupy_on_different_streams(library):
    torch, cupy = library("torch"), library("cupy")
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        x, total = torch.zeros(N, device="cuda"), cupy.zeros(N, cupy.float32)
        for _ in range(TURNS):
            x += 1
            add(x, total)
            total += 1
        assert float(total.min()) == float(total.max()) == sum(range(TURNS + 1)) + TURNS


@pytest.mark.parametrize("pinned", [False, True])
def test_torch_on_the_host(library, pinned):
    x = library("torch").ones(5, pin_memory=pinned)
    add(x, x)
    assert x.tolist() == [2] * 5


def test_jax_arrays_are_read_only(library):
    jnp = library("jax.numpy")
    x, total = jnp.ones(N) * 3, ti.ndarray(ti.f32, N)
    assert x.device.platform == "gpu"
    add(x, total)
    assert total[N - 1] == 3
    with pytest.raises(ValueError, match="read-only"):
        add(total, x)


@pytest.mark.parametrize("name", ["cupy", "torch", "jax.numpy"])
def test_our_arrays_in_other_libraries(library, name):
    module = library(name)
    x = ti.ndarray(ti.i32, N)
    x.from_numpy(np.ones(N))
    for _ in range(TURNS):
        add(x, x)
    shared = module.from_dlpack(x)
    del x
    assert int(shared.min()) == int(shared.max()) == 2**TURNS
