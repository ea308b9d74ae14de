"""check_out_of_bound="zero": a read out of range gives 0, a write is dropped, and a line warns."""

import warnings

import numpy as np
import pytest
from exported import export
from numpy.testing import assert_array_equal
from support import kernel_of

import treadle as ti


@pytest.fixture(params=[False, True], ids=["compiled", "interpreted"])
def zero(request):
    ti.init(check_out_of_bound="zero", interpret=request.param)


def warnings_of(kernel, *args):
    with warnings.catch_warnings(record=True, action="always") as seen:
        kernel(*args)
    assert all(each.category is RuntimeWarning for each in seen)
    return sorted((each.lineno, str(each.message)) for each in seen)


def framed(shape, dtype=np.float32):
    """An array inside a larger one, in which a stray access would show."""
    whole = np.random.default_rng(0).integers(1, 9, np.add(shape, 40)).astype(dtype)
    return whole[(slice(20, -20),) * len(shape)], whole


LAPLACIAN = """\
for i, j in out:
    across = x[i, j - 1] + x[i, j + 1]
    out[i, j] = across + x[i - 1, j] + x[i + 1, j] - 4 * x[i, j]"""


def laplacian(x):
    wide = np.pad(x, 1)
    return wide[1:-1, :-2] + wide[1:-1, 2:] + wide[:-2, 1:-1] + wide[2:, 1:-1] - 4 * x


@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (40, 131)])
def test_a_stencil_sees_zeros_past_each_edge(zero, shape):
    x, out = framed(shape)[0], np.zeros(shape, np.float32)
    kernel = kernel_of("x, out", LAPLACIAN)
    assert [line for line, _ in warnings_of(kernel, x, out)] == [3, 4]
    assert_array_equal(out, laplacian(x))
    assert warnings_of(kernel, x, out) == []


def test_writes_and_updates_are_dropped(zero):
    kernel = kernel_of(
        "keys, counts, shifted, old",
        "for i in keys:\n"
        "    counts[keys[i]] = counts[keys[i]] + 1\n"
        "    shifted[i + 3] = i\n"
        "    old[i] = shifted[i + 3]\n"
        "old[0] = ti.atomic_add(counts[-1], 5)",
    )
    keys = np.random.default_rng(1).integers(-15, 25, 200, np.int32)
    (counts, around_counts), (shifted, around_shifted) = (framed((n,), int) for n in (10, 190))
    wanted = around_counts.copy(), around_shifted.copy()
    wanted[0][20:-20] += np.bincount(keys[(keys >= 0) & (keys < 10)], minlength=10)
    wanted[1][23:-20] = range(187)
    old = np.full(200, -1)
    assert [line for line, _ in warnings_of(kernel, keys, counts, shifted, old)] == [3, 4, 5, 6]
    assert_array_equal(around_counts, wanted[0])
    assert_array_equal(around_shifted, wanted[1])
    assert old.tolist() == [*range(187)] + [0] * 13


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint32, np.uint64])
@pytest.mark.parametrize("length", [0, 100, 300])
def test_indices_of_each_type(zero, dtype, length):
    keys = np.array([0, 99, 100, -1, -128, 2**32 + 5, 7] * 9).astype(dtype)
    x, out = framed((length,))[0], np.ones(len(keys), np.float32)
    warnings_of(kernel_of("keys, x, out", "for i in keys: out[i] = x[keys[i]]"), keys, x, out)
    assert out.tolist() == [x[k] if 0 <= k < length else 0 for k in keys.tolist()]


def test_fields_structs_and_local_vectors(zero):
    cells = ti.Struct.field({"mass": float, "speed": ti.math.vec2}, 4, offset=-2)
    cells.fill(1)
    out = ti.field(float, (12, 3))

    @ti.kernel
    def read():
        for i in range(12):
            cell = cells[i - 3]
            out[i, 0] = cell.mass + cell.speed.sum() + cells[0].speed[i]
            local = ti.Matrix.one(float, 3, 3)
            local[0, i - 1] += 10
            out[i, 1] = local.sum()
            out[i, 2] = local[i - 1, 2]

    assert "for axis 0 of 'cells.mass', which runs from -2 to 1" in warnings_of(read)[0][1]
    assert out.to_numpy().T.tolist() == [
        [1, 4, 3, 3, 3] + [0] * 7,
        [9, 19, 19, 19] + [9] * 8,
        [0, 1, 1, 1] + [0] * 8,
    ]


def test_a_scratch_array(zero):
    kernel = kernel_of(
        "x, out",
        "doubled = ti.scratch(float, x.shape[0] // 2 + 1)\n"
        "for i in x: doubled[i] = 2 * x[i]\n"
        "for i in x: out[i] = doubled[i - 1]",
    )
    x, out = np.arange(1, 41, dtype=np.float32), np.ones(40, np.float32)
    assert len(warnings_of(kernel, x, out)) == 2
    assert out.tolist() == [0, *range(2, 44, 2)] + [0] * 18


def test_a_sum_into_one_stray_element(zero):
    kernel = kernel_of("x, at, total", "for i in x: total[at[0]] += x[i]")
    x, (total, whole) = np.ones(1000, np.float32), framed((2,))
    before = whole.copy()
    assert len(warnings_of(kernel, x, np.int32([2]), total)) == 1
    assert_array_equal(whole, before)


def test_an_annotation_overrides_it(zero):
    @ti.kernel
    def last(x: ti.types.ndarray(boundary="clamp"), y: ti.types.ndarray(boundary="check")) -> int:
        return x[9] + y[x[0]]

    assert last(np.int32([0, 5]), np.int32([1])) == 6
    with pytest.raises(IndexError):
        last(np.int32([1, 5]), np.int32([1]))


def test_the_warning_can_be_made_an_error(zero):
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="'x'"):
        kernel_of("x", "x[3] = 1")(np.zeros(3))


@pytest.mark.cpu_only
def test_it_costs_nothing_in_range_and_keeps_vectors_out_of_range():
    x, out = np.zeros((500, 500), np.float32), np.zeros((500, 500), np.float32)
    inner = LAPLACIAN.replace("out:", "ti.ndrange((1, x.shape[0] - 1), (1, x.shape[1] - 1)):")
    checked = kernel_of("x, out", inner).inspect(x, out, stage="llvm")
    ti.init(check_out_of_bound="zero")
    assert kernel_of("x, out", inner).inspect(x, out, stage="llvm") == checked
    report = kernel_of("x, out", LAPLACIAN).explain(x, out)
    assert "vectorised" in report and "parallel" in report and "not vectorised" not in report


def test_the_environment_overrides_init(monkeypatch):
    kernel, x = kernel_of("x", "x[0] = x[5]"), np.int32([1, 2])
    for name, wanted in ("clamp", 2), ("zero", 0):
        monkeypatch.setenv("TREADLE_CHECK_OUT_OF_BOUND", name)
        ti.init(check_out_of_bound=True)
        warnings_of(kernel, x)
        assert x[0] == wanted and ti.cfg.check_out_of_bound == name
    monkeypatch.setenv("TREADLE_CHECK_OUT_OF_BOUND", "wrap")
    with pytest.raises(ValueError, match="must be zero or clamp, not 'wrap'"):
        ti.init()
    monkeypatch.undo()


@pytest.mark.cpu_only
@pytest.mark.parametrize("emit", ["c", "object"])
def test_an_export(tmp_path, capfd, emit):
    x, out = framed((9, 33))[0].copy(), np.zeros((9, 33), np.float32)
    text = (
        'ti.init(check_out_of_bound="zero")\n@ti.kernel\n'
        "def blur(x: ti.types.ndarray(ti.f32, 2), out: ti.types.ndarray(ti.f32, 2)):\n    "
    )
    blur = export(text + LAPLACIAN.replace("\n", "\n    ") + "\n", tmp_path, emit)["blur"]
    blur(x, out)
    blur(x, out)
    assert_array_equal(out, laplacian(x))
    assert capfd.readouterr().err.count("warning: index") == 2


@pytest.mark.cpu_only
def test_under_jax():
    jax = pytest.importorskip("jax")
    from treadle.jax import XLACustomOp

    ti.init(check_out_of_bound="zero")
    op, x = XLACustomOp(cpu_kernel=kernel_of("x, out", LAPLACIAN)), framed((9, 33))[0]
    with pytest.warns(RuntimeWarning, match="axis . of 'x'") as seen:
        for _ in range(2):
            out = np.asarray(op(x, outs=[jax.ShapeDtypeStruct(x.shape, x.dtype)])[0])
    assert len(seen) == 2
    assert_array_equal(out, laplacian(x))


def test_the_error_has_the_fields_own_name_and_the_index_as_written():
    class Board:
        cells = ti.field(int, (3, 8), offset=(0, -4))

    @ti.func
    def mark(where: ti.template(), at):
        where[0, at] = 1

    @ti.kernel
    def run(at: int) -> int:
        mark(Board.cells, at)
        return 0

    wanted = r"index 4 is out of range for axis 1 of 'Board.cells', which runs from -4 to 3 .*zero"
    with pytest.raises(IndexError, match=wanted):
        run(4)


@pytest.mark.cpu_only
def test_a_race_is_named_by_the_index_as_written():
    ti.init(debug=True)
    cells, keys = ti.field(int, 4, offset=-9), ti.field(int, 2)
    keys.fill(-7)

    @ti.kernel
    def scatter():
        for i in keys:
            cells[keys[i]] = i

    assert "race on cells[-7]:" in warnings_of(scatter)[0][1]
