"""cuFFT's callbacks: linked by the real toolkit, and run by the emulator's mock of cuFFT."""

import ctypes
import gc
import pickle
import sys
from ctypes import byref, c_char_p, c_size_t, c_void_p

import emulator
import numpy as np
import producers
import pytest
from emulator.client import call, get
from exported import run
from support import TOOLKIT, last_line_of, needs_toolkit, write_script
from test_fft import assert_close, noise, own, plain, power, windowed

import treadle as ti
from treadle import fft

CALLBACKS = """
import pickle
from treadle import fft

@ti.func
def looked_up(x, row, i, table, index):
    return x * ti.cos(table[index[i]])

args, made = (np.ones(8, "f"), np.zeros(8, "i")), []
for transform, dtype in (fft.rfft, "f"), (fft.irfft, "F"), (fft.rfft, "d"), (fft.irfft, "D"):
    made.append(transform.inspect(np.ones((4, 8), dtype), load=looked_up, load_args=args,
                                  store=looked_up, store_args=args, stage="lto"))
print(pickle.dumps(made).hex())
"""

# It declares the two functions with the header's own types, and calls them as cuFFT would.
STAND_IN = """
#include <cufftXt.h>
#include <type_traits>
#define CALLER(name, in, out)                                                           \\
    __device__ std::remove_pointer_t<cufftJITCallbackLoad##in> treadle_load;            \\
    __device__ std::remove_pointer_t<cufftJITCallbackStore##out> treadle_store;         \\
    extern "C" __global__ void name(void *data, void *first, void *second) {            \\
        auto element = treadle_load(data, threadIdx.x, first, nullptr);                 \\
        treadle_store(data, threadIdx.x, converted(element), second, nullptr);          \\
    }
static __device__ float2 converted(float x) { return {x, x}; }
static __device__ double2 converted(double x) { return {x, x}; }
template <class Pair> static __device__ auto converted(Pair z) { return z.x + z.y; }
"""
KINDS = ("R, C", "C, R", "D, Z", "Z, D")
NVCC = (TOOLKIT / "bin/nvcc", "-ltoir", "-dlto", "-rdc=true", "-arch=sm_90")
LTO_IR = 3


def link(product, *modules):
    """The "Ptx" or the "Cubin" that nvJitLink makes of some LTO-IR."""
    linker, handle = ctypes.CDLL(TOOLKIT / "lib64/libnvJitLink.so"), c_void_p()
    options = [b"-arch=sm_90", b"-lto"] + [b"-ptx"] * (product == "Ptx")
    assert not linker.nvJitLinkCreate(byref(handle), len(options), (c_char_p * 3)(*options))

    def text_of(getter):
        size = c_size_t()
        assert not getattr(linker, f"nvJitLinkGet{getter}Size")(handle, byref(size))
        text = ctypes.create_string_buffer(size.value + 1)
        assert not getattr(linker, f"nvJitLinkGet{getter}")(handle, text)
        return text.value

    for module in modules:
        assert not linker.nvJitLinkAddData(handle, LTO_IR, module, c_size_t(len(module)), b"module")
    assert not linker.nvJitLinkComplete(handle), text_of("ErrorLog")
    made = text_of(f"Linked{product}")
    linker.nvJitLinkDestroy(byref(handle))
    return made


@needs_toolkit
def test_every_kind_of_callback_links_and_is_inlined(tmp_path):
    script = write_script(tmp_path, CALLBACKS)
    made = pickle.loads(
        bytes.fromhex(last_line_of(script, TREADLE_NVRTC=str(TOOLKIT / "lib64/libnvrtc.so")))
    )
    for kinds, callbacks in zip(KINDS, made, strict=True):
        source, stand_in = tmp_path / "stand_in.cu", tmp_path / "stand_in.ltoir"
        source.write_text(f"{STAND_IN}CALLER(stand_in, {kinds})\n")
        run(*NVCC, source, "-o", stand_in)
        assert link("Cubin", stand_in.read_bytes(), *callbacks).startswith(b"\x7fELF")
        ptx = link("Ptx", stand_in.read_bytes(), *callbacks).decode()
        assert ".entry stand_in" in ptx and "treadle_load" not in ptx and "treadle_store" not in ptx
        assert "atom" in ptx  # It records an index that is out of range.


@pytest.fixture
def mock(cuda, emulated):
    if not emulated:
        pytest.skip("needs the emulator")
    yield
    fft.clear_cache()


def spectrum(x, window, **options):
    return fft.rfft(x, load=windowed, load_args=(window,), store=power, **options)


def test_a_plan_serves_new_arguments_with_no_wait_or_kernel_of_ours(mock, rng):
    inputs = [(noise(rng, (5, 12), "f"), noise(rng, (12,), "f")) for _ in range(3)]
    calls = [(own(x), own(window), ti.ndarray(ti.f32, (5, 7))) for x, window in inputs]
    gc.collect()  # Freeing the GPU's memory waits.
    for k, (x, window, out) in enumerate(calls):
        spectrum(x, window, out=out)
        if not k:
            emulator.reset_statistics()
    counts = emulator.statistics()
    assert (counts.compilations, counts.bytes_to_host) == (0, 0)
    assert counts.launches == 4  # The mock's own, which call back.
    for (x, window), (_, _, out) in zip(inputs, calls, strict=True):
        assert_close(plain(out), np.abs(np.fft.rfft(x * window)) ** 2)

    with pytest.raises(IndexError, match="index 11"):  # This one needs a plan with a check.
        spectrum(calls[0][0], own(np.ones(11, "f"))).to_numpy()


def test_separate_kernels_stand_in_if_linking_fails(mock, rng, monkeypatch):
    monkeypatch.setenv("TREADLE_EMULATOR_NO_LINKER", "1")
    x, window = noise(rng, (5, 12), "f"), noise(rng, (12,), "f")
    assert_close(plain(spectrum(own(x), own(window))), np.abs(np.fft.rfft(x * window)) ** 2)
    report = fft.rfft.explain(own(x), load=windowed, load_args=(own(window),), store=power)
    assert "between two kernels" in report and "error 19" in report


@pytest.mark.parametrize("fused", [True, False])
def test_it_follows_another_librarys_stream(mock, monkeypatch, fused):
    if not fused:
        monkeypatch.setenv("TREADLE_EMULATOR_NO_LINKER", "1")
    call("cuCtxPushCurrent_v2", get("cuDevicePrimaryCtxRetain", 0))
    library = producers.library("cupy")
    monkeypatch.setitem(sys.modules, "cupy", library)
    x = library.Array()
    x.fill(1)
    got = fft.rfft(x)
    x.fill(2)
    del x
    assert_close(plain(got), np.fft.rfft([0x01010101] * 4))
    ti.sync()
    gc.collect()
    get("cuCtxPopCurrent_v2")
    assert not producers.loans


def test_a_callback_whose_elements_meet_runs_between_kernels(mock):
    @ti.func
    def keep_last_row(value, row, i, last):
        last[i] = value.x

    x, last = noise(np.random.default_rng(0), (5, 12), "f"), ti.ndarray(ti.f32, 7)
    options = {"store": keep_last_row, "store_args": (last,)}
    fft.rfft(own(x), **options)
    assert_close(last.to_numpy(), np.fft.rfft(x[-1]).real)
    assert "must run in order" in fft.rfft.explain(own(x), **options)
    assert "as its callbacks" in fft.rfft.explain(own(x[0]))
