"""What ti.init takes."""

import pytest

import treadle as ti

pytestmark = pytest.mark.cpu_only


def test_options_that_change_no_result_are_accepted():
    ti.init(log_level=ti.ERROR, device_memory_GB=2, default_fp=ti.f64)
    assert ti.field(float, 1).dtype is ti.f64


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="'device_memory_gb'"):
        ti.init(device_memory_gb=2)


def test_the_first_arch_that_works_is_taken(capsys):
    ti.init([ti.metal, ti.cpu], enable_fallback=False)
    assert not capsys.readouterr().err
    with pytest.raises(RuntimeError, match=r"metal.*vulkan"):
        ti.init([ti.metal, ti.vulkan], enable_fallback=False)


@pytest.mark.parametrize("options", [{"arch": []}, {"arch": [ti.cpu, "gpu"]}, {"random_seed": 1.5}])
def test_faulty_options_are_refused(options):
    with pytest.raises(TypeError):
        ti.init(**options)
