"""A kernel keeps no template argument alive, and keeps its code for those that live."""

import gc
import types
import weakref

import numpy as np
import pytest

import treadle as ti


class Owner:
    """It is in a cycle with its part, which the kernel reads too."""

    def __init__(self, x):
        self.part = types.SimpleNamespace(owner=self, fields=[x])

    def get(self):
        return self.part.fields[0]

    @ti.kernel
    def set(self):
        self.part.fields[0][0] = 1


class Slotted:
    __slots__ = ("x",)

    def __init__(self, x):
        self.x = x


FORMS = {
    "t[0]": lambda x: (x, 1),
    "t[1][0]": lambda x: [0, (x,)],
    "t['x']": lambda x: {"x": x},
    "t.x": Slotted,
    "t.part.owner.get()": Owner,
    "t()": lambda x: lambda: x,
    "(t)()": lambda x: Owner(x).get,
}


@pytest.mark.parametrize("path", FORMS)
def test_argument_is_freed_once_dropped_and_not_before(path, capsys):
    text = f"def k(t: ti.template()):\n ti.static_print()\n {path}[0] += 1"
    kernels = [ti.kernel_from_source(text) for _ in range(2)]
    x = ti.field(int, 1)
    given = FORMS[path](x)
    for k in 2 * kernels:
        k(given)
        gc.collect()
    assert (x[0], capsys.readouterr().out) == (4, "\n\n")
    alive = weakref.ref(x)
    del x, given
    gc.collect()
    assert alive() is None


def test_tuple_that_is_written_out_at_each_call_compiles_once(capsys):
    k = ti.kernel_from_source("def k(t: ti.template()):\n ti.static_print()\n t[0][0] += t[1][0]")
    x, table = ti.field(int, 1), np.array([2])
    for _ in range(3):
        k((x, table))
        gc.collect()
    assert (x[0], capsys.readouterr().out) == (6, "\n")
    alive = weakref.ref(table)
    del table
    gc.collect()
    assert alive() is None


def test_method_leaves_no_trace_in_its_object():
    owner = Owner(ti.field(int, 1))
    owner.set()
    assert list(vars(owner)) == ["part"] and owner.get()[0] == 1
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None
