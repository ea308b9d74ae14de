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


@pytest.mark.parametrize(
    "options", [{"arch": []}, {"arch": [ti.cpu, "abacus"]}, {"random_seed": 1.5}]
)
def test_faulty_options_are_refused(options):
    with pytest.raises(TypeError):
        ti.init(**options)


def test_cfg_gives_the_options_in_force(capsys):
    ti.init("metal", ti.f64, None, cpu_max_num_threads=3, flatten_if=True)
    assert "kernels run on the CPU" in capsys.readouterr().err
    assert ti.cfg.arch == ti.x64 and ti.cfg.arch not in ti.gpu and ti.cuda in ti.gpu
    assert (ti.cfg.default_fp, ti.cfg.default_ip) == (ti.f64, ti.i32)
    assert (ti.cfg.cpu_max_num_threads, ti.cfg.flatten_if, ti.cfg.debug) == (3, True, False)
    with pytest.raises(AttributeError, match=r"pass it to ti\.init"):
        ti.cfg.default_fp = ti.f32


def test_an_option_that_cannot_be_obeyed_is_not_passed_over_in_silence():
    with pytest.warns(RuntimeWarning, match="always short-circuit"):
        ti.init(short_circuit_operators=False)
