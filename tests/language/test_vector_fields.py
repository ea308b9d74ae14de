"""Fields and arrays of vectors, matrices and structs, and their layouts."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treadle as ti
from treadle.math import mat2, vec2, vec3


@pytest.mark.parametrize("options", [{}, {"layout": ti.Layout.AOS}, {"order": "ji"}])
def test_layouts_give_one_result(options, rng):
    v = ti.Vector.field(2, ti.f32, (9, 37), **options)
    m = ti.Matrix.field(3, 2, ti.f32, (9, 37), **options)
    out = vec3.field(shape=(9, 37), **options)

    @ti.kernel
    def k():
        for index in ti.grouped(v):
            out[index] = m[index] @ v[index]
            out[index][index.x % 3] += index.y

    vs, ms = rng.normal(size=(9, 37, 2)), rng.normal(size=(9, 37, 3, 2))
    v.from_numpy(vs)
    m.from_numpy(ms)
    k()
    expected = np.einsum("ijab,ijb->ija", ms, vs)
    expected[np.arange(9), :, np.arange(9) % 3] += np.arange(37)
    assert_allclose(out.to_numpy(), expected, atol=1e-5)


@pytest.mark.cpu_only
def test_loops_over_vector_fields_use_plain_vector_loads():
    x, v = vec3.field(shape=4096), vec3.field(shape=4096)

    @ti.kernel
    def k():
        for i in x:
            x[i] += v[i].normalized()

    assert "lanes" in k.explain()
    assert "gather" not in k.inspect(stage="llvm")
    assert np.from_dlpack(x).strides[0] == 4


def test_host_access():
    x = ti.Vector.field(3, ti.i32, 4)
    m = ti.Matrix.field(2, 2, ti.f32, ())
    x.fill([1, 2, 3])
    x[1] = ti.Vector([4, 5, 6])
    x[2][0] = 7
    x[2].y += 6
    x[0], x[3] = x[1], x[0]
    m[None] = [[1, 2], [3, 4]]
    m[None][1, 0] *= 2
    assert x.to_numpy().tolist() == [[4, 5, 6], [4, 5, 6], [7, 8, 3], [1, 2, 3]]
    assert m[None].to_list() == [[1, 2], [6, 4]]
    assert (x.shape, x.n, m.shape, m.m, x.dtype) == ((4,), 3, (), 2, ti.i32)
    assert x.get_scalar_field(1).to_numpy().tolist() == [5, 5, 8, 2]
    twin = ti.Vector.field(3, ti.f64, 4)
    twin.copy_from(x)
    assert_array_equal(twin.to_numpy(), x.to_numpy())
    with pytest.raises(ValueError, match="shape"):
        m[None] = [1, 2]
    with pytest.raises(IndexError):
        x[4]


def test_scatter_through_a_static_neighbourhood(rng, says):
    points, grid = vec2.field(shape=5000), vec2.field(shape=(8, 8))

    @ti.kernel
    def k():
        grid.fill(1)
        for p in points:
            for offset in ti.static(ti.grouped(ti.ndrange(2, (1, 3)))):
                grid[int(points[p]) + offset] += offset * [0.5, 2.0][offset.x]

    values = rng.uniform(0, 5.9, (5000, 2))
    points.from_numpy(values)
    k()
    expected = np.ones((8, 8, 2))
    for offset in [(0, 1), (0, 2), (1, 1), (1, 2)]:
        cells = tuple((values.astype(int) + offset).T)
        np.add.at(expected, cells, np.multiply(offset, [0.5, 2.0][offset[0]]))
    assert_array_equal(grid.to_numpy(), expected)
    says(k.explain(), "a private copy per thread")


def test_many_components_and_a_component_of_a_template(rng):
    @ti.kernel
    def k(x: ti.template()):
        for i in x:
            x.get_scalar_field(8)[i] = x[i].sum()

    for _ in range(2):
        x, values = ti.Vector.field(9, ti.i32, 1024), rng.integers(0, 9, (1024, 9))
        x.from_numpy(values)
        k(x)
        values[:, 8] = values.sum(1)
        assert_array_equal(x.to_numpy(), values)


def test_a_grouped_index_and_a_vector_parameter_are_copies():
    x = ti.field(ti.f32, (3, 20))

    @ti.kernel
    def k(step: vec2):
        step.y += 1
        for index in ti.grouped(ti.ndrange(2, 20)):
            index[0] += 1
            x[index] = index.dot(step)

    k([100, 0])
    assert_array_equal(x.to_numpy(), [np.zeros(20), np.arange(100, 120), np.arange(200, 220)])


def test_reset_restores_the_default_types_and_keeps_fields():
    ti.init(default_fp=ti.f64, default_ip=ti.i64)
    wide = vec2.field(shape=()), ti.math.uvec2.field(shape=())
    ti.reset()
    assert [x.dtype for x in (*wide, vec2.field(shape=()))] == [ti.f64, ti.u64, ti.f32]
    assert [ti.types.is_integral(x.dtype) for x in wide] == [False, True]
    assert wide[0][None].to_list() == [0, 0]


def test_offsets():
    x = ti.Vector.field(2, ti.i32, (3, 4), offset=(-1, 10))

    @ti.kernel
    def k(row: ti.i32) -> ti.i32:
        for i, j in x:
            x[i, j] = i, j
        return x[row, 12].sum()

    assert k(-1) == 11
    assert x[1, 13].to_list() == [1, 13]
    assert_array_equal(x.to_numpy(), np.moveaxis(np.mgrid[-1:2, 10:14], 0, -1))
    with pytest.raises(IndexError):
        k(2)
    with pytest.raises(IndexError):
        x[0, 0]


def test_array_arguments_take_their_elements_from_the_annotation_or_the_array():
    @ti.kernel
    def stated(a: ti.types.ndarray(mat2, ndim=1)):
        for i in a:
            a[i] = a[i].transpose() + a.shape[0]

    @ti.kernel
    def unstated(a: ti.types.ndarray(ndim=1)):
        for i in a:
            a[i] += a[i].n

    values = np.arange(20, dtype=np.float32).reshape(5, 2, 2)
    ours, expected = ti.Matrix.ndarray(2, 2, ti.f32, 5), values.transpose(0, 2, 1) + 5
    ours.from_numpy(values)
    for array in (values, ours):
        stated(array)
    assert_array_equal([values, ours.to_numpy()], [expected, expected])
    for n in (2, 3):
        vectors = ti.Vector.ndarray(n, ti.i32, 4)
        unstated(vectors)
        assert vectors[3].to_list() == [n] * n
    with pytest.raises(ValueError, match="whose shape ends in 2, 2"):
        stated(np.zeros((5, 2, 3), np.float32))


def test_dense_trees():
    a, b, c = ti.field(ti.i32), ti.Vector.field(2, ti.i32), ti.field(ti.i32)
    with pytest.raises(RuntimeError, match="no shape yet"):
        a.to_numpy()
    ti.root.dense(ti.ij, (2, 3)).dense(ti.ij, 4).place(a, b)
    ti.root.place(c)

    @ti.kernel
    def k():
        for index in ti.grouped(a):
            b[index] = index
        for index in ti.grouped(c):
            c[index] = b[7, 11].sum()
        for i, j in a.parent(2):
            a[4 * i, 4 * j] = 1

    k()
    assert (a.shape, b.shape, c[None]) == ((8, 12), (8, 12), 18)
    assert np.argwhere(a.to_numpy()).tolist() == [[i, j] for i in (0, 4) for j in (0, 4, 8)]
    with pytest.raises(RuntimeError, match="placed again"):
        ti.root.place(c)


def test_components_placed_one_by_one():
    v = ti.Vector.field(2, ti.i32)
    x, y = v.get_scalar_field(0), v.get_scalar_field(1)
    ti.root.dense(ti.i, 3).place(x)
    with pytest.raises(ValueError, match="one shape"):
        ti.root.dense(ti.i, 4).place(y)

    @ti.kernel
    def k():
        for i in v:
            x[i] = i
            y[i] = v[i].x + 1

    k()
    assert v.to_numpy().tolist() == [[0, 1], [1, 2], [2, 3]]


@ti.dataclass
class Ball:
    centre: vec2
    radius: float
    hits: ti.i32

    @ti.func
    def covers(self, point):
        return (point - self.centre).norm() < self.radius

    @ti.func
    def grow(self, by):
        self.radius += by


Pair = ti.types.struct(first=Ball, weight=ti.f64)


def test_struct_fields_and_methods():
    balls = Ball.field(shape=40)

    @ti.kernel
    def k(point: vec2):
        for i in balls:
            balls[i] = Ball(vec2(i, 0), radius=1)
            twin = balls[i]
            twin.grow(100)
            balls[i].grow(1.5)
            balls.hits[i] += balls[i].covers(point)

    k([10, 0])
    assert np.flatnonzero(balls.to_numpy()["hits"]).tolist() == [8, 9, 10, 11, 12]
    balls[3].centre.y = 4
    balls[3].hits = 2
    assert balls[3].to_dict() == {"centre": [3, 4], "radius": 2.5, "hits": 2}
    balls[0] = Ball(radius=2)
    assert balls.radius[0] == 2


def test_structs_in_python_are_values():
    points = ti.Struct.field({"at": vec2, "mass": float}, shape=2)
    first = copy.copy(points[0])
    outer = ti.Struct(inner=first)
    first.at.x, outer.inner.mass = 4, 5
    assert (points[0].at.x, first.mass, outer.inner.at.x) == (0, 0, 0)
    assert points[0] == points[1] != first


def test_structs_as_arguments_results_and_constants():
    extra = ti.Struct(amount=0.25)

    @ti.kernel
    def k(pair: Pair, flag: ti.i32) -> Pair:
        result = pair if flag else Pair()
        result.first.hits = 2.9  # A member keeps its declared type.
        result.weight += extra.amount + result.first.hits
        return result

    pair = Pair(Ball([1, 2], 3), 0.1)
    assert k(pair, 1).to_dict() == {
        "first": {"centre": [1, 2], "radius": 3, "hits": 2},
        "weight": 0.1 + 2.25,
    }
    extra.amount = 1
    assert k(pair, 0).weight == 3
    with pytest.raises(ti.CompileError, match="did you mean 'radius'"):
        ti.kernel_from_source("def k(): Ball().raduis", globals())()


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ("ti.root.hash(ti.i, 4)", "hashed levels"),
        ("ti.aot.Module", "modules compiled ahead of time"),
        ("ti.simt.subgroup", "subgroups"),
        ("ti.types.texture(2)", "textures"),
    ],
)
def test_missing_features_are_named(text, feature):
    with pytest.raises(NotImplementedError, match=f"not supported: treadle has no {feature}"):
        eval(text)
    if not any(word in text for word in ("field", "ndarray", "init")):
        with pytest.raises(ti.CompileError, match=f"not supported: treadle has no {feature}"):
            ti.kernel_from_source(f"def k(): {text}")()


@pytest.mark.parametrize("line", ["import treadle.aot", "from treadle import aot"])
def test_importing_a_missing_feature_names_it(line):
    with pytest.raises(ImportError, match="not supported: treadle has no"):
        exec(line)
