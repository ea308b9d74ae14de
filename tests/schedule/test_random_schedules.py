"""Seeded random schedules either give plain Python's result, or are refused.

TREADLE_TEST_SEEDS=1000:3000 runs that range of seeds in place of the usual one. With -s, the share
of steps that were refused is printed.
"""

import os

import numpy as np
import pytest
from random_kernels import schedules
from random_kernels.compare import ISAS, check_call, expected_calls, start
from random_kernels.generator import generate
from random_kernels.guarded import LAYOUTS, Guarded
from random_kernels.nests import generate_nests, run_in_python, values_for

import treadle as ti

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:60").split(":")))


@pytest.fixture(scope="module")
def stage(request):
    yield "cuda" if request.config.getoption("arch") == "cuda" else "c"
    for kind in ("accepted", "unsafe", "misplaced"):
        counts = {name: n for (name, own), n in schedules.outcomes.items() if own == kind}
        print(f"\n{kind}: {sum(counts.values())} steps, {counts}")


def thin_out(stage, seed):
    if stage == "cuda" and seed >= 12 and "TREADLE_TEST_SEEDS" not in os.environ:
        pytest.skip("the emulator compiles slowly")


@pytest.mark.parametrize("seed", SEEDS)
def test_loop_nests(seed, stage, monkeypatch):
    thin_out(stage, seed)
    monkeypatch.setenv("TREADLE_ISA", ISAS[seed % len(ISAS)])
    ti.init(offline_cache=False, cpu_max_num_threads=1 + seed % 3)
    text, sizes = generate_nests(seed)
    print(text)
    layout = LAYOUTS[seed // 4 % len(LAYOUTS)] if seed % 4 == 0 else "dense"
    want = values_for(sizes, seed)
    memory = [Guarded(values, layout, at_end=seed % 8 < 4) for values in want]
    keywords = dict(
        zip(["a", "b", "x", "y", "z", "n_", "m_", "p_"], [m.view for m in memory] + sizes)
    )
    schedule = schedules.random_schedule(ti.kernel_from_source(text), keywords, seed, stage)
    print(schedule)
    assert schedule.build()(**keywords) == run_in_python(text, want, sizes)
    for got, expected in zip(memory, want):
        np.testing.assert_array_equal(got.view, expected)
        assert got.is_clean_outside()


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_kernels_of_the_whole_language(seed, stage):
    thin_out(stage, seed)
    program = generate(seed)
    print(program.text)
    calls = expected_calls(program, seed, long=seed % 2 == 0)
    kernel = start(program, ISAS[-1], cpu_max_num_threads=3)
    if not calls:
        pytest.skip("plain Python has no exact result for it")
    schedule = schedules.random_schedule(kernel, calls[0].arguments.fresh()[0], seed, stage)
    print(schedule)
    scheduled = schedule.build()
    for call in calls:
        check_call(scheduled, call, "scheduled")
