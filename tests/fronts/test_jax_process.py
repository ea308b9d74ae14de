"""JAX operators among threads, over a long life, and across processes."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import BIG, Arr1, last_line_of, write_script

import treadle as ti

jax = pytest.importorskip("jax")
XLACustomOp = pytest.importorskip("treadle.jax").XLACustomOp
keeper = pytest.importorskip("treadle.jax._lifetime").keeper

pytestmark = pytest.mark.cpu_only
equal = np.testing.assert_array_equal
X = np.arange(4, dtype=np.float32)


@ti.kernel
def scale(x: Arr1, gain: ti.f32, out: Arr1):
    for i in x:
        out[i] = gain * x[i]


def test_workers_treat_subnormals_as_xla_does_and_then_stop():
    x = np.full(20 * BIG, 1e-30, np.float32)
    op, out = XLACustomOp(scale), np.empty_like(x)
    expected = jax.jit(lambda x, gain: x * gain)(x[:1], 1e-10)
    for _ in range(3):
        equal(np.unique(op(x, 1e-10, outs=[x])[0]), expected)
        scale(x, 1e-10, out)
        assert out.min() == out.max() == x[0] * np.float32(1e-10) > 0


def test_many_threads_trace_and_call_at_once():
    op = XLACustomOp(scale)

    def work(gain):
        x = np.arange(BIG + gain % 2, dtype=np.float32)
        return all((np.asarray(op(x, gain, outs=[x])[0]) == gain * x).all() for _ in range(10))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(6)))


def test_print(capfd):
    @ti.kernel
    def show(x: Arr1, out: Arr1):
        print("third", x[2])

    XLACustomOp(show)(X, outs=[X])[0].block_until_ready()
    assert capfd.readouterr().out == "third 2.0\n"


def collect():
    jax.clear_caches()
    gc.collect()
    keeper.collect()
    gc.collect()


def test_code_lives_as_long_as_a_program_and_no_longer():
    before = set(keeper._plans)
    lowered = jax.jit(lambda x: XLACustomOp(scale)(x, outs=[x], gain=5)[0]).lower(X)
    (plan,) = (weakref.ref(keeper._plans[key]) for key in keeper._plans.keys() - before)
    ti.init()
    collect()
    compiled = lowered.compile()
    equal(compiled(X), 5 * X)
    executable = compiled.runtime_executable()
    del lowered, compiled
    collect()
    results = executable.execute_sharded([jax.numpy.array(X)])
    equal(results.disassemble_into_single_device_arrays()[0][0], 5 * X)
    del executable, results
    collect()
    assert plan() is None


def test_program_that_is_dropped_while_it_runs_keeps_its_code():
    def start():
        op = XLACustomOp(scale)
        flip = jax.jit(lambda x: jax.lax.fori_loop(0, 4001, lambda _, x: op(x, -1, outs=[x])[0], x))
        return flip(np.ones(BIG, np.float32))

    result = start()
    collect()
    equal(result, np.full(BIG, -1))


def test_persistent_cache_serves_the_same_kernel_only(tmp_path):
    script = """
        import jax
        from treadle.jax import XLACustomOp

        jax.config.update("jax_compilation_cache_dir", os.path.dirname(__file__) + "/jax")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        events = []
        jax.monitoring.register_event_listener(lambda name, **_: events.append(name))

        @ti.kernel
        def fill(out: Arr1):
            out[0] = value

        for value in map(int, sys.argv[1:]):
            events.clear()
            (out,) = XLACustomOp(fill)(outs=[np.empty(1, "i4")])
            print(np.asarray(out)[0], any("cache_hits" in each for each in events), end=" ")
    """
    command = write_script(tmp_path, script)
    assert last_line_of([*command, "1"]) == "1 False "
    assert last_line_of([*command, "2", "1"]) == "2 False 1 True "
