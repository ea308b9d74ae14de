"""Other libraries' arrays as arguments, and ours in other libraries: on the host and emulated."""

import gc
import importlib.util
import sys

import emulator
import numpy as np
import producers
import pytest
from emulator.client import call, download, get
from support import Arr1, last_line_of, write_script

import treadle as ti

ONES = 0x01010101  # What filling with the byte 1 gives.


@ti.kernel
def add(x: Arr1, y: Arr1):
    for i in x:
        y[i] += x[i]


@ti.kernel
def poke(x: Arr1, i: int):
    x[i] = 1


@pytest.fixture
def fake(cuda, emulated, monkeypatch):
    """Makes a stand-in for a library, as if it had been imported, and returns its array class."""
    if not emulated:
        pytest.skip("needs the emulator")
    call("cuCtxPushCurrent_v2", get("cuDevicePrimaryCtxRetain", 0))

    def make(name):
        library = producers.library(name)
        if name != "jaxlib":
            monkeypatch.setitem(sys.modules, name, library)
        return library.Array

    yield make
    ti.sync()
    gc.collect()
    get("cuCtxPopCurrent_v2")
    assert not producers.loans


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_launch_is_on_the_current_stream_with_no_copy_or_wait(fake, name):
    array = fake(name)
    x, y = array(), array()
    add(x, y)
    ti.sync()
    emulator.reset_statistics()
    x.fill(1)
    add(x, y)
    x.fill(2)
    add(x, y)
    counts = emulator.statistics()
    assert counts.load_requests == counts.bytes_to_device == counts.bytes_to_host == 0
    assert y.read() == [3 * ONES] * 4


def test_libraries_on_different_streams_are_all_kept_in_order(fake):
    x, y, z = fake("torch")(1), fake("cupy")(2), fake("jaxlib")(4)
    add(x, y)
    assert y.read() == [3 * ONES] * 4
    add(z, x)
    add(y, x)
    y.fill(9)
    assert y.read() == [9 * ONES] * 4
    assert x.read() == [8 * ONES] * 4


def test_our_arrays_follow_the_current_stream(fake):
    stream = fake("cupy").stream
    x = ti.ndarray(ti.i32, 4)
    capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
    address = producers.tensor_in(capsule).data
    call("cuMemsetD8Async", address, 1, 16, stream)
    add(x, x)
    assert download(address, 4, stream=stream).tolist() == [2 * ONES] * 4
    call("cuMemsetD8Async", address, 3, 16, stream)
    assert x[0] == 3 * ONES
    x.fill(0)
    assert download(address, 4, stream=stream).tolist() == [0] * 4


def test_consumers_stream_waits_and_its_loan_keeps_the_memory(fake):
    x, stream = ti.ndarray(ti.i32, 4), producers.new_stream()
    poke(x, 2)
    capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
    tensor, before = producers.tensor_in(capsule), emulator.live().allocations
    assert tuple(tensor.device) == x.__dlpack_device__() == (2, 0)
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=0)
    del x
    assert download(tensor.data, 4, stream=stream).tolist() == [0, 0, 1, 0]
    del capsule
    assert emulator.live().allocations == before - 1


def test_temporaries_live_until_the_work_is_done_and_do_not_pile_up(fake):
    array = fake("torch")
    total = array()
    for _ in range(100):
        add(array(1), total)
        assert len(producers.loans) <= 64
    assert total.read() == [100 * ONES] * 4


def test_arrays_that_must_not_be_written(fake):
    array = fake("cupy")
    frozen, copied, total = array(1), array(1), array()
    frozen.flags, copied.flags = producers.READ_ONLY, producers.IS_COPY
    for x in (frozen, copied, fake("jaxlib")(1), producers.OldDeviceArray(1)):
        add(x, total)
        with pytest.raises(ValueError, match="writes 'y', but got a read-only"):
            add(total, x)
    assert total.read() == [4 * ONES] * 4


@pytest.mark.parametrize(
    "name, value, words",
    [
        ("device", (2, 1), "device 1"),
        ("version", 2, "version 2"),
        ("bits", 128, "its elements"),
    ],
)
def test_unusable_arrays(fake, name, value, words):
    x = fake("torch")()
    setattr(x, name, value)
    with pytest.raises(BufferError, match=f"poke.*'x'.*{words}"):
        poke(x, 0)


def test_range_error_is_raised_once_by_the_next_wait(cuda):
    x = ti.ndarray(ti.i32, 4)
    for wait in (ti.sync, x.to_numpy):
        poke(x, 4)
        poke(x, 5)
        with pytest.raises(IndexError, match="index 4"):
            wait()
        ti.sync()


class Wrapped:
    """Hides a NumPy array, so that only DLPack leads to it."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_host_tensors(dtype):
    x, y = np.arange(3, dtype=dtype), np.zeros(6, dtype)
    add(Wrapped(x), Wrapped(y[::-2]))
    assert y.tolist() == [0, 2, 0, 1, 0, 0]


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ti.types.ALL)
def test_numpy_shares_our_host_arrays(dtype):
    x = ti.ndarray(dtype, (2, 3))
    shared = np.from_dlpack(x)
    x[1, 2] = 1
    del x
    assert (shared.dtype, shared.tolist()) == (dtype.dtype, [[0, 0, 0], [0, 0, 1]])


def test_a_consumer_may_ask_for_a_copy_or_for_the_host():
    x = ti.field(ti.i32, (2, 3), order="ji")
    x[0, 2] = 7
    copy = np.from_dlpack(x, device="cpu", copy=True)
    x[0, 2] = 8
    assert copy.tolist() == [[0, 0, 7], [0, 0, 0]]
    assert np.from_dlpack(x, device="cpu")[0, 2] == 8
    assert np.from_dlpack(ti.ndarray(ti.f32, (2, 0)), device="cpu").shape == (2, 0)
    with pytest.raises(BufferError, match="cannot be shared"):
        x.__dlpack__(dl_device=(2, 1))


def test_jax_arrays_on_the_host_are_read_only(tmp_path):
    # In a process of its own, since JAX's threads make a later fork() warn.
    if not importlib.util.find_spec("jax"):
        pytest.skip("JAX is not installed")
    script = """
        import jax.numpy as jnp
        @ti.kernel
        def add(x: Arr1, y: Arr1):
            for i in x:
                y[i] += x[i]
        x, y = jnp.arange(3.0), ti.ndarray(ti.f32, 3)
        add(x, y)
        try:
            add(y, x)
        except ValueError as error:
            print(jnp.from_dlpack(y).tolist(), error)
    """
    line = last_line_of(write_script(tmp_path, script), JAX_PLATFORMS="cpu")
    assert line == "[0.0, 1.0, 2.0] add(): the kernel writes 'y', but got a read-only array"
