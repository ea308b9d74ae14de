"""Random kernels, whose derivatives in both modes must agree with finite differences.

TREADLE_TEST_SEEDS=first:end tries other seeds, and prints how many agreed.
"""

import collections
import os

import pytest
from derivatives import AtKink, check_derivatives
from random_kernels import differentiable

import treadle as ti


def outcome_of(seed):
    text = differentiable.text_for(seed)
    states = ["either", "before"][seed % 2 :][:1]
    try:
        kernel = ti.kernel_from_source(text)
        check_derivatives(kernel, *differentiable.arguments_for(seed), states=states, seed=seed)
    except AtKink:
        return "at a kink"
    except Exception as error:
        if isinstance(error, ti.CompileError) and "so they would race" in str(error):
            return "the kernel itself is refused"
        error.add_note(f"seed {seed}:{text}")
        raise
    return "agreed"


def check_seeds(seeds, **options):
    ti.init(arch=ti.cpu, default_fp=ti.f64, cpu_max_num_threads=2, offline_cache=False, **options)
    if "TREADLE_TEST_SEEDS" in os.environ:
        seeds = range(*map(int, os.environ["TREADLE_TEST_SEEDS"].split(":")))
    outcomes = collections.Counter(map(outcome_of, seeds))
    print(dict(outcomes))
    assert outcomes["agreed"] >= 0.7 * len(seeds)


@pytest.mark.cpu_only
def test_in_the_interpreter():
    check_seeds(range(150), interpret=True)


@pytest.mark.slow
def test_compiled():
    check_seeds(range(150, 170))
