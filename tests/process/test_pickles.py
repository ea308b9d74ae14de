"""Pickles of arrays, values and types: today's, and those that earlier releases wrote."""

import copy
import pickle
import pickletools

import numpy as np
import pytest
import storable
from numpy.testing import assert_array_equal
from support import ROOT

import treadle as ti
from treadle.math import vec2

SOURCES = {
    "unversioned": lambda: pickle.loads((ROOT / "tests/stored/unversioned.pickle").read_bytes()),
    "format 1": lambda: pickle.loads((ROOT / "tests/stored/format-1.pickle").read_bytes()),
    "fresh": lambda: pickle.loads(pickle.dumps(storable.everything())),
    "protocol 2": lambda: pickle.loads(pickle.dumps(storable.everything(), 2)),
    "converted": lambda: pickle.loads(pickle.dumps(SOURCES["unversioned"](), 5)),
    "deep copy": lambda: copy.deepcopy(storable.everything()),
}


@pytest.fixture(params=SOURCES)
def stored(request):
    return SOURCES[request.param]()


def test_arrays_keep_their_elements_and_work_in_kernels(stored):
    double_array = ti.kernel_from_source(
        "def k(x: ti.types.ndarray()):\n for i in ti.grouped(x): x[i] *= 2"
    )
    for name, like in storable.arrays().items():
        array = stored["arrays"][name]
        assert (type(array), array.dtype, array.shape) == (type(like), like.dtype, like.shape)
        (storable.double if isinstance(array, ti.Field) else double_array)(array)
        assert_array_equal(array.to_numpy(), 2 * like.to_numpy(), strict=True)
    arrays = stored["arrays"]
    assert arrays["shifted"][0, 5] == 8 and arrays["in_tree"].parent(2).shape == (2,)
    assert arrays["vectors"].unit == "metres"
    assert stored["column"] is arrays["vectors"].get_scalar_field(1) and stored["column"][1] == 8


def test_structs_and_objects_work_in_kernels(stored):
    weight = ti.kernel_from_source(
        "def k() -> float: return balls[6].ball.weight() + balls[6].ball.at.y + loose.b.c.y", stored
    )
    assert weight() == 26 and stored["balls"][6].tag == 9
    stored["counter"].advance()
    assert stored["counter"].counts.to_numpy().tolist() == [4, 8, 12]
    assert stored["counter"].layout is ti.Layout.AOS


def test_fields_with_no_shape_can_be_placed(stored):
    vectors, component, balls = stored["waiting"]
    ti.root.dense(ti.i, 2).place(vectors, balls)
    vectors[1], balls[1].mass = [1, 2], 3
    assert component[1] == 2 and balls[1].weight() == 30


def test_a_destroyed_field_stays_so():
    x, builder = ti.field(int), ti.FieldsBuilder()
    builder.dense(ti.i, 2).place(x)
    builder.destroy()
    with pytest.raises(RuntimeError, match="destroyed"):
        pickle.loads(pickle.dumps(x))[0]


def test_values_and_types(stored):
    vector, matrix, struct = stored["elements"]
    stored["arrays"]["vectors"].fill(0)
    assert vector.to_list() == [3, 4, 5] and matrix.to_list() == [[6, 7, 8], [9, 10, 11]]
    assert struct.to_dict() == {"ball": {"mass": 2, "at": [3, 4]}, "tag": 9}
    huge, row, ball = stored["values"]
    assert huge.to_list() == [2**63, 1] and ball.weight() == 15
    assert_array_equal(row.to_numpy(), np.float32([[0.1, 2]]), strict=True)
    half, pair, column, kind, annotation = stored["types"]
    assert half is ti.f16 and pair.dtype is ti.u32 and column(1).get_shape() == (2, 1)
    assert kind(mass=3).weight() == 30 and annotation.element_shape == (2,)
    ti.init(default_fp=ti.f64)
    assert column.dtype is ti.f64


def test_a_pickle_names_nothing_private():
    things = storable.everything()
    del things["counter"]
    data = pickle.dumps(things)
    words = {word for _, word, _ in pickletools.genops(data) if isinstance(word, str)}
    assert {"treadle", "restore"} <= words
    assert not [word for word in words if word.startswith("_") or "._" in word]


def test_a_later_format_is_refused():
    data = pickle.dumps(vec2.field(shape=2), 0)
    for later in data.replace(b"(I1\n", b"(I2\n"), data.replace(b"Vfield\n", b"Vtexture\n"):
        with pytest.raises(pickle.UnpicklingError, match="needs a later treadle"):
            pickle.loads(later)
