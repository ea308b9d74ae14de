"""Kernels with thousands of fields, and with more scalars than fit in a GPU's parameters."""

import threading

import numpy as np
import pytest

import treadle as ti


def on_small_stack(work):
    outcome = []
    before = threading.stack_size(1 << 20)
    thread = threading.Thread(target=lambda: outcome.append(work()))
    thread.start()
    threading.stack_size(before)
    thread.join()
    return outcome[0]


def test_a_large_matrix_is_an_argument():
    @ti.kernel
    def shift(m: ti.types.matrix(24, 25, ti.f32), out: ti.types.ndarray(), by: ti.f32) -> ti.f32:
        for i in range(2):
            out[i] = m[23, 24] + i * by
        return m[20, 7] + m[20, 8] + m[0, 1]

    given, out = np.arange(600, dtype=np.float32).reshape(24, 25), np.zeros(2)
    assert on_small_stack(lambda: [shift(given, out, 1), shift(-given, out, 3)]) == [1016, -1016]
    assert out.tolist() == [-599, -596]


def test_a_repeated_call_has_many_results():
    @ti.kernel
    def multiples(n: ti.i32) -> ti.types.vector(100, ti.i32):
        return ti.Vector([n * k for k in range(100)])

    for n in range(8):
        assert multiples(n).to_list() == [n * k for k in range(100)]


@pytest.mark.cpu_only  # The emulator takes long to compile it.
def test_a_struct_field_has_many_members():
    names = [f"m{k}" for k in range(400)]
    table = ti.types.struct(**dict.fromkeys(names, ti.i32)).field(shape=3)
    table.m399[0], table.m7[0] = 5, 6

    @ti.kernel
    def copy(to: ti.i32):
        table[to] = table[0]

    on_small_stack(lambda: [copy(1), copy(2)])
    assert table.m399.to_numpy().tolist() == [5] * 3
    assert table.m7.to_numpy().tolist() == [6] * 3
    with pytest.raises(IndexError):
        copy(3)


@pytest.mark.cpu_only  # The emulator takes long to compile it.
def test_arrays_may_come_to_overlap_among_many_fields():
    fields = [ti.field(ti.i32, ()) for _ in range(300)]

    @ti.kernel
    def carry(source: ti.types.ndarray(), target: ti.types.ndarray()):
        for each in ti.static(fields):
            each[None] += 1
        for i in range(32):
            target[i] = source[i] + 1

    a, b = np.zeros(33, np.int32), np.zeros(33, np.int32)
    for _ in range(6):
        carry(a[:-1], b[1:])
    assert b.tolist() == [0] + [1] * 32
    carry(a[:-1], a[1:])
    assert a.tolist() == list(range(33))
    assert fields[-1][None] == 7


@pytest.mark.parametrize("count", [40, 200])
def test_any_two_of_many_arrays_may_overlap(count):
    names = [f"a{k}" for k in range(count)]
    chain = ti.kernel_from_source(
        f"def chain({', '.join(f'{name}: ti.types.ndarray()' for name in names)}):\n"
        f"    for i in range(32): a17[i] = {' + '.join(f'{name}[i]' for name in names[-3:])} + 1"
    )
    memory = np.zeros((count, 33), np.int32)
    for _ in range(6):
        chain(*memory[::-1, :-1])
    assert memory.sum() == 32
    memory[:] = 0
    arrays = list(memory[:, :-1])
    arrays[17] = memory[count - 2, 1:]
    chain(*arrays)
    assert memory[count - 2].tolist() == list(range(33))


def test_any_of_many_templates_may_be_another_field():
    names = [f"f{k}" for k in range(70)]
    bump = ti.kernel_from_source(
        f"def bump({', '.join(f'{name}: ti.template()' for name in names)}):\n"
        "    f69[None] = f68[None] + 1\n    f69[None] += f68[None]"
    )
    fields = [ti.field(ti.i32, ()) for _ in names]
    bump(*fields)
    bump(*fields[::-1])
    bump(*fields[:68], fields[5], fields[5])
    assert [each[None] for each in (fields[69], fields[0], fields[5])] == [1, 1, 2]


def test_a_message_has_many_numbers(capsys):
    @ti.kernel
    def show(n: ti.i32):
        print(ti.Vector([n + k for k in range(300)]))

    show(1)
    ti.sync()
    assert capsys.readouterr().out == f"{list(range(1, 301))}\n"
