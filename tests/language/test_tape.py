"""ti.ad.Tape, against derivatives worked out by hand or by complex steps through NumPy."""

import gc
import os
import threading
import weakref

import numpy as np
import pytest
from gradient_support import Any, field, loss_field, slopes

import treadle as ti
import treadle.fft

X = np.array([0.3, -0.7, 1.1, 0.5])


@ti.kernel
def sine_in_place(x: Any, start: int, stop: int):
    for i in range(start, stop):
        x[i] = ti.sin(x[i])


@ti.kernel
def multiply(a: Any, b: Any):
    for i in a:
        a[i] *= b[i]


@ti.kernel
def add_squares(x: Any, loss: Any):
    for i in x:
        loss[None] += x[i] ** 2


@ti.kernel
def add_gathered(out: Any, x: Any, indices: Any):
    for i in out:
        out[i] += ti.cos(x[indices[i]])


@ti.kernel
def advance(rows: Any, t: int, x: Any):
    for i in x:
        rows[t + 1, i] = rows[t, i] * ti.cos(x[i]) + ti.sin(rows[t, i])


@ti.kernel
def add_row(x: Any, rows: Any, t: int):
    for i in x:
        x[i] += rows[t, i] * rows[t, i]


def close(array, expected):
    np.testing.assert_allclose(array.to_numpy(), expected, rtol=1e-9, atol=1e-12)


def sines(x, count):
    for _ in range(count):
        x = np.sin(x)
    return x


def test_an_update_in_place_has_its_gradient_and_keeps_its_result():
    x, loss = field(X), loss_field()
    with ti.ad.Tape(loss):
        for _ in range(3):
            sine_in_place(x, 0, 4)
        add_squares(x, loss)
    close(x.grad, slopes(lambda x: (sines(x, 3) ** 2).sum(), X))
    close(x, sines(X, 3))
    close(loss, (sines(X, 3) ** 2).sum())


def test_entry_clears_the_loss_and_the_gradients():
    x, array, loss = field(X), ti.ndarray(ti.f64, 4, needs_grad=True), loss_field()
    array.from_numpy(X)
    for clears, factor in (True, 2), (True, 2), (False, 4):
        with ti.ad.Tape(loss, clear_gradients=clears, validation=True):
            add_squares(x, loss)
            add_squares(array, loss)
        close(loss, 2 * (X**2).sum())
        close(x.grad, factor * X)
        close(array.grad, factor * X)
    ti.ad.clear_all_gradients()
    close(x.grad, 0)


def test_an_exception_skips_the_backward_pass():
    x, loss = field(X), loss_field()
    with pytest.raises(KeyError), ti.ad.Tape(loss):
        add_squares(x, loss)
        raise KeyError
    close(x.grad, 0)
    with ti.ad.Tape(loss):
        add_squares(x, loss)
    close(x.grad, 2 * X)


# ---- Random programs, in which anything is overwritten ----

N, ROWS = 5, 7


class OnTape:
    """The steps of a program on treadle's arrays. `InNumpy` has the same in complex numbers."""

    sine, multiply, add_gathered = map(staticmethod, (sine_in_place, multiply, add_gathered))
    advance, add_row = staticmethod(advance), staticmethod(add_row)
    fill = staticmethod(lambda x, value: x.fill(value))
    load = staticmethod(lambda x, values: x.from_numpy(values))
    copy = staticmethod(lambda x, y: x.copy_from(y))


class InNumpy:
    fill = load = copy = staticmethod(lambda x, values: x.__setitem__(..., values))

    @staticmethod
    def sine(x, start, stop):
        x[start:stop] = np.sin(x[start:stop])

    @staticmethod
    def multiply(a, b):
        a *= b

    @staticmethod
    def add_gathered(out, x, indices):
        out += np.cos(x[indices])

    @staticmethod
    def advance(rows, t, x):
        rows[t + 1] = rows[t] * np.cos(x) + np.sin(rows[t])

    @staticmethod
    def add_row(x, rows, t):
        x += rows[t] ** 2


def run_program(seed, do, vectors, rows, indices):
    random, table = np.random.default_rng(seed), np.linspace(0.5, 1.5, 2 * N)
    views = table[:N], table[::2], table[::-1][2 : N + 2]
    for _ in range(60):
        a, b = (vectors[k] for k in random.permutation(3)[:2])
        i, j = sorted(map(int, random.integers(0, N, 2)))
        t, value = int(random.integers(ROWS - 1)), random.uniform(0.3, 1)
        match random.integers(24):
            case 0 | 1 | 2:
                do.multiply(a, b)
                do.sine(a, 0, N)
            case 3 | 4:
                do.multiply(a, views[t % 3])
            case 5:
                table[i + t % 2 * N] = value
            case 6:
                sine_in_place(views[t % 3], i, j + 1)
            case 7 | 8 | 9:
                do.add_gathered(a, b, indices)
            case 10:
                indices[i] = j
            case 11 | 12 | 13:
                do.advance(rows, t, a)
            case 14 | 15 | 16:
                do.add_row(a, rows, t)
                do.sine(a, 0, N)
            case 17:
                a[i] = value
            case 18:
                rows[t, i : j + 1 : 2] = value
            case 19:
                do.copy(a, b)
            case 20 if t < 3:
                do.fill(a, value)
            case 20:
                do.load(a, random.uniform(0.3, 1, N))
            case _:
                do.sine(a, i, j + 1)
    return table


def check_program(seed, limit):
    start = np.random.default_rng(seed).uniform(0.3, 1, (3 + ROWS, N))

    def in_numpy(values):
        values = values.copy()
        table = run_program(seed, InNumpy, values[:3], values[3:], np.arange(N))
        return values, table

    vectors = [field(start[0]), field(start[1]), ti.ndarray(ti.f64, N, needs_grad=True)]
    vectors[2].from_numpy(start[2])
    rows, indices, loss = field(start[3:]), ti.field(int, N), loss_field()
    indices.from_numpy(np.arange(N))
    if seed % 3 == 0 and ti.cfg.arch == ti.cpu:
        np.asarray(vectors[0])
    with ti.ad.Tape(loss, memory_limit=limit) as tape:
        table = run_program(seed, OnTape, vectors, rows, indices)
        for each in vectors:
            add_squares(each, loss)
    expected = slopes(lambda values: (in_numpy(values)[0][:3] ** 2).sum(), start)
    final, final_table = in_numpy(start)
    for k, each in enumerate([*vectors, rows]):
        close(each.grad, expected[k if k < 3 else slice(3, None)])
        close(each, final[k if k < 3 else slice(3, None)])
    np.testing.assert_allclose(table, final_table)
    return tape


FIRST, LAST = map(int, os.environ.get("TREADLE_TEST_SEEDS", "1:9").split(":"))
SEEDS = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(FIRST, LAST)]


@pytest.mark.filterwarnings("ignore:the tape needs at least")
@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.cpu_only), *SEEDS])
def test_random_programs(seed):
    whole = check_program(seed, None).peak_memory
    check_program(seed, [0, whole * 3 // 4, whole * 9 // 10][seed // 3 % 3 - 1])


# ---- Memory ----


def test_a_time_axis_saves_nothing():
    rows, x, loss = field(np.full((ROWS, 4), 0.5)), field(X), loss_field()
    with ti.ad.Tape(loss) as tape:
        for t in range(ROWS - 1):
            advance(rows, t, x)
    assert tape.peak_memory == 0


@pytest.mark.parametrize("states", [4, 6, 12, 200])
def test_checkpoints_keep_the_memory_under_the_limit(states):
    start = np.linspace(0.1, 1, 64)
    x, loss = field(start), loss_field()
    with ti.ad.Tape(loss, memory_limit=states * start.nbytes) as tape:
        for _ in range(40):
            sine_in_place(x, 0, 64)
        add_squares(x, loss)
    assert 0 < tape.peak_memory <= states * start.nbytes
    close(x.grad, slopes(lambda x: (sines(x, 40) ** 2).sum(), start))
    close(x, sines(start, 40))


def test_a_limit_that_cannot_be_kept_gives_a_warning():
    x, loss = field(X), loss_field()
    with pytest.warns(RuntimeWarning, match="needs at least") as seen:
        with ti.ad.Tape(loss, memory_limit=8):
            for _ in range(9):
                sine_in_place(x, 0, 4)
            add_squares(x, loss)
    assert seen[0].filename == __file__
    close(x.grad, slopes(lambda x: (sines(x, 9) ** 2).sum(), X))


@pytest.mark.slow
def test_a_replay_repeats_draws_and_neither_prints_nor_clears_gradients(capsys):
    x, w, loss = field(X), field(X), loss_field()

    @ti.kernel
    def shake():
        print("step")
        for i in x:
            x[i] = x[i] * w[i] * (1 + ti.random(ti.f64))
            w.grad[i] = 0

    with ti.ad.Tape(loss, memory_limit=6 * X.nbytes):
        for _ in range(20):
            shake()
        add_squares(x, loss)
    ti.sync()
    assert capsys.readouterr().out == "step\n" * 20
    close(x.grad, 2 * x.to_numpy() ** 2 / X)
    close(w.grad, 40 * x.to_numpy() ** 2 / X)


def test_a_tape_that_has_ended_holds_no_array():
    x, loss = ti.ndarray(ti.f64, 4, needs_grad=True), loss_field()
    with ti.ad.Tape(loss) as tape:
        add_squares(x, loss)
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None and tape.loss is loss


# ---- Writes from Python ----


@pytest.mark.slow
def test_writes_to_parts_of_vectors_and_structs():
    v = ti.Vector.field(2, ti.f64, 4, offset=-1, needs_grad=True)
    balls = ti.Struct.field({"mass": ti.f64, "count": int}, 4, offset=-1, needs_grad=True)
    start, loss = np.arange(1.0, 9).reshape(4, 2), loss_field()
    v.from_numpy(start)
    balls.fill({"mass": 3, "count": 1})

    @ti.kernel
    def add_energy():
        for i in v:
            loss[None] += balls[i].count * balls[i].mass * v[i].norm_sqr()

    with ti.ad.Tape(loss):
        add_energy()
        v[-1] = [0, 1]
        v[0].y = 2
        v.get_scalar_field(0)[1] = 3
        balls[2].mass = 5
        balls[1] = {"mass": 4, "count": 2}
        add_energy()
    kept, factors = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]), np.array([[3], [3], [8], [5]])
    close(v.grad, 6 * start + 2 * factors * kept * start)
    close(balls.mass.grad, [5 + 1, 25 + 13, 61, 113])
    close(v, [[0, 1], [3, 2], [3, 6], [7, 8]])


@pytest.mark.cpu_only
def test_a_change_through_a_numpy_view_is_undone_for_earlier_kernels():
    x, scale, loss = field(X), field(X + 2, needs_grad=False), loss_field()
    with ti.ad.Tape(loss):
        multiply(x, scale)
        np.asarray(scale)[1:] = 9
        add_squares(x, loss)
    close(x.grad, 2 * X * (X + 2) ** 2)
    close(scale, [X[0] + 2, 9, 9, 9])


def test_a_write_that_is_refused_changes_no_gradient():
    x, loss = field(X), loss_field()
    with ti.ad.Tape(loss):
        with pytest.raises(ValueError, match="broadcast"):
            x[1:] = np.zeros(2)
        add_squares(x, loss)
    close(x.grad, 2 * X)


# ---- Rules ----


def test_a_rule_stands_for_its_function():
    x, loss, seen = field(X), loss_field(), []

    @ti.ad.grad_replaced
    def energy(label, factor=1):
        add_squares(x, loss)
        return label

    @ti.ad.grad_for(energy)
    def _(label, factor=1):
        seen.append((label, x.to_numpy()))
        for _ in range(factor):
            add_squares.grad(x, loss)

    with ti.ad.Tape(loss):
        assert energy("first", factor=3) == "first"
        sine_in_place(x, 0, 4)
        energy("second")
    assert [label for label, _ in seen] == ["second", "first"]
    np.testing.assert_array_equal(seen[1][1], X)
    close(x.grad, 6 * X + np.sin(2 * X))


def test_nothing_is_saved_between_rules():
    x, loss = field(X), loss_field()
    step = ti.ad.grad_replaced(lambda: sine_in_place(x, 0, 4))
    ti.ad.grad_for(step)(lambda: None)
    with ti.ad.Tape(loss) as tape:
        step()
        step()
    assert tape.peak_memory == 0


def test_no_grad_leaves_gradients_alone_but_its_writes_are_undone():
    x, loss = field(X), loss_field()
    with ti.ad.Tape(loss):
        add_squares(x, loss)
        ti.ad.no_grad(sine_in_place)(x, 0, 4)
        add_squares(x, loss)
    close(x.grad, 2 * X + 2 * np.sin(X))


def test_misplaced_rules_are_refused():
    lonely = ti.ad.grad_replaced(lambda: None)
    with pytest.raises(RuntimeError, match="no function is marked"), ti.ad.Tape(loss_field()):
        lonely()
    with pytest.raises(RuntimeError, match="must be marked"):
        ti.ad.grad_for(lambda: None)
    with pytest.raises(RuntimeError, match="a kernel has a gradient"):
        ti.ad.grad_for(multiply)


# ---- The rest of the interface ----


def test_with_no_loss_the_caller_seeds_and_goes_back():
    x = field(X)
    with ti.ad.Tape() as tape:
        multiply(x, x)
        sine_in_place(x, 0, 4)
    x.fill(7)
    x.grad.from_numpy(np.arange(4))
    tape.grad()
    close(x.grad, np.arange(4) * 2 * X * np.cos(X**2))
    close(x, 7)
    with pytest.raises(RuntimeError, match="once"):
        tape.grad()


def test_grad_check_passes_a_right_gradient_and_fails_a_wrong_rule():
    x, loss = field(X), loss_field()
    with ti.ad.Tape(loss, grad_check=[x]):
        sine_in_place(x, 0, 4)
        x[0] = 2
        add_squares(x, loss)
    close(x, [2, *np.sin(X[1:])])
    close(x.grad, [0, *np.sin(2 * X[1:])])
    with pytest.raises(AssertionError, match="finite differences"):
        with ti.ad.Tape(loss, grad_check=[x]):
            ti.ad.no_grad(sine_in_place)(x, 0, 4)
            add_squares(x, loss)


def test_calls_from_other_threads_are_recorded():
    xs, loss = [field(X * k) for k in range(4)], loss_field()

    def work(x):
        for _ in range(5):
            sine_in_place(x, 0, 4)
        add_squares(x, loss)

    with ti.ad.Tape(loss):
        threads = [threading.Thread(target=work, args=[x]) for x in xs]
        for each in threads:
            each.start()
        for each in threads:
            each.join()
    for k, x in enumerate(xs):
        close(x.grad, slopes(lambda x: (sines(x, 5) ** 2).sum(), X * k))


def test_what_has_no_right_gradient_is_refused():
    x, y, loss = field(X), field(X), loss_field()
    for bad, message in (x, "one element"), (ti.field(float, ()), "no gradient"):
        with pytest.raises(RuntimeError, match=message), ti.ad.Tape(bad):
            pass
    with pytest.raises(RuntimeError, match="open already"), ti.ad.Tape(loss), ti.ad.Tape(loss):
        pass
    with pytest.raises(RuntimeError, match=r"kernel\.grad"), ti.ad.Tape(loss):
        add_squares.grad(x, loss)
    with pytest.raises(RuntimeError, match="values in a gradient"), ti.ad.Tape(loss):
        add_squares(x, loss)
        multiply(y, x.grad)
    with pytest.raises(ValueError, match="number of bytes"):
        ti.ad.Tape(loss, memory_limit=-1)


@pytest.mark.cpu_only
def test_a_kernel_that_failed_spoils_the_tape():
    x, loss = field(X), loss_field()
    with pytest.raises(RuntimeError, match="failed part of the way"), ti.ad.Tape(loss):
        with pytest.raises(IndexError):
            sine_in_place(x, 0, 9)


@pytest.mark.slow
def test_what_no_gradient_passes_through_is_refused():
    x, loss = field(X), loss_field()
    scale = ti.kernel_from_source("def scale(factor: float): x[0] *= factor", {"x": x})
    for call in (
        lambda: ti.algorithms.parallel_sort(x),
        lambda: ti.linalg.SparseMatrix(4, 4, dtype=ti.f64) @ x,
        lambda: treadle.fft.fft(x),
        lambda: scale(loss),
    ):
        with pytest.raises(RuntimeError, match="would not pass through"), ti.ad.Tape(loss):
            call()
    x.from_numpy(X)
    with ti.ad.Tape(loss):
        add_squares(x, loss)
        ti.ad.no_grad(ti.algorithms.parallel_sort)(x)
    close(x.grad, 2 * X)
    close(x, np.sort(X))


@pytest.mark.slow
@pytest.mark.cpu_only
def test_threads_share_the_copying_and_clearing_of_large_arrays():
    ti.init(cpu_max_num_threads=3)
    start = np.random.default_rng(0).random((601, 601, 2))
    v, loss = ti.Vector.field(2, ti.f64, (601, 601), needs_grad=True), loss_field()

    @ti.kernel
    def step(margin: int):
        for i, j in ti.ndrange((margin, 601), (margin, 601)):
            v[i, j] = ti.sin(v[i, j])
            loss[None] += v[i, j].sum()

    for margin in 0, 7:
        v.from_numpy(start)
        with ti.ad.Tape(loss) as tape:
            step(margin)
            step(margin)
        inside, slope = np.s_[margin:, margin:], np.zeros_like(start)
        slope[inside] = (np.cos(start) * (1 + np.cos(np.sin(start))))[inside]
        close(v.grad, slope)
        assert tape.peak_memory == 3 * start[inside].nbytes


@pytest.mark.slow
def test_arithmetic_on_elements_in_python_is_differentiated():
    def program(x, v, loss, add):
        x[0] += 1
        x[1], x[2] = x[2], x[1]
        x[3] = (2 - x[0] * x[1]) / x[2] + x[3] ** 2 - 3 ** -x[1]
        v[0] = [x[0], 2]
        v[0][1] *= x[3]
        v[1] = [v[0][0], v[0][1]]
        x[1:3] = v[1][-1] + v[1][0]
        add(x, loss)
        loss[()] /= 4

    def in_numpy(x):
        loss = np.zeros((), x.dtype)
        program(x.copy(), np.zeros((2, 2), x.dtype), loss, lambda x, loss: loss.fill(x @ x))
        return loss[()]

    v = ti.Vector.field(2, ti.f64, 2, needs_grad=True, needs_dual=True)
    x, loss = field(X), loss_field()
    with ti.ad.Tape(loss):
        program(x, v, loss, add_squares)
        kept = abs(loss[None])
    close(x.grad, slopes(in_numpy, X))
    assert type(kept + 1) is float and kept == pytest.approx(in_numpy(X))

    x, loss = field(X), loss_field()
    with ti.ad.FwdMode(loss, x, [1, 2, 3, 4]):
        program(x, v, loss, add_squares)
    close(loss.dual, slopes(in_numpy, X) @ [1, 2, 3, 4])

    for line in "v[0] *= 2", "v[1] = v[0]", "v[0], v[1] = v[1], v[0]":
        with pytest.raises(RuntimeError, match="whole vectors"), ti.ad.Tape(loss):
            exec(line, {"v": v})
    with ti.ad.Tape(loss):
        v[0].norm()
        v[0] = ti.Vector([1, 2])
