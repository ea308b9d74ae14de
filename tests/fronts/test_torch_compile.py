"""Plain calls of kernels under torch.compile. `make test-all` installs PyTorch."""

import pickle

import numpy as np
import pytest
from support import Arr1

import treadle as ti

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.cpu_only, pytest.mark.slow]


def compiled(function, fullgraph=True, **options):
    return torch.compile(function, fullgraph=fullgraph, **{"backend": "aot_eager"} | options)


@ti.kernel
def scale(x: Arr1, gain: ti.f32, out: Arr1):
    for i in x:
        out[i] += gain * x[i]


@ti.kernel
def power(x: Arr1, n: ti.template()) -> ti.f32:
    total = 0.0
    for i in x:
        x[i] = x[i] ** n
        total += x[i]
    return total


@ti.kernel
def accumulate(x: Arr1, total: ti.template()):
    total[None] = 2 * total[None] + x[0]


class Model:
    gain = 2.0

    @ti.kernel
    def apply(self, x: Arr1):
        for i in x:
            x[i] *= self.gain


def test_a_call_takes_its_place_among_the_operations():
    def function(x, gain):
        out = torch.ones_like(x)
        before = out + 1
        scale(x + 1, gain, out)
        scale(out=x[::2], x=out[1::2], gain=-1)
        return out * before

    fast = compiled(function, dynamic=True)
    for size, gain in ((4, 2.0), (6, 0.5), (8, -3.0)):
        x, start = torch.arange(float(size)), np.arange(size)
        out = 1 + gain * (start + 1)
        assert fast(x, gain).tolist() == (2 * out).tolist()
        assert x[::2].tolist() == (start[::2] - out[1::2]).tolist()


def test_a_result_and_a_template():
    fast = compiled(lambda x, n: x * power(x + 1, n))
    for n in (1, 2, 3):
        assert fast(torch.tensor([1.0, 2.0]), n).tolist() == [k * (2**n + 3**n) for k in (1, 2)]


def test_a_complex_tensor_is_written():
    @ti.kernel
    def turn(z: Arr1):
        for i in z:
            z[i] *= 1j

    z = torch.ones(2, dtype=torch.complex64)
    compiled(lambda z: turn(z))(z)
    assert z.tolist() == [1j, 1j]


def test_calls_that_change_only_a_field_all_run_in_order():
    total = ti.field(ti.f32, ())

    def function(x):
        accumulate(x, total)
        accumulate(x + 1, total)
        accumulate(x, total)

    compiled(function)(torch.ones(1))
    assert total[None] == 9


def test_a_method_follows_its_object():
    model = Model()
    fast = compiled(lambda x: (model.apply(x), x + 1)[1])
    assert fast(torch.ones(1)).item() == 3
    model.gain = 5.0
    assert fast(torch.ones(1)).item() == 6


def test_a_kernel_sees_what_the_function_has_just_assigned():
    model = Model()

    def function(x):
        model.gain += 1
        model.apply(x)
        model.gain = 10.0
        return x + 1

    assert [compiled(function, False)(torch.ones(1)).item() for _ in range(2)] == [4, 12]
    torch.compiler.reset()
    with pytest.raises(Exception, match="may read a Python value that this function has changed"):
        compiled(function)(torch.ones(1))


def test_other_assignments_do_not_break_the_graph():
    model = Model()

    def function(x):
        model.calls, model.state = 1, x + 1
        model.apply(model.state)

    compiled(function)(torch.ones(1))
    assert model.state.item() == 4


def test_a_kernel_that_comes_to_write_an_input_is_refused():
    writes = [False]

    @ti.kernel
    def sometimes(x: Arr1):
        if ti.static(writes[0]):
            x[0] = 5

    fast = compiled(lambda x: sometimes(x))
    fast(torch.ones(1))
    writes[0] = True
    with pytest.raises(RuntimeError, match="writes a tensor which it only read"):
        fast(torch.ones(1))


def test_what_no_graph_can_hold_runs_between_graphs():
    def function(x, array):
        for _ in range(2):
            scale(x + 1, 1.0, array)
        return x

    array = np.zeros(2, np.float32)
    compiled(function, False)(torch.ones(2), array)
    assert array.tolist() == [4, 4]
    with pytest.raises(BufferError, match="requires a gradient"):
        compiled(lambda x: scale(2 * x, 1, torch.ones(1)), False)(torch.ones(1, requires_grad=True))


def test_a_kernel_reads_its_own_writes_through_another_view():
    @ti.kernel
    def carry(source: Arr1, target: Arr1):
        ti.loop_config(serialize=True)
        for i in target:
            target[i] = 2 * source[i]

    def function(x):
        y = x + 1
        carry(y[:-1], y[1:])
        return y

    assert compiled(function)(torch.zeros(4)).tolist() == [1, 2, 4, 8]
    assert pickle.loads(pickle.dumps(carry)).__name__ == "carry"
