"""The ways of moving memory that change no result, and so can only be seen in the code."""

import numpy as np
import pytest
from support import kernel_of

import treadle as ti

pytestmark = pytest.mark.cpu_only

SMALL, VAST = 64, 4096  # Two arrays of VAST by VAST fit no cache. Their pages are never touched.


@pytest.fixture(autouse=True)
def for_avx512(monkeypatch):
    """Any machine can show the code, even if it cannot run it."""
    monkeypatch.setenv("TREADLE_ISA", "avx512")
    ti.init()


def code_of(body, side, stage="llvm"):
    x, out = np.empty((2, side, side), np.float64)
    return kernel_of("x, out", body).inspect(x, out, stage=stage)


def test_stores_bypass_the_cache_only_for_a_vast_array_that_is_not_read():
    fill, add = "for i, j in x: out[i, j] = 2 * x[i, j]", "for i, j in x: out[i, j] += x[i, j]"
    assert "!nontemporal" in code_of(fill, VAST)
    assert "!nontemporal" not in code_of(fill, SMALL)
    assert "!nontemporal" not in code_of(add, VAST)


def test_only_the_leading_row_of_a_vast_array_is_prefetched():
    body = """\
for i, j in ti.ndrange((1, x.shape[0] - 1), x.shape[1]):
    out[i, j] = {}"""
    one, three = body.format("x[i + 1, j]"), body.format("x[i - 1, j] + x[i, j] + x[i + 1, j]")
    assert code_of(three, VAST, "loops").count("prefetch") > 0
    assert code_of(three, VAST, "loops").count("prefetch") == code_of(one, VAST, "loops").count(
        "prefetch"
    )
    assert "prefetch" not in code_of(three, SMALL, "loops")


def test_a_list_is_filled_by_packed_stores():
    body = """\
count = 0
ti.loop_config(serialize=True)
for i in x:
    if x[i] * x[i] > i % 3:
        out[ti.atomic_add(count, {})] = x[i]"""
    x, out = np.zeros((2, 1000), np.float32)
    assert "compress" in kernel_of("x, out", body.format(1)).inspect(x, out, stage="llvm")
    assert "compress" not in kernel_of("x, out", body.format(2)).inspect(x, out, stage="llvm")
