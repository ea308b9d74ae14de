"""treadle.brain's products and conversions on NumPy arrays, against SciPy."""

import inspect
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from brain_cases import SHAPE, assert_close, cpu_only, entries, in_full, indptr_of, some_events
from support import last_line_of, write_script

import treadle as ti
import treadle.brain as bti

ROWS, COLUMNS = SHAPE
both_ways = pytest.mark.parametrize("transpose", [False, True])


def operand(rng, transpose, *batch):
    return rng.normal(size=(SHAPE[not transpose], *batch)).astype(np.float32)


def reference(data, row, col, transpose):
    matrix = sp.coo_array(
        (np.broadcast_to(data, row.shape).ravel(), (row.ravel(), col.ravel())), SHAPE
    )
    return matrix.T if transpose else matrix


@both_ways
@pytest.mark.parametrize("shared, index_type", [(False, np.int32), (True, np.int64)])
def test_csr_products(transpose, shared, index_type, rng):
    row, col = (each.astype(index_type) for each in entries(rng))
    data = rng.normal(size=1 if shared else len(row)).astype(np.float32)
    want = reference(data, row, col, transpose)
    for product, x in [
        (bti.csrmv, operand(rng, transpose)),
        (bti.csrmm, operand(rng, transpose, 19)),
        (bti.event_csrmv, some_events(rng, want.shape[1], np.float32 if shared else bool)),
        (bti.event_csrmm, some_events(rng, (want.shape[1], 40), bool if shared else np.int8, 0.05)),
    ]:
        got = product(data, col, indptr_of(row), x, shape=SHAPE, transpose=transpose)
        assert got.dtype == np.float32
        assert_close(got, want @ (x if product in (bti.csrmv, bti.csrmm) else (x != 0) * 1.0))


@pytest.mark.cpu_only
@both_ways
def test_short_rows_among_a_long_one(transpose, rng):
    row, col = entries(rng, count=150)
    row[:40], row[-9:] = 0, ROWS - 1
    data, x = rng.normal(size=150), operand(rng, transpose)
    want, options = reference(data, row, col, transpose), {"shape": SHAPE, "transpose": transpose}
    assert_close(bti.csrmv(data, col, indptr_of(row), x, **options), want @ x)
    assert_close(bti.event_csrmv(data, col, indptr_of(row), x > 0, **options), want @ (x > 0))


@pytest.mark.cpu_only
def test_a_wide_batch_with_busy_quiet_and_silent_rows(rng):
    (row, col), data = entries(rng), rng.normal(size=400)
    x = some_events(rng, (ROWS, 131), np.float32, rng.choice([0, 0.02, 0.6], (ROWS, 1)))
    want, options = reference(data, row, col, True), {"shape": SHAPE, "transpose": True}
    assert_close(bti.csrmm(data, col, indptr_of(row), x, **options), want @ x)
    assert_close(bti.event_csrmm(data, col, indptr_of(row), x, **options), want @ (x != 0))
    got = bti.event_csrmm([np.inf], [0], [0, 1], [[0] + [1] * 30], shape=(1, 1), transpose=True)
    assert got.tolist() == [[0] + [np.inf] * 30]


@both_ways
def test_coo_product_in_any_order(transpose, rng):
    row, col = entries(rng)
    row, data, x = rng.permutation(row), rng.normal(size=len(row)), operand(rng, transpose)
    got = bti.coomv(data, row, col, x, shape=SHAPE, transpose=transpose)
    assert_close(got, reference(data, row, col, transpose) @ x)


@both_ways
def test_fixed_number_products(transpose, rng):
    col = rng.integers(0, COLUMNS, (ROWS, 21)).astype(np.uint8)
    data, options = rng.normal(size=col.shape), {"shape": SHAPE, "transpose": transpose}
    row = np.indices(col.shape)[0]
    want, x = reference(data, row, col, transpose), operand(rng, transpose, 3)
    assert_close(bti.fcnmv(data, col, x[:, 0], **options), want @ x[:, 0])
    assert_close(bti.fcnmm(data, col, x, **options), want @ x)
    assert_close(bti.event_fcnmm(data, col, x > 0, **options), want @ (x > 0))
    shared = reference(0.5, row, col, transpose)
    assert_close(bti.event_fcnmv(0.5, col, x[:, 1] > 0, **options), shared @ (x[:, 1] > 0))


@both_ways
@pytest.mark.parametrize("share", [0.1, cpu_only(1)])
def test_dense_event_products(transpose, share, rng):
    weights = rng.normal(size=(70, 150))
    want = weights.T if transpose else weights
    events = some_events(rng, (want.shape[1], 35), np.float32, share)
    got = bti.event_densemv(weights, events[:, 0], transpose=transpose)
    assert_close(got, want @ (events[:, 0] != 0))
    assert_close(bti.event_densemm(weights, events, transpose=transpose), want @ (events != 0))


@pytest.mark.cpu_only
@both_ways
def test_products_large_enough_for_threads(transpose, rng):
    matrix = sp.random_array((3000, 3000), density=0.03, format="csr", rng=rng)
    want, x = matrix.T if transpose else matrix, rng.normal(size=3000)
    assert_close(bti.csrmv(matrix, x, transpose=transpose), want @ x)
    assert_close(bti.event_csrmv(matrix, x > 0, transpose=transpose), want @ (x > 0))


@pytest.mark.cpu_only
@both_ways
def test_scipy_matrices_of_any_format(transpose, rng):
    matrix, x = reference(rng.normal(size=400), *entries(rng), False), operand(rng, transpose)
    want = (matrix.T if transpose else matrix) @ x
    for each in matrix, matrix.tocsr(), matrix.tocsc(), sp.lil_matrix(matrix):
        assert_close(bti.csrmv(each, x, transpose=transpose), want)
        assert_close(bti.coomv(each, vector=x, shape=SHAPE, transpose=transpose), want)
        assert_close(bti.csr_to_dense(each), matrix.toarray())
    with pytest.raises(ValueError, match="the matrix has shape"):
        bti.csrmv(matrix, x, shape=(3, 3))


def test_adding_to_an_array_that_is_also_the_operand(rng):
    matrix, both = (
        sp.random_array((90, 90), density=0.2, format="csr", rng=rng),
        rng.random((2, 90)),
    )
    x = both[0]
    want = x + matrix.T @ x
    assert bti.csrmv(matrix, both[0], transpose=True, add_to=x) is x
    assert_close(x, want)
    with pytest.raises(TypeError, match="add_to holds int64"):
        bti.csrmv(matrix, x, add_to=np.zeros(90, np.int64))


@pytest.mark.cpu_only
def test_result_types():
    def product(data, x, operator=bti.csrmv):
        return operator(data, [0] * 3000, [0, 3000], x, shape=(1, 1))

    assert product(0.1, np.float32([1])).dtype == np.float32
    assert product(0.1, [True]) == pytest.approx(300, rel=1e-12)
    assert product(np.int32(2), np.float64([0.5]), bti.event_csrmv).dtype == np.int32
    assert product(np.int64(2), np.float32([0.25])) == np.float32(1500)
    half = product(np.float16(1), [True])
    assert half.dtype == np.float16 and half == 3000
    with pytest.raises(TypeError, match="complex"):
        product(1j, [1.0])


def test_a_sum_added_to_halves_goes_past_2048():
    count = 3000
    matrix = np.ones(count, np.float32), np.zeros(count, int), np.arange(count + 1)
    events = np.ones(count, bool)
    for _ in range(2):  # The second call has arguments like those of the first.
        total = np.full(1, 8, np.float16)
        got = bti.event_csrmv(*matrix, events, shape=(count, 1), transpose=True, add_to=total)
        assert got is total and total[0] == count + 8
    ring = np.zeros((1, 1), np.float16)
    assert bti.delayed_event_csrmv(*matrix, 0, events, ring, 0, shape=(count, 1))[0] == count


def test_a_silent_synapse_adds_nothing_even_if_infinite():
    for transpose in False, True:
        matrix = sp.csr_array(np.diag([np.inf, 2]))
        assert bti.event_csrmv(matrix, [False, True], transpose=transpose).tolist() == [0, 2]


@both_ways
def test_empty_matrices(transpose):
    for shape in (0, 0), (3, 0), (0, 3), (2, 3):
        x = np.ones(shape[not transpose])
        got = bti.csrmv([], [], [0] * (shape[0] + 1), x, shape=shape, transpose=transpose)
        assert got.tolist() == [0] * shape[transpose]


def test_arrays_that_live_where_kernels_run(rng):
    def upload(array):
        uploaded = ti.ndarray(array.dtype, array.shape)
        uploaded.from_numpy(array)
        return uploaded

    (row, col), data, events = entries(rng), rng.normal(size=400), some_events(rng, ROWS)
    arrays = [upload(each) for each in (data, col, indptr_of(row), events)]
    got = bti.event_csrmv(*arrays, shape=SHAPE, transpose=True)
    bti.event_csrmv(*arrays, shape=SHAPE, transpose=True, add_to=got)
    assert_close(got.to_numpy(), 2 * events @ in_full(data, row, col))


def test_conversions(rng):
    (row, col), data = entries(rng), rng.normal(size=400)
    indptr, shuffle = indptr_of(row), rng.permutation(400)
    np.testing.assert_array_equal(bti.csr_to_coo(col, indptr), (row, col))
    assert_close(bti.csr_to_dense(data, col, indptr, shape=SHAPE), in_full(data, row, col))

    indices, starts, order = bti.coo_to_csr(
        row[shuffle], col[shuffle], num_row=ROWS, return_order=True
    )
    np.testing.assert_array_equal(order, np.argsort(row[shuffle], kind="stable"))
    np.testing.assert_array_equal(indices, col[shuffle][order])
    np.testing.assert_array_equal(starts, indptr)
    assert len(bti.coo_to_csr(row, col, num_row=ROWS)) == 2

    indices, starts, order = bti.csr_to_csc(col, indptr, shape=SHAPE)
    by_column = sp.csc_array((data[order], indices, starts), SHAPE)
    assert_close(by_column.toarray(), in_full(data, row, col))
    for bad in -1, ROWS:
        with pytest.raises(ValueError, match=f"index {bad}, at position 1, is not in range"):
            bti.coo_to_csr([0, bad], [0, 0], num_row=ROWS)


@both_ways
@pytest.mark.parametrize("product", [cpu_only(bti.csrmv), bti.event_csrmv])
def test_malformed_values(transpose, product):
    ti.init(check_out_of_bound=False)
    around = np.zeros(30)

    def run(indices, indptr):
        x, out = np.array([1.0, 0, 1]), around[10:13]
        product(np.ones(3), indices, indptr, x, shape=(3, 3), transpose=transpose, add_to=out)

    for bad in -1, 3, 2**32 + 1:
        with pytest.raises(IndexError, match=f"(?s)malformed.*index {bad} is out of range"):
            run([0, 1, bad], [0, 1, 2, 3])
    for indptr, words in [
        ([0, 2, 1, 3], "decreases after position 1"),
        ([0, 9, 9, 3], "decreases after position 2"),
        ([1, 1, 2, 3], "starts at 1"),
        ([0, 1, 2, 4], "ends at 4, but there are 3 indices"),
    ]:
        with pytest.raises(ValueError, match=words):
            run([0, 1, 2], indptr)
    assert not around[:10].any() and not around[13:].any()


def test_a_bad_index_cannot_change_a_result_before_it_is_reported():
    def run(events):
        return bti.event_csrmv(1.0, [0, 7], [0, 1, 2], events, shape=(2, 2), transpose=True)

    assert run([True, False]).tolist() == [1, 0]
    with pytest.raises(IndexError, match="index 7 is out of range"):
        run([True, True])


@pytest.mark.parametrize(
    "change, error, words",
    [
        ({"data": [1.0, 2, 3]}, ValueError, r"data must have one element or shape \(2,\)"),
        ({"data": None}, TypeError, "data must be an array of numbers"),
        ({"indices": [0.0, 1]}, TypeError, "indices must hold integers"),
        ({"indices": [[0, 1]]}, ValueError, "indices must be 1-D"),
        ({"indptr": [0, 2]}, ValueError, "indptr has 2 elements, but 2 rows need 3"),
        ({"vector": [1.0, 2]}, ValueError, r"operand must have shape \(3,\)"),
        ({"vector": np.ones((3, 1))}, ValueError, r"operand must have shape \(3,\)"),
        ({"shape": None}, TypeError, "shape must be a pair"),
        ({"shape": (2, -3)}, ValueError, "negative"),
        ({"add_to": np.zeros(3)}, ValueError, r"add_to must have shape \(2,\)"),
    ],
)
def test_malformed_arguments(change, error, words):
    good = {"data": [1.0, 2], "indices": [0, 2], "indptr": [0, 1, 2], "vector": [1.0, 2, 3]}
    with pytest.raises(error, match=words):
        bti.csrmv(**good | {"shape": (2, 3)} | change)


@pytest.mark.cpu_only
class TestRepeatedCalls:
    """A call that is like an earlier one skips Python, and must come to the same."""

    @pytest.fixture(autouse=True)
    def matrix(self, rng):
        row, self.col = entries(rng, (45, 45))
        self.indptr, self.full = indptr_of(row, 45), in_full(1, row, self.col, (45, 45))

    def product(self, data, x, **options):
        return bti.csrmv(data, self.col, self.indptr, x, shape=(45, 45), **options)

    def test_values_are_not_remembered(self, rng):
        shared, results = np.zeros(1), []
        for weight in 2.0, 2.0, 3.0, 3, 2.0:
            shared[0], x = weight, rng.random(45)
            for data in weight, np.float64(weight), shared, np.full(400, weight):
                results.append((self.product(data, x), weight * self.full @ x))
                results.append((self.product(data, x, transpose=True), weight * x @ self.full))
        for got, want in results:
            assert_close(got, want)

    def test_overlap_and_faults_are_still_seen(self, rng):
        x, out = rng.random(45), np.zeros(45)
        for target in out, out, x[:], x:
            want = target + x @ self.full
            assert_close(self.product(1.0, x, transpose=True, add_to=target), want)
        with pytest.raises(ValueError, match="operand must have shape"):
            self.product(1.0, x[1:], transpose=True, add_to=out)
        self.indptr[5] = 500
        with pytest.raises(ValueError, match="indptr decreases"):
            self.product(1.0, x, transpose=True, add_to=out)

    def test_copies_and_seeds_are_fresh(self):
        weights, ones = np.zeros((3, 3)), np.ones(3)
        for _ in range(3):
            assert (bti.dense_on_pre(weights, ones > 0, ones) == 1).all()
        x = np.arange(999.0)
        assert (
            len({bti.jitc_mv_prob_homo(x, 1.0, 0.5, shape=(3, 999)).tobytes() for _ in "abc"}) == 3
        )

    def test_dense_matrices_are_fresh(self, rng):
        weights = rng.random((3, 1)) * np.ones(400)
        made = [bti.csr_to_dense(w, self.col, self.indptr, shape=(45, 45)) for w in weights]
        assert_close(np.array(made), weights[:, :1, None] * self.full)

    def test_operators_pass_for_functions(self):
        assert pickle.loads(pickle.dumps(bti.csrmv)) is bti.csrmv
        assert "indptr" in inspect.signature(bti.csrmv).parameters


@pytest.mark.cpu_only
def test_numpy_arrays_need_neither_jax_nor_scipy(tmp_path):
    body = """
        sys.modules["jax"] = sys.modules["scipy"] = None
        import treadle.brain as bti
        print(bti.event_csrmv(2.0, [1], [0, 1], [True], shape=(1, 2), transpose=True))
    """
    assert last_line_of(write_script(tmp_path, body)) == "[0. 2.]"


def test_a_sum_of_halves_in_our_own_array_passes_2048():
    events = ti.ndarray(ti.u1, 3000)
    events.fill(True)
    parts = np.ones(1, np.float16), np.zeros(3000, np.int32), np.arange(3001)
    got = bti.event_csrmv(*parts, events, shape=(3000, 1), transpose=True)
    assert got.to_numpy().tolist() == [3000]


def test_a_tape_refuses_an_operand_whose_gradient_would_be_lost():
    x, loss = ti.ndarray(ti.f32, 2, needs_grad=True), ti.field(ti.f32, (), needs_grad=True)
    with pytest.raises(RuntimeError, match="the operand has a derivative"), ti.ad.Tape(loss):
        bti.csrmv(1.0, [0, 1], [0, 1, 2], x, shape=(2, 2))
