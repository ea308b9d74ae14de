"""ti.ndarray, and the memory behind it and fields, on the host and on the GPU."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import Arr1

import treadle as ti
from treadle import _storage


@pytest.fixture(params=["host", "device"])
def anywhere(request):
    if request.param == "device":
        request.getfixturevalue("cuda")


@ti.kernel
def double(x: Arr1):
    for i in x:
        x[i] *= 2


def test_ndarray_is_shared_with_kernels(anywhere):
    x = ti.ndarray(ti.i32, 5)
    assert x.to_numpy().tolist() == [0] * 5
    x.from_numpy(np.arange(5.0))
    x[0] = 7
    double(x)
    assert (x[4], x.to_numpy().tolist()) == (8, [14, 2, 4, 6, 8])
    twin = copy.deepcopy(x)
    for value in (3, 0):
        x.fill(value)
        assert x.to_numpy().tolist() == [value] * 5
    assert twin[0] == 14


def test_views_leave_their_gaps_alone(anywhere):
    whole, expected = _storage.zeros(ti.i16, (3, 4)), np.arange(12).reshape(3, 4)
    whole.from_numpy(expected)
    whole.view((3,), (8,), 2).fill(0)
    expected[:, 1] = 0
    turned = whole.view((4, 3), (2, 8))
    turned.at((2,)).from_numpy([-1, -2, -3])
    turned.set((3, 1), 50)
    expected[:, 2], expected[1, 3] = [-1, -2, -3], 50
    assert_array_equal(whole.to_numpy(), expected)
    assert_array_equal(turned.to_numpy(), expected.T)
    with pytest.raises(ValueError, match="inside"):
        whole.view((13,), (2,))


@pytest.mark.parametrize("shape", [(), 0, (2, 0, 3)])
def test_arrays_with_one_element_or_none(anywhere, shape):
    x = ti.ndarray(ti.f64, shape)
    x.fill(1.5)
    assert_array_equal(x.to_numpy(), np.full(shape, 1.5), strict=True)


@pytest.mark.cpu_only
def test_arrays_outlive_a_change_of_arch(emulated):
    on_host = ti.ndarray(int, 2)
    ti.init(arch=ti.cuda, enable_fallback=False)
    on_device = ti.ndarray(int, 2)
    for x in (on_host, on_device):
        x.fill(1)
        double(x)
    ti.init(arch=ti.cpu)
    assert on_host[1] == on_device[1] == 2
    with pytest.raises(ValueError, match="'x' is in the GPU's memory"):
        double(on_device)


def test_a_copy_keeps_its_layout_and_its_views(anywhere):
    x = ti.Vector.field(3, ti.i32, 4)
    x.fill([1, 2, 3])
    both = x, x.get_scalar_field(1)
    for twin, column in copy.deepcopy(both), pickle.loads(pickle.dumps(both)):
        twin[2] = [7, 8, 9]
        assert column.to_numpy().tolist() == [2, 2, 8, 2] and twin.get_scalar_field(0)[2] == 7
        assert twin._storage.strides == (4, 16) and x[2] == [1, 2, 3]


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("x[0] = np.int64(300)", OverflowError),
        ("x.fill(np.int64(-1))", OverflowError),
        ("v[0] = ti.Vector([300, 1])", OverflowError),
        ("v[0][1] = np.int64(300)", OverflowError),
        ("v[0] = 300", OverflowError),
        ("f[0] = None", TypeError),
        ("f[0] = '3'", TypeError),
        ("f[0.5]", TypeError),
        ("m[0][0][1] = 9", IndexError),
    ],
)
def test_an_assignment_that_would_not_be_stored_is_refused(anywhere, line, error):
    names = {"x": ti.field(ti.u8, 1), "v": ti.Vector.field(2, ti.u8, 1), "f": ti.field(float, 1)}
    with pytest.raises(error):
        exec(line, {"np": np, "ti": ti, "m": ti.Matrix.field(2, 2, float, 1), **names})


@pytest.mark.cpu_only
@pytest.mark.parametrize("components", [(), (3,)])
def test_spreading_a_large_field_over_the_threads_changes_no_value(components):
    x = (ti.Vector.field if components else ti.field)(*components, ti.u8, (3000, 1501))
    np.asarray(x)[::2] = 7
    want = x.to_numpy()
    x._spread_pages()
    np.testing.assert_array_equal(x.to_numpy(), want)
