"""The fixtures that all tests share.

With --arch=cuda every kernel runs on CUDA, except in the tests marked `cpu_only`, which are left
out. CUDA means the emulator, unless --real-gpu is given too. --arch=webgpu does the same with
whatever adapter there is, and also leaves out the tests marked `not_on_webgpu`.
"""

import os

import emulator
import numpy as np
import pytest

import treadle as ti

QUICK_SEEDS = 12


def pytest_addoption(parser):
    parser.addoption("--arch", choices=["cpu", "cuda", "webgpu"], default="cpu")
    parser.addoption(
        "--real-gpu", action="store_true", help="use the CUDA driver, not the emulator"
    )


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "cpu_only: is about the CPU back end, or too long to emulate"
    )
    config.addinivalue_line("markers", "through_xla: JAX runs it, so the emulator cannot")
    config.addinivalue_line(
        "markers", "not_on_webgpu: is past its limits, or too long for lavapipe"
    )
    config.addinivalue_line("markers", "slow: takes long or needs a large download")
    os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")  # For shard_map.


def pytest_itemcollected(item):
    """`make test` runs the first few seeds of each random test, and `make test-all` the rest."""
    seed = item.callspec.params.get("seed") if hasattr(item, "callspec") else None
    if isinstance(seed, int) and seed >= QUICK_SEEDS:
        item.add_marker("slow")


def pytest_collection_modifyitems(config, items):
    unfit = {
        "cpu": [],
        "cuda": ["cpu_only"] if config.getoption("real_gpu") else ["cpu_only", "through_xla"],
        "webgpu": ["cpu_only", "through_xla", "not_on_webgpu"],
    }[config.getoption("arch")]
    items[:] = [item for item in items if not any(map(item.get_closest_marker, unfit))]
    if config.getoption("arch") == "webgpu":
        items[:] = [item for item in items if "cuda" not in item.fixturenames]


def force_arch(monkeypatch, forced):
    init = ti.init

    def init_on_gpu(arch=None, *args, **options):
        arch = ti.cpu if options.get("interpret") else forced
        init(arch, *args, **options | {"enable_fallback": False})

    monkeypatch.setattr(ti, "init", init_on_gpu)
    ti.init()


@pytest.fixture(scope="session")
def emulated(request):
    """Whether CUDA means the emulator, which this points treadle at."""
    if request.config.getoption("real_gpu"):
        return False
    os.environ.update(emulator.environment())
    emulator.configure(sm_count=2)  # Then a loop of 512 iterations is no longer a small one.
    return True


@pytest.fixture
def cuda(emulated, monkeypatch):
    """Makes every call of ti.init choose CUDA, and fails the test on any fault or spill.

    Only the real NVRTC knows of spills; test_cuda_toolkit.py skips a test to show if it is missing.
    """
    force_arch(monkeypatch, ti.cuda)
    if emulated:
        emulator.reset_statistics()
    yield
    if emulated:
        emulator.synchronize()
        fault = emulator.fault()
        emulator.clear_fault()
        assert not fault
        assert emulator.statistics().spill_bytes == 0
    ti.sync()


@pytest.fixture
def webgpu(monkeypatch):
    """Makes every call of ti.init choose WebGPU."""
    pytest.importorskip("wgpu")
    force_arch(monkeypatch, ti.webgpu)
    yield
    ti.sync()


@pytest.fixture(autouse=True)
def fresh_runtime(request, tmp_path, monkeypatch):
    monkeypatch.setenv("TREADLE_CACHE_DIR", str(tmp_path / "cache"))
    ti.init(arch=ti.cpu, cpu_max_num_threads=4)
    if request.config.getoption("arch") != "cpu":
        request.getfixturevalue(request.config.getoption("arch"))


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.fixture
def says(request):
    """Checks that a report of `explain` has some words, or on a GPU those of `on_gpu`."""

    def check(report, words, expected=True, on_gpu="parallel on the GPU"):
        if request.config.getoption("arch") != "cpu":
            words, expected = on_gpu, True
        assert (words in report) == expected, report

    return check


def pytest_generate_tests(metafunc):
    if "isa" in metafunc.fixturenames:
        on_cpu = metafunc.config.getoption("arch") == "cpu"
        names = ["sse3", "avx", "avx2", "avx512", "neon"] if on_cpu else [""]
        metafunc.parametrize("isa", names, indirect=True)


@ti.kernel
def _probe():
    pass


@pytest.fixture
def isa(request, monkeypatch):
    """Each instruction set that this processor runs."""
    monkeypatch.setenv("TREADLE_ISA", request.param)
    ti.init(arch=ti.cpu, cpu_max_num_threads=4)
    try:
        _probe()
    except ValueError as error:
        pytest.skip(str(error))
    return request.param
