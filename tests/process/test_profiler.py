"""ti.profiler."""

import numpy as np
import pytest
from support import Arr1

import treadle as ti


@ti.kernel
def add(x: Arr1, y: Arr1):
    for i in x:
        y[i] += x[i]


@pytest.mark.parametrize("arch", ["cpu", "cuda"])
def test_calls_time_and_bandwidth(arch, request, capsys):
    if arch == "cuda":
        request.getfixturevalue("cuda")
    ti.init(kernel_profiler=True)
    for _ in range(3):
        add(np.ones(100, np.float32), ti.ndarray(ti.f32, 100))
    record = ti.profiler.query_kernel_profiler_info(add.__name__)
    assert (record.counter, record.bytes) == (3, 3 * 1200)
    assert 0 < record.min <= record.avg <= record.max
    seconds = ti.profiler.get_kernel_profiler_total_time()
    assert seconds == pytest.approx(3 * record.avg / 1e3)
    assert record.bandwidth == pytest.approx(3600 / seconds / 1e9)
    for mode, lines in (("count", 1), ("trace", 3)):
        ti.profiler.print_kernel_profiler_info(mode)
        assert capsys.readouterr().out.count("  add\n") == lines
    ti.profiler.clear_kernel_profiler_info()
    assert ti.profiler.query_kernel_profiler_info("add").counter == 0


def test_it_is_off_by_default(capsys):
    add(np.ones(1), np.ones(1))
    assert ti.profiler.get_kernel_profiler_total_time() == 0
    ti.profiler.print_kernel_profiler_info()
    assert "is off" in capsys.readouterr().out
