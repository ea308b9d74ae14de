"""treadle.torch.CustomOp. `make test-all` installs PyTorch."""

import copy
import functools

import numpy as np
import pytest
from operator_cases import CASES, chain, compact, in_place
from support import Arr1

import treadle as ti

torch = pytest.importorskip("torch")
CustomOp = pytest.importorskip("treadle.torch").CustomOp
pytestmark = [
    pytest.mark.cpu_only,
    pytest.mark.slow,
]
each_case = pytest.mark.parametrize("name", CASES)
same = functools.partial(torch.testing.assert_close, rtol=1e-10, atol=1e-12)


@functools.cache
def operator_for(name):
    return CustomOp(CASES[name].kernel, CASES[name].aliases)


def arguments_for(name):
    """What comes before the inputs, and the keywords."""
    case = CASES[name]
    outs = [torch.empty(shape, dtype=torch.float64) for shape in case.outs]
    return [torch.tensor(each) for each in case.constants], {"outs": outs, **(case.params or {})}


def pair_for(name):
    """The operator, the same in PyTorch's own operations, and inputs."""
    case, op, (constants, keywords) = CASES[name], operator_for(name), arguments_for(name)
    return (
        lambda *ins: tuple(op(*constants, *ins, **keywords)),
        lambda *ins: tuple(case.reference(torch, *ins)),
        tuple(torch.tensor(each, requires_grad=True) for each in case.inputs()),
    )


def loss_of(function):
    return lambda *ins: sum(each.cos().sum() for each in function(*ins))


@each_case
def test_values_and_the_callers_tensors(name):
    ours, theirs, inputs = pair_for(name)
    strided = [torch.stack([x, -x], -1).detach()[..., 0] for x in inputs]
    same(ours(*strided), theirs(*inputs))
    same(strided, list(inputs))


@each_case
def test_gradcheck(name):
    ours, _, inputs = pair_for(name)
    assert torch.autograd.gradcheck(ours, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(ours, inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # The check reads it.
@pytest.mark.parametrize("name", ["scatter", "in place"])
def test_opcheck(name):
    constants, keywords = arguments_for(name)
    report = operator_for(name).opcheck(*constants, *pair_for(name)[2], **keywords)
    assert set(report.values()) == {"SUCCESS"} and len(report) >= 4


@pytest.mark.parametrize("name", ["chain", "in place"])
def test_transformations(name):
    *functions, inputs = pair_for(name)
    func, every = torch.func, tuple(range(len(inputs)))
    batch = torch.stack([inputs[0], inputs[0] / 2], 1), *inputs[1:]
    axes = (1, *[None] * (len(inputs) - 1))

    def results_of(function):
        loss = loss_of(function)
        return (
            func.vmap(function, axes)(*batch),
            func.vmap(func.grad(loss, every), axes)(*batch),
            func.grad(loss_of(func.vmap(function, axes)), every)(*batch),
            func.jacrev(function, every)(*inputs),
            func.hessian(loss, every)(*inputs),
            func.jacfwd(func.jacfwd(loss))(*inputs),
        )

    same(*map(results_of, functions))


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_a_whole_graph_with_its_gradient(backend):
    op = CustomOp(in_place, {0: 1})

    def ours(v, rate, drive):
        for _ in range(2):
            drive, v = op(v.sin(), rate, drive, outs=[v, v])
        return (drive * v).sum()

    def theirs(v, rate, drive):
        for _ in range(2):
            drive, v = CASES["in place"].reference(torch, v.sin(), rate, drive)
        return (drive * v).sum()

    fast = torch.compile(ours, fullgraph=True, backend=backend)
    for size, rate in ((3, 0.1), (4, 0.2), (5, 0.3)):
        v, drive = (torch.rand(size, dtype=torch.float64, requires_grad=True) for _ in range(2))
        losses = fast(v, rate, drive), theirs(v, rate, drive)
        same(*[(loss, torch.autograd.grad(loss, (v, drive))) for loss in losses])


@ti.kernel
def noisy(x: Arr1, out: Arr1):
    for i in x:
        out[i] = x[i] * ti.random()


@pytest.mark.parametrize("mode", ["eager", "compiled", "vmap", "checkpoint"])
def test_a_gradient_sees_the_numbers_that_were_drawn(mode):
    op = CustomOp(noisy)

    def draw(x):
        return op(x, outs=[x])[0]

    def twice(x):
        return torch.stack([draw(x), draw(x)])

    function = {
        "eager": twice,
        "compiled": torch.compile(twice, fullgraph=True, backend="aot_eager"),
        "vmap": lambda x: torch.vmap(draw, randomness="different")(x.expand(2, -1)),
        "checkpoint": lambda x: torch.utils.checkpoint.checkpoint(twice, x, use_reentrant=False),
    }[mode]
    x = torch.ones(8, requires_grad=True)
    drawn, later = function(x), function(x)
    assert len({*drawn.flatten().tolist(), *later.flatten().tolist()}) == 32
    torch.testing.assert_close(torch.autograd.grad(drawn.sum(), x)[0], drawn.sum(0))


def test_draws_follow_the_seed_of_pytorch():
    op, x, runs = CustomOp(noisy), torch.ones(4), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        runs.append(op(x, outs=[x])[0].tolist())
    assert runs[0] == runs[1] != runs[2]
    with pytest.raises(RuntimeError, match="randomness='different'"):
        torch.vmap(lambda x: op(x, outs=[x]))(torch.ones(2, 4))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_gradient_sees_the_values_that_were_captured(is_compiled):
    settings = {"gain": 2.0}

    @ti.kernel
    def scale(x: Arr1, out: Arr1):
        for i in x:
            out[i] = settings["gain"] * x[i] ** 2

    op, x, results = CustomOp(scale), torch.ones(1, requires_grad=True), []
    function = torch.compile(
        lambda x: op(x, outs=[x])[0], fullgraph=True, backend="aot_eager", disable=not is_compiled
    )
    for settings["gain"] in (2.0, 3.0, 4.0, 5.0):
        results.append(function(x))
    assert [each.item() for each in results] == [2, 3, 4, 5]
    assert [torch.autograd.grad(each, x)[0].item() for each in results] == [4, 6, 8, 10]


def test_a_gradient_sees_the_order_of_a_counter():
    x = torch.arange(1.0, 2e5, requires_grad=True)
    _, out = CustomOp(compact)(x, outs=[np.zeros(1, np.int32), x])
    torch.testing.assert_close(torch.autograd.grad(out, x, out)[0], x)


def test_inputs_of_other_kinds():
    op, x = copy.deepcopy(CustomOp(chain)), torch.tensor([1.0, 2.0], dtype=torch.float64)
    negated = torch.complex(x, x).conj().imag
    (out,) = op(negated, np.array([0.0, 0.0]), 0.1, outs=[np.empty(2)])
    assert out.tolist() == [0.1**2, 4 * 0.1**2]
    assert op(x[:0], x[:0], 1, outs=[x[:0]])[0].shape == (0,)
    assert op(x.to("meta"), x.to("meta"), 1, outs=[x])[0].is_meta
    assert "is overwritten" in op.explain(x, x, 1, outs=[x])


def test_faults_are_named():
    op, x = CustomOp(chain), torch.ones(2)
    with pytest.raises(TypeError, match="an input or an output for each of"):
        op(x, x, outs=[x])
    with pytest.raises(TypeError, match="outs must be a list"):
        op(x, x, 1, outs=x)
    with pytest.raises(ValueError, match="at least one output"):
        op(x, x, 1, x, outs=[])
    with pytest.raises(TypeError, match=r"'x' has elements of type torch\.bfloat16"):
        op(x.bfloat16(), x, 1, outs=[x])
    with pytest.raises(ValueError, match="writes its input 'v'"):
        CustomOp(in_place)(x, 1, x, outs=[x])
    with pytest.raises(IndexError, match="out of range"):
        op(x, x[:1], 1, outs=[x])
