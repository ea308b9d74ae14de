"""What WebGPU has to do in a way of its own. With --arch=webgpu the other tests run on it too."""

import numpy as np
import pytest
from support import Arr1, kernel_of, last_line_of, write_script

import treadle as ti

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("webgpu")]


def on_adapter(values):
    array = ti.ndarray(values.dtype, values.shape)
    array.from_numpy(values)
    return array


def test_three_ways_to_sum_to_5050_and_one_that_races():
    total = ti.field(ti.i32, 1)

    @ti.kernel
    def by_call() -> int:
        s = 0
        for i in range(100):
            ti.atomic_add(s, i + 1)
        return s

    @ti.kernel
    def by_operator() -> int:
        s = 0
        for i in range(100):
            s += i + 1
        return s

    @ti.kernel
    def in_field() -> int:
        total[0] = 0
        for i in range(100):
            total[0] += i + 1
        return total[0]

    @ti.kernel
    def spelt_out() -> int:
        s = 0
        for i in range(100):
            s = s + (i + 1)
        return s

    for kernel in (by_call, by_operator, in_field, spelt_out):
        assert kernel() == 5050
        assert "for WebGPU on" in kernel.explain()


def test_more_iterations_than_65535_groups_have_threads():
    n = 65536 * 256 + 77
    hits = ti.ndarray(ti.i32, 3)

    @ti.kernel
    def mark(hits: Arr1, n: int):
        for i in range(n):
            while i >= n - 3 and i * i != 2:  # A loop keeps a thread from taking several.
                hits[n - 1 - i] = i
                break

    mark(hits, n)
    assert hits.to_numpy().tolist() == [n - 1, n - 2, n - 3]


@pytest.mark.parametrize("place", [np.copy, on_adapter])
def test_more_arrays_than_bindings(place):
    names = [f"a{k}" for k in range(70)]
    body = "".join(f"    a{k}[i] += a{69 - k}[i] * {k}\n" for k in range(35, 70))
    values = [np.arange(5 + k % 3, dtype=np.int16) + k for k in range(70)]
    arrays = list(map(place, values))
    kernel_of(", ".join(names), f"for i in range(5):\n{body}")(*arrays)
    for k in range(35, 70):
        values[k][:5] += values[69 - k][:5] * k
    assert [np.asarray(each).tolist() for each in arrays] == [each.tolist() for each in values]


def test_one_kernel_meets_arrays_that_share_a_buffer_and_ones_that_do_not():
    @ti.kernel
    def double(x: ti.template(), y: ti.template()):
        for i in x:
            y[i] = 2 * x[i]

    apart, together = [ti.field(ti.u8, 50) for _ in "xy"], [ti.field(ti.u8) for _ in "xy"]
    ti.root.dense(ti.i, 50).place(*together)
    for x, y in (apart, together, apart[::-1]):
        x.from_numpy(np.arange(50))
        double(x, y)
        assert (x.to_numpy() == np.arange(50)).all() and (y.to_numpy() == 2 * np.arange(50)).all()


@pytest.mark.parametrize("dtype", "i1 u2 i4 i8 f2 f4 f8".split())
def test_updates_that_meet(dtype, rng):
    where, values = rng.integers(0, 9, 600, np.int32), rng.integers(-3, 4, 600).astype(dtype)
    sums, peaks = np.zeros(3000, dtype), np.zeros(3000, dtype)
    body = "for i in x:\n    sums[at[i]] += x[i]\n    ti.atomic_max(peaks[at[i]], x[i])"
    kernel_of("x, at, sums, peaks", body)(values, where, sums, peaks)
    expected = np.zeros((2, 3000), dtype)
    np.add.at(expected[0], where, values)
    np.maximum.at(expected[1], where, values)
    np.testing.assert_array_equal([sums, peaks], expected)


def test_a_value_loaded_in_a_loop_outlasts_it():
    """The threads leave these loops at different turns."""
    x, found, tickets = (
        np.arange(1, 301, dtype=np.int32),
        np.zeros(200, np.int32),
        np.zeros(200, "f4"),
    )
    body = """for i in found:
    k, value = i, 0
    while True:
        value = x[k]
        if value % 7 == 0:
            break
        k += 1
    found[i] = value
    tickets[i] = ti.atomic_add(counter[0], 1.0)"""
    kernel_of("x, found, tickets, counter", body)(x, found, tickets, np.zeros(1, "f4"))
    assert (found == (np.arange(200) // 7 + 1) * 7).all()
    assert sorted(tickets) == list(range(200))


def test_a_widened_integer_keeps_its_sign():
    x, out = np.array([-1, -32768, 0, 3], np.int32), np.zeros((2, 4), np.int64)
    body = (
        "for i in x:\n    out[0, i] = ti.i64(x[i]) < ti.i64(0)\n    out[1, i] = ti.i64(x[i]) >= -5"
    )
    kernel_of("x, out", body)(x, out)
    assert (out == [x < 0, x >= -5]).all()


def test_python_writes_single_bytes_beside_others():
    x = on_adapter(np.arange(11, dtype=np.uint8))
    x[5], x[10] = 200, 201
    assert x.to_numpy().tolist() == [0, 1, 2, 3, 4, 200, 6, 7, 8, 9, 201]
    x.fill(0)
    assert not x.to_numpy().any()


def test_float_arithmetic_is_not_regrouped():
    x, out = np.array([1.0, 1e8, np.inf], np.float32), np.zeros(5, np.float32)
    body = (
        "out[0] = (x[0] + x[1]) - x[1]\nout[1] = (x[0] + 1e8) - 1e8\nout[2] = x[2] * 0.0\n"
        "out[3] = x[2] - x[2]\nout[4] = out[3] != out[3]"
    )
    kernel_of("x, out", body)(x, out)
    np.testing.assert_array_equal(out, [0, 0, np.nan, np.nan, 1])


def test_serial_code_may_take_any_number_of_turns():
    """lavapipe allows a launch 65,535, so it stops in each of these loops, and goes on."""
    text = """
def walk(n: int, start: int) -> int:
    state, seen = start, SEEN
    if start > 0:
        for i in range(n):
            before = state
            if i % 3:
                for j in range(i % 5):
                    state = (state * 5 + j) % 1009
            else:
                while state % 4:
                    state += 1
                    if state == 777:
                        break
            seen[state % 3] += before
    for_sum = 0
    for k in range(100):
        for_sum += k
    while for_sum < 90000:
        for_sum += 1
        state = (state + seen[for_sum % 3]) % 1009
    return state
"""
    exec(text, plain := {"SEEN": [0, 0, 0]})
    walk = ti.kernel_from_source(text.replace("SEEN", "ti.Vector([0, 0, 0])"))
    assert walk(70_000, 3) == plain["walk"](70_000, 3)


def test_an_iteration_is_never_cut_short_in_silence():
    body = "for i in x:\n    for _ in range(turns[0]):\n        x[i] = (x[i] * 5 + 1) % 1009"
    walk = kernel_of("x, turns", body)
    for turns in (60_000, 70_000):
        x, arguments = np.ones(2, np.int32), np.array([turns], np.int32)
        if turns > 65_535 and "llvmpipe" in walk.explain(x, arguments):
            with pytest.raises(RuntimeError, match="65,535 turns"):
                walk(x, arguments)
        else:
            walk(x, arguments)
            assert (x == (pow(5, turns, 4 * 1009) * 5 - 1) // 4 % 1009).all()


def test_an_error_waits_for_the_next_look_and_stops_only_its_call():
    x = ti.ndarray(ti.i32, 4)
    stray = kernel_of("x", "for i in range(9):\n    x[i * i] = 1\nfor i in x:\n    x[i] = 7")
    stray(x)
    del stray
    kernel_of("x", "x[3] += 5")(x)
    with pytest.raises(IndexError, match="whose extent is 4"):
        ti.sync()
    assert x[3] == 5


def test_what_is_too_large_is_refused():
    with pytest.raises(MemoryError, match="may have"):
        ti.ndarray(ti.f32, 2**30)
    nest = "".join(f"{'    ' * k}if x[{k}] > 0:\n{'    ' * k}    x[{k}] = 0\n" for k in range(70))
    with pytest.raises(ti.CompileError, match="deep"):
        kernel_of("x", nest)(np.ones(70, np.int32))


def test_names_that_wgsl_has_taken():
    body = "let, loop, select = x[0], x[1], 0\nfor fn in range(x[2]):\n    select += let + loop\n"
    x = np.array([1, 2, 3], np.int32)
    kernel_of("x, vec3u", body + "vec3u[0] = select")(x, out := np.zeros(1, np.int32))
    assert out[0] == 9


def test_other_libraries_get_only_copies():
    x = on_adapter(np.arange(3, dtype=np.int32))
    assert np.from_dlpack(x, device="cpu").tolist() == [0, 1, 2]
    with pytest.raises(BufferError, match="WebGPU"):
        x.__dlpack__()


def test_vulkan_takes_no_adapter_in_software(tmp_path):
    script = """
        ti.init(arch=ti.webgpu, enable_fallback=False)
        x = ti.field(ti.i32, 2)
        x[1] = 5
        is_software = ti._core.open_adapter(b"")[1]
        ti.init(arch=ti.vulkan)
        print(ti.cfg.arch is (ti.cpu if is_software else ti.vulkan), x[1])
    """
    assert last_line_of(write_script(tmp_path, script)) == "True 5"


def test_a_missing_library_and_a_fork_are_named(tmp_path):
    script = """
        os.environ["TREADLE_WGPU"] = "/no/such/library.so"
        try:
            ti.init(arch=ti.webgpu, enable_fallback=False)
        except RuntimeError as error:
            assert "treadle[webgpu]" in str(error)
            del os.environ["TREADLE_WGPU"]
        ti.init(arch=ti.webgpu, enable_fallback=False)
        x = ti.field(ti.i32, 2)
        if not os.fork():
            try:
                x[0]
            except RuntimeError as error:
                os._exit("fork" in str(error))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert last_line_of(write_script(tmp_path, script)) == "1"
