"""What we assume of CUDA, against the toolkit's own headers and compiler. These need no GPU."""

import re

import emulator
import numpy as np
import pytest
from exported import run
from support import BIG, ROOT, TOOLKIT, Arr1, last_line_of, needs_toolkit, write_script

import treadle as ti

INCLUDES = [f"-I{folder}" for folder in (ROOT / "src", ROOT / "include", TOOLKIT / "include")]

SIGNATURES = """
#define __CUDA_API_VERSION_INTERNAL /* Declares each symbol under its own name. */
#include <cuda.h>
#include <cufftXt.h>
#include <nvrtc.h>
#include <cstdint>
#include <type_traits>

/* We pass handles as void *, and enumerations as int. */
template <class T, class = void> struct plain { using type = T; };
template <class T> using plain_t = typename plain<T>::type;
template <class T> struct plain<T, std::enable_if_t<std::is_enum_v<T>>> {
    static_assert(sizeof(T) == sizeof(int));
    using type = int;
};
template <class T> struct plain<T, std::enable_if_t<std::is_class_v<T>>> { using type = void; };
template <> struct plain<unsigned long long> { using type = uint64_t; };
template <class T> struct plain<T *> { using type = plain_t<T> *; };
template <class R, class... A> struct plain<R(A...)> { using type = plain_t<R>(plain_t<A>...); };
#define SAME(symbol, ...) static_assert(std::is_same_v<plain_t<decltype(symbol)>, __VA_ARGS__>);
"""

OCCUPANCY = """
#include "runtime/device.h"

#include <cuda_occupancy.h>
#include <stdio.h>

static void compare(tr_device_limits l, int threads, int registers, int shared) {
    cudaOccDeviceProp device = {
        .computeMajor = l.capability / 10, .computeMinor = l.capability % 10,
        .maxThreadsPerBlock = 1024, .maxThreadsPerMultiprocessor = l.threads,
        .regsPerBlock = l.registers, .regsPerMultiprocessor = l.registers, .warpSize = 32,
        .sharedMemPerBlock = 48 << 10, .sharedMemPerMultiprocessor = l.shared_bytes, .numSms = 1,
        .sharedMemPerBlockOptin = l.shared_bytes - l.reserved_shared_bytes,
        .reservedSharedMemPerBlock = l.reserved_shared_bytes};
    cudaOccFuncAttributes function = {
        .maxThreadsPerBlock = 1024, .numRegs = registers, .sharedSizeBytes = shared,
        .numBlockBarriers = 1};
    cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult theirs = {0};
    int failure =
        cudaOccMaxActiveBlocksPerMultiprocessor(&theirs, &device, &function, &state, threads, 0);
    int ours = tr_resident_blocks(&l, threads, registers, shared);
    if (failure || ours != theirs.activeBlocksPerMultiprocessor)
        printf("sm_%d, %d threads, %d registers, %d bytes: %d, not %d (error %d)\\n", l.capability,
               threads, registers, shared, ours, theirs.activeBlocksPerMultiprocessor, failure);
}

int main(void) {
    const tr_device_limits devices[] = {
        {"T4", 75, 1, 1024, 16, 65536, 64 << 10, 0},
        {"A100", 80, 1, 2048, 32, 65536, 164 << 10, 1024},
        {"A10", 86, 1, 1536, 16, 65536, 100 << 10, 1024},
        {"L4", 89, 1, 1536, 24, 65536, 100 << 10, 1024},
        {"H100", 90, 1, 2048, 32, 65536, 228 << 10, 1024},
    };
    for (int i = 0; i < TR_COUNT(devices); i++)
        for (int threads = 32; threads <= 1024; threads += 32)
            for (int registers = 1; registers <= 255; registers++)
                for (int shared = 0; shared <= 48 << 10; shared += 716)
                    compare(devices[i], threads, registers, shared);
}
"""


def rows_of(header):
    """Each row of the header's table of calls: its symbol, and the columns after that."""
    text = (ROOT / header).read_text().replace("\\\n", "")
    rows = re.findall(r'X\(\w+, +"(\w+)", +([^)]*)\)', text)
    assert len(rows) == text.count(" X(")
    return rows


@needs_toolkit
def test_signatures_and_numbers_are_those_of_the_headers():
    lines = [f"SAME({symbol}, int({rest}))" for symbol, rest in rows_of("src/runtime/cuda.h")]
    for symbol, rest in rows_of("src/cuda/nvrtc.h"):
        lines.append(f"SAME({symbol}, {rest.replace(',', '(', 1)}))")
    lines += [f"SAME({symbol}, int({rest}))" for symbol, rest in rows_of("src/cuda/cufft.h")]
    for name, number in re.findall(
        r"TR_(CUFFT_\w+) = (-?\d+)", (ROOT / "src/cuda/cufft.h").read_text()
    ):
        lines.append(f"static_assert({name} == {number});")
    for name, number in re.findall(
        r"TR_CU_(\w+) = (\d+)", (ROOT / "src/runtime/cuda.h").read_text()
    ):
        prefix = "CUDA" if name.startswith("ERROR") else "CU"
        lines.append(f"static_assert({prefix}_{name} == {number});")
    text = SIGNATURES + "\n".join(lines)
    run("g++", "-std=c++17", "-fsyntax-only", *INCLUDES, "-x", "c++", "-", input=text)


@needs_toolkit
def test_the_symbols_are_the_versions_that_the_header_chooses():
    symbols = [symbol for symbol, _ in rows_of("src/runtime/cuda.h")]
    text = "#include <cuda.h>\n" + " ".join(symbol.removesuffix("_v2") for symbol in symbols)
    chosen = run("cc", "-E", "-P", *INCLUDES, "-", input=text).split()[-len(symbols) :]
    # Drivers before 12.8 have only the first version of this one.
    assert set(symbols) - set(chosen) <= {"cuEventElapsedTime"}
    exported = run("nm", "-D", TOOLKIT / "lib64/stubs/libcuda.so").split()
    assert set(symbols) <= set(exported)


@needs_toolkit
def test_occupancy_agrees_with_the_toolkits_calculator(tmp_path):
    sources = [ROOT / "src/runtime/occupancy.c", "-x", "c", "-"]
    run("cc", "-O1", *INCLUDES, *sources, "-o", tmp_path / "compare", input=OCCUPANCY)
    assert run(tmp_path / "compare").splitlines()[:5] == []


@needs_toolkit
def test_the_real_compiler_keeps_packs_whole_and_global(tmp_path):
    script = write_script(
        tmp_path,
        """
        @ti.kernel
        def scale(x: Arr1, y: Arr1):
            for i in y:
                y[i] = 2 * x[i]

        x = np.ones(1 << 20, np.float32)
        print(*scale.inspect(x, x.copy(), stage="ptx").split())
        """,
    )
    ptx = last_line_of(script, TREADLE_NVRTC=str(TOOLKIT / "lib64/libnvrtc.so"))
    assert "ld.global.nc.v4" in ptx and "st.global.v4" in ptx


def test_spills_are_being_counted(cuda, emulated):
    """The `cuda` fixture checks every kernel for spills, which only the real NVRTC can report."""
    if not emulated or not emulator.has_real_nvrtc():
        pytest.skip("no kernel was checked for spills: that needs the real NVRTC, and the emulator")
    lines = "".join(f"\n        t{k} = x[i + {k}]" for k in range(100))
    turn = "".join(f"\n            t{k} += t{(k + 1) % 100} * t{k}" for k in range(100))
    kernel = ti.kernel_from_source(
        "def k(x: Arr1, y: Arr1, n: int):\n    ti.loop_config(block_dim=1024)\n    for i in y:"
        f"{lines}\n        for _ in range(n):{turn}\n        y[i] = t0",
        {"Arr1": Arr1},
    )
    kernel.explain(np.ones(BIG + 100, np.float32), np.ones(BIG, np.float32), 3)
    assert emulator.statistics().spill_bytes > 0
    emulator.reset_statistics()
