"""Seeded loops whose iterations may meet give the result of running in order.

TREADLE_TEST_SEEDS=1000:3000 runs that range of seeds in place of the usual one.
"""

import os

import numpy as np
import pytest
from random_kernels import schedules
from random_kernels.compare import ISAS
from random_kernels.meetings import arguments_for, copy_of, generate_loop, run_in_python

import treadle as ti

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:120").split(":")))


def are_equal(one, other):
    return all(np.array_equal(one[name], other[name]) for name in ("a", "b", "keys"))


def check(kernel, arguments, want):
    got = copy_of(arguments)
    kernel(**got)
    for name in ("a", "b", "keys"):
        np.testing.assert_array_equal(got[name], want[name], name)


def case(seed):
    loop = generate_loop(seed)
    print(loop.text)
    arguments = arguments_for(loop, np.random.default_rng(seed))
    kernel = ti.kernel_from_source(loop.text, {"A": ti.types.ndarray()})
    return loop, kernel, arguments, run_in_python(loop, copy_of(arguments))


@pytest.mark.cpu_only
@pytest.mark.parametrize("seed", SEEDS)
def test_one_thread_keeps_the_order(seed, monkeypatch):
    monkeypatch.setenv("TREADLE_ISA", ISAS[-1 - seed // 2 % len(ISAS) * (seed % 2)])
    ti.init(offline_cache=False, cpu_max_num_threads=1)
    loop, kernel, arguments, want = case(seed)
    check(kernel, arguments, want)
    if not (loop.uses_data or loop.hands_out):
        backwards = run_in_python(loop, copy_of(arguments), backwards=True)
        report = kernel.explain(**arguments)
        is_serial = "runs in order on one" in report or "runs serially inside, because an" in report
        assert is_serial or are_equal(backwards, want), report
    if seed % 3 == 0:
        schedule = schedules.random_schedule(kernel, arguments, seed, "c")
        print(schedule)
        check(schedule.build(), arguments, want)


@pytest.mark.parametrize("seed", SEEDS[::8])
def test_any_number_of_threads_keeps_an_order_that_the_text_shows(seed):
    while (loop := generate_loop(seed)).uses_data or loop.hands_out:
        seed += 100_001
    _, kernel, arguments, want = case(seed)
    check(kernel, arguments, want)
