"""Having no GPU, and using one through treadle.h."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env, last_line_of, write_script

import treadle as ti

ROOT = Path(__file__).parents[2]


def test_with_no_gpu_there_is_one_notice_or_an_error(tmp_path):
    script = """
        ti.init(arch=ti.gpu)
        x = ti.field(int, 2)
        ti.kernel_from_source("def k(): x[1] = 5", {"x": x})()
        ti.sync()
        try:
            ti.init(arch=ti.cuda, enable_fallback=False)
        except RuntimeError as error:
            print(x[1], error)
    """
    environment = child_env(TREADLE_CUDA_DRIVER=str(tmp_path / "absent.so"))
    command = write_script(tmp_path, script)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    (notice,) = done.stderr.splitlines()
    assert "run on the CPU" in notice and "absent.so" in notice
    assert done.stdout.startswith("5 ") and "absent.so" in done.stdout


@pytest.mark.parametrize("known", ["75 86", "75 86 100"])
def test_gpu_that_nvrtc_does_not_know_gets_ptx(emulated, tmp_path, known):
    if not emulated:
        pytest.skip("needs the emulator")
    script = """
        ti.init(arch=ti.cuda, enable_fallback=False)
        print(ti.kernel_from_source("def k(x: int) -> int: return 2 * x")(21))
    """
    assert last_line_of(write_script(tmp_path, script), TREADLE_EMULATOR_KNOWN_SM=known) == "42"


def test_c_api(emulated, tmp_path):
    library = Path(ti._core.__file__).resolve().with_name("libtreadle_python.so")
    sources = ROOT / "tests" / "c" / "gpu.c", library
    flags = f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}", f"-Wl,-rpath,{library.parent}"
    subprocess.run(["cc", *sources, *flags, "-o", tmp_path / "gpu"], check=True)
    subprocess.run([tmp_path / "gpu"], check=True)


@pytest.mark.cpu_only
def test_benchmark_gives_no_timing_for_the_emulator(emulated):
    if not emulated:
        pytest.skip("needs the emulator")
    command = [sys.executable, "-m", "bench.gpu", "--cases", "events_5", "--contenders", "treadle"]
    done = subprocess.run(
        command, cwd=ROOT, env=child_env(), capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1].split() == ["events_5", "right"]


@pytest.mark.parametrize(
    "variable, value, words",
    [("KNOWN_SM", "100 120", "the GPU, which is sm_90"), ("DRIVER_VERSION", "12080", "CUDA 12")],
)
def test_nvrtc_that_is_too_new_gives_way_to_the_cpu(emulated, tmp_path, variable, value, words):
    if not emulated:
        pytest.skip("needs the emulator")
    script = """
        sys.stderr = sys.stdout
        ti.init(arch=ti.gpu)
        assert ti.kernel_from_source("def k(x: int) -> int: return 2 * x")(21) == 42
    """
    setting = {f"TREADLE_EMULATOR_{variable}": value}
    notice = last_line_of(write_script(tmp_path, script), **setting)
    assert "run on the CPU" in notice and words in notice


def test_gpu_without_memory_pools(emulated, tmp_path):
    if not emulated:
        pytest.skip("needs the emulator")
    script = """
        ti.init(arch=ti.cuda, enable_fallback=False)
        x = np.zeros(2, np.int32)
        ti.kernel_from_source("def k(x: ti.types.ndarray()): x[1] = 7")(x)
        print(x)
    """
    assert last_line_of(write_script(tmp_path, script), TREADLE_EMULATOR_NO_POOLS="1") == "[0 7]"


def test_an_error_that_nothing_waited_for_is_printed_at_exit(emulated, tmp_path):
    script = """
        sys.stderr = sys.stdout
        ti.init(arch=ti.cuda, enable_fallback=False)
        x = ti.ndarray(int, 2)
        k = ti.kernel_from_source("def k(x: ti.types.ndarray()): x[x[0] + 2] = 1")
        k(x)
    """
    command = write_script(tmp_path, script)
    assert "IndexError" in subprocess.check_output(command, env=child_env(), text=True)
