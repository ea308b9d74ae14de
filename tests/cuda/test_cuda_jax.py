"""The XLA handler on CUDA. The programs are lowered by JAX, and the test plays XLA's part."""

import emulator
import numpy as np
import pytest
from emulator.client import call, download, get, upload
from support import Arr1, last_line_of, write_script

import treadle as ti

xla = pytest.importorskip("xla", exc_type=ImportError)
XLACustomOp = pytest.importorskip("treadle.jax").XLACustomOp

NON_BLOCKING = 1


@ti.kernel
def scatter(targets: Arr1, values: Arr1, gain: ti.f32, out: Arr1):
    for i in targets:
        out[targets[i]] += gain * values[i]


@ti.kernel
def double(x: Arr1, out: Arr1):
    for i in x:
        out[i] = 2 * x[i]


@ti.kernel
def bump(x: Arr1, count: ti.i16):
    for i in range(count):
        x[i] += 1


class Device:
    """XLA's stream and buffers. The stream does not wait for the default one."""

    def __init__(self):
        self.stream = get("cuStreamCreate", NON_BLOCKING)
        self.addresses = []

    def put(self, *arrays):
        buffers = [(upload(np.asarray(each)), np.asarray(each)) for each in arrays]
        self.addresses += [address for address, _ in buffers]
        emulator.synchronize()
        return buffers

    def get(self, buffer):
        return download(buffer[0], buffer[1].size, buffer[1].dtype, self.stream)


@pytest.fixture
def device(cuda, emulated):
    if not emulated:
        pytest.skip("on a GPU, test_jax.py does this through XLA")
    call("cuCtxPushCurrent_v2", get("cuDevicePrimaryCtxRetain", 0))
    made = Device()
    yield made
    ti.sync()
    for address in made.addresses:
        call("cuMemFree_v2", address)
    call("cuStreamDestroy_v2", made.stream)
    get("cuCtxPopCurrent_v2")


def program_of(op, ins, outs):
    return xla.Program("cuda", lambda *args: op(*args, outs=outs), *ins)


def test_outputs_start_at_zero_and_errors_have_their_line(device, rng):
    targets, values = rng.integers(0, 50, 700, np.int32), rng.integers(0, 9, 700).astype(np.float32)
    ins, dirty = (targets, values, np.float32(3)), np.full(50, 7, np.float32)
    program = program_of(XLACustomOp(gpu_kernel=scatter), ins, [dirty])
    (out,) = device.put(dirty)
    assert program.call(device.put(*ins), [out], device.stream) is None
    expected = np.bincount(targets, 3 * values, 50)
    np.testing.assert_array_equal(device.get(out), expected)

    error = program.call(device.put(targets + 1, *ins[1:]), [out], device.stream)
    assert "IndexError" in error and "out[targets[i]] += gain" in error
    assert program.call(device.put(*ins), [out], device.stream) is None
    np.testing.assert_array_equal(device.get(out), expected)


def test_kernel_that_cannot_fail_is_only_put_on_the_stream(device):
    x = np.arange(600, dtype=np.float32)
    program = program_of(XLACustomOp(cpu_kernel=scatter, gpu_kernel=double), [x], [x])
    source, out = device.put(x, x)
    assert program.call([source], [out], device.stream) is None
    emulator.synchronize()
    emulator.reset_statistics()
    call("cuMemsetD8Async", source[0], 0, 4 * 300, device.stream)
    assert program.call([source], [out], device.stream) is None
    assert emulator.live().pending and not emulator.statistics().store_bytes
    np.testing.assert_array_equal(device.get(out), np.where(x < 300, 0, 2 * x))
    counts = emulator.statistics()
    assert (counts.launches, counts.bytes_to_device, counts.bytes_to_host) == (1, 0, x.nbytes)


def test_update_in_place_with_a_scalar_on_the_device(device):
    x = np.arange(9, dtype=np.int32)
    program = program_of(XLACustomOp(bump, input_output_aliases={0: 0}), [x, np.int32(0)], [x])
    array, four, huge = device.put(x, np.int32(4), np.int32(65540))
    assert program.call([array, four], [array], device.stream) is None
    np.testing.assert_array_equal(device.get(array), x + (x < 4))
    assert "'count' does not fit in i16" in program.call([array, huge], [array], device.stream)
    np.testing.assert_array_equal(device.get(array), x + (x < 4))


def test_vmap_over_items_that_are_not_aligned_for_wide_loads(device):
    op, x = XLACustomOp(double), np.arange(3 * 2049, dtype=np.float32).reshape(3, -1)
    program = xla.Program("cuda", xla.jax.vmap(lambda row: op(row, outs=[row])), x)
    source, out = device.put(x, x)
    assert program.call([source], [out], device.stream) is None
    np.testing.assert_array_equal(device.get(out), 2 * x.ravel())


def test_a_gradient_in_an_array_and_a_scalar(device, rng):
    targets, values = rng.integers(0, 50, 700, np.int32), rng.integers(0, 9, 700).astype(np.float32)
    op, gain, weights = XLACustomOp(scatter), np.float32(3), np.arange(50, dtype=np.float32)

    def pull(targets, values, gain, weights):
        return xla.jax.vjp(lambda *x: op(targets, *x, outs=[weights])[0], values, gain)[1](weights)

    program = xla.Program("cuda", pull, targets, values, gain, weights)
    results = device.put(values, gain)
    assert program.call(device.put(targets, values, gain, weights), results, device.stream) is None
    np.testing.assert_array_equal(device.get(results[0]), 3 * targets)
    assert device.get(results[1]) == values @ targets


def test_calls_that_the_plan_is_not_for_are_refused(device):
    x = np.zeros(8, np.float32)
    program = program_of(XLACustomOp(double), [x], [x])
    source, out, short, whole = device.put(x, x, x[:4], x.astype(np.int32))
    assert "first GPU" in program.call([source], [out], device.stream, device=1)
    for operands, results in ([source], [short]), ([whole], [out]), ([], [out]):
        assert "not those that the kernel" in program.call(operands, results, device.stream)
    program.key ^= 1 << 40
    assert "not in this process" in program.call([source], [out], device.stream)


def test_lowering_for_cuda_needs_no_gpu(tmp_path):
    script = """
        import jax
        from treadle.jax import XLACustomOp

        @ti.kernel
        def fill(value: ti.f32, out: Arr1):
            for i in out:
                out[i] = value

        op = XLACustomOp(gpu_kernel=fill)
        traced = jax.jit(lambda value: op(value, outs=[np.empty(3, "f4")])).trace(1.0)
        print("custom_call @treadle_kernel" in traced.lower(lowering_platforms=("cuda",)).as_text())
    """
    command = write_script(tmp_path, script)
    assert last_line_of(command, TREADLE_CUDA_DRIVER=str(tmp_path / "none")) == "True"
