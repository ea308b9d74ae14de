"""An element that one iteration writes several times is stored once. Each kernel is compared with
its own text, run as plain Python."""

import os
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import kernel_of

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:20").split(":")))
ELEMENTS = ["y[i, 0]", "y[i, 1]", "y[i, 2]", "z[i]"]
UNCLEAR = ["y[i, k[i]]", "z[n - 1 - i]"]


def random_statements(rng, elements, indent):
    text = ""
    for _ in range(rng.randint(1, 4)):
        value = f"{rng.choice(['x[i]', *elements])} + {rng.randrange(3)}"
        if len(indent) < 3 and rng.random() < 0.4:
            text += f"{indent}if {value} > 1:\n{random_statements(rng, elements, indent + ' ')}"
            if rng.random() < 0.6:
                text += f"{indent}else:\n{random_statements(rng, elements, indent + ' ')}"
        else:
            text += f"{indent}{rng.choice(elements)} {rng.choice(['=', '+=', '-='])} {value}\n"
    return text


@pytest.mark.parametrize("seed", SEEDS)
def test_random_writes(rng, seed):
    chooser = random.Random(seed)
    elements = chooser.sample(ELEMENTS, chooser.randint(1, 4)) + UNCLEAR[: max(seed % 5 - 2, 0)]
    text = "n = x.shape[0]\nfor i in range(n):\n"
    text += random_statements(chooser, elements, " ") + random_statements(chooser, elements, " ")
    print(text)
    kernel = kernel_of("x, y, z, k", text)
    for n in 7, 67:
        want = {name: rng.integers(-3, 4, n).astype(np.int32) for name in "xz"}
        want |= {"y": rng.integers(-3, 4, (n, 3), np.int32), "k": rng.integers(0, 3, n, np.int32)}
        got = {name: each.copy() for name, each in want.items()}
        kernel(**got)
        exec(text, dict(want))
        assert_array_equal(got["y"], want["y"])
        assert_array_equal(got["z"], want["z"])


def test_an_element_is_untouched_where_no_arm_writes_it():
    kernel = kernel_of("x, y", "for i in x:\n if x[i] > 0: y[i] += 1\n if x[i] > 1: y[i] += 2")
    x, y = np.int32([2, 1, 0] * 9 + [0] * 40), np.zeros(27, np.int32)
    kernel(x, y)
    assert y.tolist() == [3, 1, 0] * 9


@pytest.mark.cpu_only
def test_code_does_not_grow_with_the_updates_of_a_record():
    def stores(rounds):
        lines = [f" y[i, {c}] += x[i] * {r + 2}\n" for r in range(rounds) for c in (2, 0, 1)]
        kernel = kernel_of("x, y", "for i in x:\n" + "".join(lines))
        x, y = np.ones(99, np.float32), np.zeros((99, 3), np.float32)
        kernel(x, y)
        assert (y == sum(range(2, rounds + 2))).all()
        return kernel.inspect(x, y, stage="llvm").count("store")

    assert stores(20) == stores(2)
