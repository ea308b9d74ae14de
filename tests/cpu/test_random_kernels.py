"""Seeded random kernels give the same result in plain Python, the interpreter and each ISA.

TREADLE_TEST_SEEDS=1000:3000 runs that range of seeds in place of the usual one.
"""

import os

import pytest
from random_kernels.compare import back_ends, check_back_end, expected_calls
from random_kernels.generator import generate

pytestmark = pytest.mark.cpu_only

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:150").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel(seed):
    program = generate(seed)
    print(program.text)
    calls = expected_calls(program, seed)
    for isa, threads in back_ends(seed):
        check_back_end(program, calls, isa, threads)


def test_the_nests_of_any_kernel_print_with_each_name_declared_and_no_blow_up():
    for seed in range(16):
        program = generate(seed)
        kernel = check_back_end(program, [], *back_ends(seed)[-1])
        for call in expected_calls(program, seed, long=False)[:1]:
            arguments = call.arguments.fresh()[0]
            text = kernel.inspect(**arguments, stage="nests")
            assert "(null)" not in text and text.count("{") == text.count("}") > 0
            assert len(text) < 3 * len(kernel.inspect(**arguments, stage="ir"))


def test_random_kernels_reach_the_optimisations():
    """Agreement would mean little if the kernels ran as scalar code, or were never compared."""
    reports, calls = [], []
    for seed in range(60):
        program = generate(seed)
        calls.append(expected_calls(program, seed, long=False))
        kernel = check_back_end(program, [], *back_ends(seed)[-1])
        reports += [kernel.explain(**call.arguments.fresh()[0]) for call in calls[-1][:1]]
    assert sum(len(each) >= 3 for each in calls) >= 54
    assert sum("vectorised along" in report for report in reports) >= 30
    for remark in ("runs inside the vectors", "a reduction", "a private copy", "scanned", "joined"):
        assert any(remark in report for report in reports), remark
