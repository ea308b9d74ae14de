import numpy as np
import pytest

import treadle as ti


@pytest.fixture(autouse=True)
def fresh_runtime(tmp_path, monkeypatch):
    monkeypatch.setenv("TREADLE_CACHE_DIR", str(tmp_path / "cache"))
    ti.init(arch=ti.cpu, cpu_max_num_threads=4)


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@ti.kernel
def _probe():
    pass


@pytest.fixture(params=["sse3", "avx", "avx2", "avx512", "neon"])
def isa(request, monkeypatch):
    """Each instruction set that this processor runs."""
    monkeypatch.setenv("TREADLE_ISA", request.param)
    ti.init(arch=ti.cpu, cpu_max_num_threads=4)
    try:
        _probe()
    except ValueError as error:
        pytest.skip(str(error))
    return request.param
