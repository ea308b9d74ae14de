"""Seeded random kernels give the same result on CUDA as in plain Python.

TREADLE_TEST_SEEDS=1000:3000 runs that range of seeds in place of the usual one.
"""

import os

import pytest
from random_kernels.compare import check_on_gpu, expected_calls
from random_kernels.generator import generate

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:25").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel(cuda, seed):
    program = generate(seed)
    print(program.text)
    check_on_gpu(program, expected_calls(program, seed))
