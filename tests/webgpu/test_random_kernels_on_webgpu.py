"""Seeded random kernels give the same result on WebGPU as in plain Python.

TREADLE_TEST_SEEDS=1000:3000 runs that range of seeds in place of the usual one.
"""

import os

import pytest
from random_kernels.compare import check_on_gpu, expected_calls
from random_kernels.generator import generate

import treadle as ti

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:20").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel(webgpu, seed):
    program = generate(seed)
    print(program.text)
    check_on_gpu(program, expected_calls(program, seed, seed % 5 == 0, skipped=2), ti.webgpu)
