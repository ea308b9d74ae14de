"""Random kernels as the pure calls that JAX and PyTorch run, to the second derivative.

TREADLE_TEST_SEEDS=first:end tries other seeds.
"""

import os

import numpy as np
import pytest
from derivatives import STEP
from random_kernels import differentiable

import treadle as ti
from treadle._callee import Callee, Operand
from treadle._pure_call import NONE, Step
from treadle._settings import CPU

pytestmark = pytest.mark.cpu_only
FLOATS = range(3)  # The places of the kernel's arrays of floats.


def run(call, ins):
    """What the plan says needs no clearing starts as NaN."""
    arrays = {}
    for link, is_cleared in zip(call.active, call.plan.cleared, strict=True):
        if link.input == NONE:
            arrays[link.place] = np.full(link.shape, 0.0 if is_cleared else np.nan)
        else:
            arrays[link.place] = ins[link.input][()] if link.is_scalar else ins[link.input].copy()
    call.launch.replace(arrays)()
    return [arrays[link.place] for link in call.outputs[: call.output_count]]


def call_for(seed, rng):
    """One array of floats may be an output that starts at zero. The others are updated."""
    fresh, operands, ins = rng.integers(4), [], []
    for place, value in enumerate(map(np.asarray, differentiable.arguments_for(seed))):
        given, output = NONE if place == fresh in FLOATS else len(ins), (*FLOATS, NONE, NONE)[place]
        operands.append(Operand(value.shape, value.dtype, given, output))
        ins += [value] * (given != NONE)
    return Callee(ti.kernel_from_source(differentiable.text_for(seed)), CPU).bind(operands, {}), ins


def some_of(items, rng):
    return tuple(sorted(map(int, rng.choice(items, rng.integers(len(items)) + 1, replace=False))))


def dot(first, second):
    return sum(map(np.vdot, first, second))


def check(call, ins, rng, order):
    """Returns False at a kink, where differences give no slope."""
    outs = run(call, ins)
    inputs = some_of([i for i, x in enumerate(ins) if x.dtype.kind == "f"], rng)
    outputs = some_of(range(len(outs)), rng)
    direction = {i: rng.normal(size=ins[i].shape) for i in inputs}
    weights = [rng.normal(size=outs[j].shape) for j in outputs]

    def loss(step):
        moved = run(
            call, [x + step * direction[i] if i in inputs else x for i, x in enumerate(ins)]
        )
        return dot(weights, [moved[j] for j in outputs])

    below, middle, above = loss(-STEP), loss(0), loss(STEP)
    expected = (above - below) / (2 * STEP)
    if abs(above - 2 * middle + below) / STEP > 1e-3 * max(1, abs(expected)):
        return False
    modes = [
        (call.derive(Step(False, inputs, outputs)), [*ins, *direction.values()], weights),
        (call.derive(Step(True, inputs, outputs)), [*ins, *weights], direction.values()),
    ]
    slopes = [dot(run(derived, its), other) for derived, its, other in modes]
    assert slopes[0] == pytest.approx(expected, rel=1e-4, abs=1e-4), f"forward, order {order}"
    assert slopes[1] == pytest.approx(slopes[0], rel=1e-8, abs=1e-8), f"reverse, order {order}"
    return order == 2 or all(check(derived, its, rng, 2) for derived, its, _ in modes)


def agrees(seed):
    rng = np.random.default_rng(seed)
    try:
        return check(*call_for(seed, rng), rng, 1)
    except Exception as error:
        if isinstance(error, ti.CompileError) and "so they would race" in str(error):
            return False
        error.add_note(f"seed {seed}:{differentiable.text_for(seed)}")
        raise


@pytest.mark.parametrize(
    ("seeds", "interpret"),
    [(range(20), True), pytest.param(range(20, 24), False, marks=pytest.mark.slow)],
)
def test_each_order_agrees_with_differences_of_the_one_before(seeds, interpret):
    ti.init(default_fp=ti.f64, cpu_max_num_threads=2, offline_cache=False, interpret=interpret)
    if "TREADLE_TEST_SEEDS" in os.environ:
        seeds = range(*map(int, os.environ["TREADLE_TEST_SEEDS"].split(":")))
    assert sum(map(agrees, seeds)) >= len(seeds) / 2
