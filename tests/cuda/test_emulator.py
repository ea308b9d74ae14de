"""The emulator must pass correct CUDA and catch faulty CUDA, or tests that use it prove nothing."""

import ctypes
import functools
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import emulator
import numpy as np
import pytest
from emulator.client import (
    CudaError,
    attribute,
    call,
    compile_source,
    download,
    get,
    launch,
    load,
    upload,
)

pytestmark = pytest.mark.cpu_only

SIZE = 4096
NON_BLOCKING = 1
SHARED_BYTES, REGISTERS = 1, 4
ALL = "0xffffffffu"


def kernel(body, bound=256):
    """Wraps a body, which starts on line 5, with names for its arrays and its indices."""
    return f"""struct Arguments {{ const int *x; int *y, *z; long long n; }};
    extern "C" __global__ void __launch_bounds__({bound}) k(Arguments a) {{
        const int *__restrict__ x = a.x; int *y = a.y, *z = a.z; int n = a.n;
        int t = threadIdx.x, b = blockIdx.x, i = b * blockDim.x + t, lane = t % 32;
        {body}
    }}"""


@functools.cache
def function_for(body):
    return load(kernel(body))


def run(body, grid=1, block=64, n=0):
    """Returns y. At the start x holds 0, 1, 2, ... and y and z hold zeros."""
    zeros = np.zeros(SIZE, np.int32)
    arrays = upload(np.arange(SIZE, dtype=np.int32)), upload(zeros), upload(zeros)
    try:
        launch(function_for(body), grid, block, *arrays, n)
        return download(arrays[1], SIZE)
    finally:
        emulator.clear_fault()
        for array in arrays:
            call("cuMemFree_v2", array)


def error_code(action, *arguments):
    with pytest.raises(CudaError) as caught:
        action(*arguments)
    return caught.value.code


def pinned(count):
    address = get("cuMemHostAlloc", 4 * count, 2)
    return address, np.ctypeslib.as_array((ctypes.c_int32 * count).from_address(address))


@pytest.fixture(autouse=True)
def context():
    call("cuInit", 0)
    call("cuCtxPushCurrent_v2", get("cuDevicePrimaryCtxRetain", 0))
    emulator.configure(seed=1)
    emulator.reset_statistics()
    yield
    emulator.synchronize()
    emulator.clear_fault()
    emulator.configure(checked=True, real_nvrtc=True)
    call("cuCtxPopCurrent_v2", None)


needs_nvrtc = pytest.mark.skipif("not emulator.has_real_nvrtc()", reason="NVRTC is not installed")


def last_block_sums(fence, reset=""):
    return f"""__shared__ bool last;
        if (t == 5) {{ z[1 + b] = b; {fence} }}
        __syncthreads();
        if (t == 0) last = atomicAdd(z, 1) == gridDim.x - 1;
        __syncthreads();
        if (last && t == 1) {{ {reset} }}
        if (last && t < gridDim.x) atomicAdd(y, __ldcg(z + 1 + t));"""


I = np.arange(64)

# name: (body, blocks of 64 threads, the start of y)
CORRECT = {
    "barrier": (
        "__shared__ int s[64]; s[t] = x[i]; __syncthreads(); y[i] = s[63 - t];",
        2,
        [*(63 - I), *(127 - I)],
    ),
    "syncwarp of half warps": (
        "__shared__ int s[64]; s[t] = t; __syncwarp(0xffffu << (t & 16)); y[t] = s[t ^ 15];",
        1,
        I ^ 15,
    ),
    "shuffle sums in groups that loop unequally": (
        """double v = t;
        for (int k = 0; k <= t / 8; k++) {
            v = t;
            for (int d = 4; d; d /= 2) v += __shfl_xor_sync(0xffu << (t & 24), v, d, 8);
        }
        y[t] = v;""",
        1,
        I // 8 * 64 + 28,
    ),
    "shuffle of 64 bits": (
        f"y[t] = __shfl_sync({ALL}, (long long)t << 40, 19, 16) >> 40;",
        1,
        I // 16 * 16 + 3,
    ),
    "votes": (
        f"""y[t] = __popc(__ballot_sync({ALL}, t < 35)) + 100 * __all_sync({ALL}, t < 35)
                 + 1000 * __any_sync({ALL}, t == 40);""",
        1,
        [132] * 32 + [1003] * 32,
    ),
    "histogram by matching": (
        f"""unsigned peers = __match_any_sync({ALL}, t % 4);
        if (lane == __ffs(peers) - 1) atomicAdd(y + t % 4, __popc(peers));""",
        3,
        [48] * 4,
    ),
    "active mask": (
        "if (t % 2) y[t] = __ballot_sync(__activemask(), 1) == 0xaaaaaaaau;",
        1,
        I % 2,
    ),
    "atomics": (
        """atomicMax(y, i); atomicMin(y + 1, -i); atomicOr(y + 2, 1 << t % 4); atomicSub(y + 3, 1);
        atomicAdd((float *)y + 4, 0.5f); atomicAdd((unsigned long long *)(y + 6), 1ull << 32);
        for (int old = 0, seen; (seen = atomicCAS(y + 5, old, old + 2)) != old;) old = seen;""",
        2,
        [127, -127, 15, -128, np.float32(64).view(np.int32), 256, 0, 128],
    ),
    "last block": (last_block_sums("__threadfence();", reset="z[0] = 0;"), 20, [190]),
    "spin within a block": (
        """volatile int *flag = z;
        if (t == 40) { z[1] = 7; __threadfence_block(); *flag = 1; }
        if (t == 0) { while (!*flag); y[0] = z[1]; }""",
        1,
        [7],
    ),
    "chain through lower blocks": (
        """__shared__ int own;
        if (t) return;
        own = b;
        while (b && !atomicAdd(z + b - 1, 0));
        y[b] = own + (b ? y[b - 1] : 0) + (b > 1 ? 0 * y[0] : 0);
        __threadfence();
        atomicExch(z + b, 1);""",
        12,
        np.cumsum(range(12)),
    ),
    "stores of one value": ("y[0] = x[7];", 3, [7]),
    "neighbouring bytes": ("((char *)y)[t] = 1;", 1, [0x01010101] * 16),
    "fresh shared memory": (
        "__shared__ int s[64]; y[i] = ((volatile int *)s)[t]; s[t] = 5;",
        2,
        [-1] * 128,
    ),
    "maths, tables and copies": (
        """static const float table[2] = {4, 9};
        float root = sqrtf(table[t % 2]); int bits; memcpy(&bits, &root, 4);
        y[t] = fma(__int_as_float(bits), 2.0f, 1.0f) + pow(2.0, 3.0) + __clz(1);""",
        1,
        [44, 46] * 32,
    ),
}


@pytest.mark.parametrize("name", CORRECT)
def test_correct_kernel(name):
    body, grid, want = CORRECT[name]
    for seed, checked in [(1, True), (2, True), (3, True), (4, False)]:
        emulator.configure(seed=seed, checked=checked)
        np.testing.assert_array_equal(run(body, grid)[: len(want)], want)


# name: (body, blocks of 64 threads, the fault's text)
FAULTY = {
    "missing barrier": (
        "__shared__ int s[64]; s[t] = t; y[t] = s[63 - t];",
        1,
        "data race on shared",
    ),
    "missing syncwarp": (
        "__shared__ int s[64]; s[t] = t; __syncwarp(0xffffu << (t & 16)); y[t] = s[t ^ 16];",
        1,
        "data race on shared",
    ),
    "plain sum": ("if (t == 0) y[0] += 1;", 2, "data race on global"),
    "different values": ("if (t == 0) y[0] = b + 1;", 2, "data race.*store.*store"),
    "different vectors": ("if (t == 0) *(int4 *)y = ((int4 *)x)[b];", 2, "data race.*store.*store"),
    "byte within a word": ("if (t == 0) z[0] = 1; if (t == 1) y[0] = ((char *)z)[2];", 1, "race"),
    "atomic against plain": ("if (t == 0) y[0] = 0; atomicAdd(y, 1);", 1, "data race.*atomic"),
    "missing fence": (last_block_sums(""), 4, "data race on global"),
    "fence of a block only": (last_block_sums("__threadfence_block();"), 4, "data race on global"),
    "store after the fence": (last_block_sums("__threadfence(); z[1 + b] = 9;"), 4, "data race"),
    "past the end": (
        f"y[t] = x[{SIZE} - 63 + t];",
        1,
        "out of range: load of 4 bytes at offset 16384 .* kernel k, thread 63 of block 0 at line 5",
    ),
    "before the start": ("y[t - 1] = 0;", 1, "out of range: store .* offset -4"),
    "past shared": (
        "__shared__ int s[64], u[64]; s[t + 1] = u[t];",
        1,
        "offset 256 of a shared array",
    ),
    "null": ("atomicAdd((int *)a.n, 1);", 1, "out of range: atomic .* not device memory"),
    "misaligned": ("y[t] = __ldg((const int4 *)(x + 2)).x;", 1, "misaligned: load of 16"),
    "partial barrier": ("if (t < 40) __syncthreads();", 1, "divergent barrier: only 40 of 64"),
    "two barriers": ("if (t < 32) __syncthreads(); else __syncthreads();", 1, "divergent barrier"),
    "exited lane": (f"if (t != 3) y[t] = __shfl_sync({ALL}, t, 0);", 1, "lane 3, which has exited"),
    "source outside the mask": ("if (t < 8) y[t] = __shfl_sync(0xff, t, 9);", 1, "reads lane 9"),
    "caller outside the mask": ("__syncwarp(1);", 1, "omits the caller"),
    "endless wait": ("if (t == 0) while (!*(volatile int *)z);", 1, "endless wait"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_planted_fault(name):
    body, grid, text = FAULTY[name]
    for seed in (1, 2):
        emulator.configure(seed=seed)
        with pytest.raises(CudaError, match=text):
            run(body, grid)


def test_absent_lane():
    with pytest.raises(CudaError, match="lane 8, which is absent"):
        run("__syncwarp();", block=40)


def test_order_follows_the_seed():
    def order(seed):
        emulator.configure(seed=seed)
        return run("y[atomicAdd(z, 1)] = i;", grid=4)[:256].tolist()

    assert order(1) == order(1) != order(2)
    assert sorted(order(1)) == list(range(256))


@pytest.mark.parametrize(("stride", "sectors"), [(0, 1), (1, 4), (2, 8), (8, 32)])
def test_sectors(stride, sectors):
    run("for (int k = 0; k < 3; k++) y[64 * k + t] = x[64 * k + t * n];", n=stride)
    counts = emulator.statistics()
    assert (counts.load_requests, counts.load_sectors, counts.load_bytes) == (6, 6 * sectors, 768)
    assert (counts.store_requests, counts.store_sectors, counts.launches) == (6, 24, 1)


def test_structs_passed_to_and_from_inlined_functions_are_seen():
    run("((int4 *)y)[t] = make_int4(t, t, t, t); __stcg((int4 *)z + t, ((const int4 *)x)[t]);")
    counts = emulator.statistics()
    assert (counts.load_requests, counts.store_requests, counts.store_bytes) == (2, 4, 2048)


@pytest.mark.parametrize("vector", ["int4", "Four"])
def test_wide_accesses_are_one_request(vector):
    run(f"""struct __align__(16) Four {{ int v[4]; }};
        {vector} v = ((const {vector} *)x)[t]; (({vector} *)y)[t] = v; atomicAdd(z, 1);""")
    counts = emulator.statistics()
    assert (counts.load_requests, counts.load_sectors, counts.load_bytes) == (2, 32, 1024)
    assert (counts.store_requests, counts.store_sectors, counts.global_atomics) == (2, 32, 64)


@pytest.mark.parametrize(
    ("element", "stride", "conflicts"),
    [
        *[("int", 0, 0), ("int", 1, 0), ("int", 2, 1), ("int", 32, 31), ("int", 33, 0)],
        *[("double", 1, 0), ("double", 2, 2)],
    ],
)
def test_bank_conflicts(element, stride, conflicts):
    run(f"__shared__ {element} s[33 * 32]; s[t * n] = 1;", block=32, n=stride)
    counts = emulator.statistics()
    assert (counts.shared_requests, counts.bank_conflicts) == (1, conflicts)


FILL = "y[t] = n;"
COPY = "y[t] = x[t];"


def test_work_waits_for_a_synchronisation():
    address, view = pinned(32)
    stream = get("cuStreamCreate", NON_BLOCKING)
    mapped = get("cuMemHostGetDevicePointer_v2", address, 0)
    launch(function_for(FILL), 1, 32, 0, mapped, 0, 7, stream=stream)
    call("cuStreamSynchronize", 0)
    assert (view == -1).all()
    call("cuStreamSynchronize", stream)
    assert (view == 7).all()


def test_all_copies_are_late():
    address, view = pinned(2)
    pageable = np.array([1], np.int32)
    device = get("cuMemAlloc_v2", 8)
    view[:] = 1
    call("cuMemcpyHtoDAsync_v2", device, pageable.ctypes.data, 4, 0)
    call("cuMemcpyHtoDAsync_v2", device + 4, address, 4, 0)
    pageable[:], view[:] = 2, 3
    call("cuMemcpyDtoHAsync_v2", address, device, 4, 0)
    call("cuMemcpyDtoHAsync_v2", pageable.ctypes.data, device + 4, 4, 0)
    assert (pageable[0], view[0]) == (2, 3)
    assert download(device, 2).tolist() == [2, 3]
    assert (pageable[0], view[0]) == (3, 2)


@pytest.mark.parametrize(("link", "want"), [("none", -1), ("event", 7), ("legacy stream", 7)])
def test_order_between_streams(link, want):
    first = get("cuStreamCreate", 0)
    second = 0 if link == "legacy stream" else get("cuStreamCreate", 0)
    between, result = get("cuMemAlloc_v2", 128), get("cuMemAlloc_v2", 128)
    launch(function_for(FILL), 1, 32, 0, between, 0, 7, stream=first)
    if link == "event":
        event = get("cuEventCreate", 0)
        call("cuEventRecord", event, first)
        call("cuStreamWaitEvent", second, event, 0)
    launch(function_for(COPY), 1, 32, between, result, stream=second)
    assert (download(result, 32, stream=second) == want).all()


def test_elapsed_time_needs_finished_events():
    start, end = get("cuEventCreate", 0), get("cuEventCreate", 0)
    call("cuEventRecord", start, 0)
    call("cuEventRecord", end, 0)
    assert error_code(get, "cuEventElapsedTime", start, end) == 600
    call("cuEventSynchronize", end)
    assert get("cuEventElapsedTime", start, end, kind=ctypes.c_float) >= 0


def test_use_after_free_is_a_sticky_error():
    address = get("cuMemAllocAsync", 128, 0)
    launch(function_for(FILL), 1, 32, 0, address)
    call("cuMemFreeAsync", address, 0)
    call("cuCtxSynchronize")
    launch(function_for(FILL), 1, 32, 0, address)
    assert error_code(call, "cuCtxSynchronize") == 700
    assert error_code(get, "cuMemAlloc_v2", 4) == 700
    assert "freed" in emulator.fault()
    emulator.clear_fault()
    call("cuCtxSynchronize")


def test_bad_calls_are_refused():
    address = get("cuMemAlloc_v2", 16)
    assert error_code(launch, function_for(FILL), 1, 257) == 1
    assert error_code(launch, function_for(FILL), 0, 32) == 1
    assert error_code(download, address, 5) == 1
    assert error_code(call, "cuStreamSynchronize", 12345) == 400
    assert error_code(get, "cuModuleLoadData", b"not an image") == 200
    call("cuMemFree_v2", address)
    assert error_code(call, "cuMemFree_v2", address) == 1


def test_each_thread_needs_the_context():
    def work(value):
        assert error_code(get, "cuMemAlloc_v2", 4) == 201
        call("cuCtxPushCurrent_v2", get("cuDevicePrimaryCtxRetain", 0))
        got = run(FILL, n=value)[0]
        call("cuCtxPopCurrent_v2", None)
        return got

    function_for(FILL)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(20))) == list(range(20))


def test_leaks_are_counted():
    before = emulator.live()
    address = get("cuMemAlloc_v2", 4)
    module = get("cuModuleLoadData", compile_source(kernel(FILL)))
    assert emulator.live().allocations == before.allocations + 1
    assert emulator.live().modules == before.modules + 1
    call("cuMemFree_v2", address)
    call("cuModuleUnload", module)
    assert emulator.live() == before


def test_another_process_loads_an_image_and_cannot_read_device_memory():
    script = """if True:
        import ctypes, resource, sys
        from emulator.client import *
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        call("cuInit", 0)
        call("cuCtxPushCurrent_v2", get("cuDevicePrimaryCtxRetain", 0))
        module = get("cuModuleLoadData", sys.stdin.buffer.read())
        address = get("cuMemAlloc_v2", 4)
        launch(get("cuModuleGetFunction", module, b"k"), 1, 1, 0, address, 0, 7)
        print(download(address, 1), flush=True)
        ctypes.string_at(address, 4)"""
    image = compile_source(kernel(FILL))
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=image,
        capture_output=True,
        cwd=Path(__file__).parents[1],
    )
    assert done.stdout == b"[7]\n"
    assert done.returncode < 0


def test_several_kernels_with_several_parameters():
    source = """// A comment about __global__ functions (not one itself).
        template <class T> static __device__ __forceinline__ T twice(T x) { return x + x; }
        __device__ int calls;
        extern "C" __global__ void other() { calls = 1; }
        extern "C" __global__ void __launch_bounds__(BOUND, 2) k(char c, double d, int *y) {
            __shared__ int s[1];
            s[0] = twice(c) + twice(d) + ++calls;
            *y = s[0];
        }"""
    function, address = load(source, "-DBOUND=96"), get("cuMemAlloc_v2", 4)
    values = ctypes.c_byte(3), ctypes.c_double(1.5), ctypes.c_uint64(address)
    parameters = (ctypes.c_uint64 * 3)(*map(ctypes.addressof, values))
    call("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, 0, parameters, None)
    assert download(address, 1) == 10
    assert attribute(function, 0) == 96


def test_without_the_real_compiler():
    emulator.configure(real_nvrtc=False)
    function = load(kernel(CORRECT["barrier"][0]))
    assert (attribute(function, REGISTERS), attribute(function, SHARED_BYTES)) == (32, 256)
    with pytest.raises(CudaError, match=r"kernel\.cu:5:.*error"):
        compile_source(kernel("atomicAdd((long long *)y, 1ll);"))


@needs_nvrtc
def test_the_real_compiler_must_agree():
    with pytest.raises(CudaError, match=re.escape("test.cu(5)")):
        compile_source(kernel("int varying[n];"))


@needs_nvrtc
def test_real_resource_counts():
    hungry = kernel(
        """int v[80];
        _Pragma("unroll") for (int k = 0; k < 80; k++) v[k] = ((volatile int *)z)[k];
        _Pragma("unroll") for (int k = 0; k < 80; k++) ((volatile int *)y)[k] = v[79 - k];""",
        bound="BOUND",
    )
    assert attribute(load(hungry, "-DBOUND=64"), REGISTERS) > 80
    assert attribute(load(kernel(CORRECT["barrier"][0])), SHARED_BYTES) == 256
    assert emulator.statistics().spill_bytes == 0
    assert attribute(load(hungry, "-DBOUND=1024"), REGISTERS) <= 64
    assert emulator.statistics().spill_bytes > 0
