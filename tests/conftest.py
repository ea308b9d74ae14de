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
