"""A kernel compiled for a field as a template argument serves others like it, and holds none."""

import weakref

import pytest

import treadle as ti

pytestmark = pytest.mark.cpu_only


def test_fields_alike_share_one_compilation_and_are_freed(capsys):
    @ti.kernel
    def size(x: ti.template()) -> int:
        x[0] += 1
        ti.static_print(x.shape[0])
        return x.shape[0]

    for dtype, length in [(int, 3), (int, 3), (int, 4), (float, 3)]:
        x = ti.field(dtype, length)
        assert (size(x), x[0]) == (length, 1)
        alive = weakref.ref(x), weakref.ref(x._storage.memory)
        del x
        assert not any(reference() for reference in alive)
    assert capsys.readouterr().out.split() == ["3", "4", "3"]


def test_identity_still_counts():
    a, b, c = (ti.field(int, 1) for _ in range(3))
    weights = {a: 1, b: 2}

    @ti.kernel
    def which(x: ti.template(), y: ti.template()) -> int:
        return ti.static(x is y) + 10 * ti.static(x is c)

    @ti.kernel
    def weight(x: ti.template()) -> int:
        return weights[x]

    for _ in range(2):
        assert [which(a, b), which(a, a), which(c, a), which(b, a), which(c, c)] == [
            0,
            1,
            10,
            0,
            11,
        ]
        assert [weight(a), weight(b)] == [1, 2]
