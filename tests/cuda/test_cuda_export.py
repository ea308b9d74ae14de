"""`treadle build --emit cuda`: built with nvcc, and run on the emulator."""

import ctypes
import os
import re

import emulator
import numpy as np
import pytest
from emulator import client
from exported import EXCEPTIONS, STRICT, Error, run, write_export
from numpy.testing import assert_array_equal
from support import TOOLKIT, needs_toolkit, run_command

KERNELS = """\
import treadle as ti
Floats = ti.types.ndarray(dtype=ti.f32, ndim=1)
Ints = ti.types.ndarray(dtype=ti.i32, ndim=1)

@ti.kernel
def scale(x: Floats, stream: ti.f32):
    for i in x:
        x[i] = x[i] * stream

@ti.kernel
def total(x: Floats) -> ti.f32:
    s = 0.0
    for i in x:
        s += x[i]
    print("total", s)
    return s

@ti.kernel
def count(keys: Ints, bins: Ints):
    for i in keys:
        bins[keys[i]] += 1

@ti.kernel
def nothing():
    pass
"""

MAIN = """
#include "first.h"
#include "second.h"

#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void) {
    float values[] = {1, 2, 3}, sum;
    int64_t shape[] = {3};
    void *x = values;
    cudaStream_t stream = NULL;
    if (!cudaStreamCreate(&stream) && !cudaMalloc(&x, sizeof values))
        cudaMemcpy(x, values, sizeof values, cudaMemcpyHostToDevice);
    tr_error error;
    if (first_scale(x, shape, NULL, 2, stream, &error) ||
        second_total(x, shape, NULL, &sum, stream, &error))
        puts(error.status == TR_DEVICE_ERROR && !stream ? "no GPU" : error.message);
}
"""


@needs_toolkit
def test_nvcc_links_two_exports_with_a_c_program(tmp_path, monkeypatch, capfd, request):
    monkeypatch.chdir(tmp_path)
    for name in ("TREADLE_CUDA_DRIVER", "TREADLE_NVRTC"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "main.c").write_text(MAIN)
    sources = ["main.c"]
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text(KERNELS)
        assert run_command(capfd, "build", f"{name}.py", "-o", ".", "--emit", "cuda") == (0, "", "")
        sources += [f"{name}.c", f"{name}.kernels.cu"]
    run(TOOLKIT / "bin/nvcc", "-arch=sm_90", "-Werror", "all-warnings", *sources, "-o", "main")
    if request.config.getoption("real_gpu"):
        assert run("./main") == "total 12.0\n"
    else:
        assert run("./main", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}) == "no GPU\n"


# Stands in for the host's part of the .cu file, which needs the CUDA runtime.
FINDER = """
int {name}_find(int stage, void **function) {{
    char name[200];
    snprintf(name, sizeof name, "{name}_stage%d", stage);
    return cuModuleGetFunction(function, module, name);
}}
"""
FINDERS = """
#include <stdio.h>
void *module;
int cuModuleGetFunction(void **function, void *module, const char *name);
"""


class Export:
    """KERNELS with its real C file, and the stages of its .cu file compiled for the emulator."""

    def __init__(self, folder):
        folder = write_export(KERNELS, folder, "cuda")
        stages, host = (folder / "m.kernels.cu").read_text().split("/* ---- For the host ---- */")
        finders = [FINDER.format(name=name) for name in re.findall(r"int (\w+)_find", host)]
        (folder / "finders.c").write_text(FINDERS + "".join(finders))
        inputs = [folder / "m.c", folder / "finders.c", emulator.build()]
        run("cc", *STRICT, "-shared", "-fPIC", *inputs, "-o", folder / "m.so", "-lm", "-ldl")
        self.library = ctypes.CDLL(str(folder / "m.so"))
        module = client.get("cuModuleLoadData", client.compile_source(stages))
        ctypes.c_void_p.in_dll(self.library, "module").value = module
        self.stream = client.get("cuStreamCreate", 1)

    def call(self, name, *words):
        error = Error()
        status = self.library[f"m_{name}"](
            *words, ctypes.c_void_p(self.stream), ctypes.byref(error)
        )
        if status:
            raise EXCEPTIONS[status](error.message.decode())

    def read(self, address, count, dtype):
        return client.download(address, count, dtype, self.stream)


@pytest.fixture(scope="module")
def export(emulated, tmp_path_factory):
    if not emulated:
        pytest.skip("this one is for the emulator")
    client.call("cuInit", 0)
    client.call("cuCtxPushCurrent_v2", client.get("cuDevicePrimaryCtxRetain", 0))
    yield Export(tmp_path_factory.mktemp("export"))
    client.get("cuCtxPopCurrent_v2")


def upload(array):
    address = client.upload(array)
    emulator.synchronize()
    return address


def vector(address, count, step=None):
    strides = step and ctypes.byref(ctypes.c_int64(step))
    return ctypes.c_void_p(address), ctypes.byref(ctypes.c_int64(count)), strides


@pytest.mark.parametrize(("skew", "step"), [(0, None), (4, None), (0, 12), (1, 4)])
def test_each_variant_runs(cuda, export, skew, step, rng, capfd):
    memory = np.zeros(12 * 5003 + 4, np.uint8)
    x = np.ndarray(5003, np.float32, memory, skew, step)
    x[:] = rng.integers(0, 9, len(x))
    address, total = upload(memory), ctypes.c_float()
    export.call("scale", *vector(address + skew, len(x), step), ctypes.c_float(3))
    export.call("total", *vector(address + skew, len(x), step), ctypes.byref(total))
    x *= 3
    assert_array_equal(export.read(address, len(memory), np.uint8), memory)
    assert total.value == x.sum()
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == f"total {x.sum()}\n"


def test_a_call_that_cannot_fail_does_not_wait(cuda, export):
    address = upload(np.ones(999, np.float32))
    export.call("nothing")
    export.call("scale", *vector(address, 999), ctypes.c_float(2))
    assert emulator.live().pending and not emulator.statistics().store_bytes
    assert_array_equal(export.read(address, 999, np.float32), 2)


@pytest.mark.parametrize("bins", [2048, 2049])
def test_a_histogram_and_its_range_error(cuda, export, bins, rng):
    keys = rng.integers(0, bins, 9000, np.int32)
    keys[77] = bins - 1
    on_device, counts = vector(upload(keys), len(keys)), upload(np.zeros(bins, np.int32))
    export.call("count", *on_device, *vector(counts, bins))
    assert_array_equal(export.read(counts, bins, np.int32), np.bincount(keys))
    assert (emulator.statistics().shared_atomics > 0) == (bins == 2048)
    with pytest.raises(IndexError, match=rf"(?s)m\.py:21:.*index {bins - 1} is out of range"):
        export.call("count", *on_device, *vector(counts, bins - 1))
    export.call("count", *on_device, *vector(counts, bins))
