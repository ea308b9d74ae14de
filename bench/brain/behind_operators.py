# mypy: ignore-errors
"""Time each operator that `treadle.brainevent.install()` takes over, beside brainevent's default.

Exits with 1 if two results differ.
"""

import argparse
import functools
import itertools
import sys
import time
import timeit

import brainevent as be
import jax
import jax.numpy as jnp
import numpy as np
from brainevent._csr.binary import _make_binary_csrmv_workspace

import treadle.brainevent
from bench.harness import machine, pages, report

FAN_OUT, BATCH, ACTIVE = 80, 16, 0.02
LARGEST_UNSTORED = 2000  # The side of a dense or generated matrix.
WEIGHTS = {"jits": (0.5,), "jitu": (0.0, 1.0), "jitn": (0.0, 1.0)}


class Arrays:
    def __init__(self, size):
        self.rng, self.size, self.side = np.random.default_rng(0), size, min(size, LARGEST_UNSTORED)
        self.fixed = jnp.int32(np.sort(self.rng.integers(0, size, (size, FAN_OUT))))
        self.index = self.fixed.ravel(), jnp.arange(size + 1) * FAN_OUT
        self.order = jnp.int32(self.rng.permutation(self.fixed.size))

    def floats(self, *shape):
        return jnp.float32(self.rng.random(shape))

    def operand(self, name, size):
        x = self.floats(size, *[BATCH] * ("mm" in name))
        return x < ACTIVE if name.startswith("binary") else x


def products(arrays):
    """Gives the name, what is special about the case, the arrays and the keywords."""
    size, side = arrays.size, arrays.side
    workspace = _make_binary_csrmv_workspace(arrays.index[1])
    for form, transpose in itertools.product(("mv", "mm"), (False, True)):
        way, options = "transposed" * transpose, {"shape": (size, size), "transpose": transpose}
        weights, fixed = arrays.floats(arrays.fixed.size), arrays.fixed
        for name, leading, more in (
            (f"csr{form}", (weights, *arrays.index), {}),
            (f"binary_csr{form}", (weights, *arrays.index), {"workspace": workspace}),
            (
                f"binary_csr{form}_indexed",
                (weights, *arrays.index, arrays.order),
                {"workspace": workspace},
            ),
            (f"binary_fcn{form}", (weights.reshape(fixed.shape), fixed), {}),
        ):
            yield name, way, (*leading, arrays.operand(name, size)), options | more
        name = f"binary_dense{form}"
        given = arrays.floats(side, side), arrays.operand(name, side)
        yield name, way, given, {"transpose": transpose}
        for prefix, (kind, weights) in itertools.product(("", "binary_"), WEIGHTS.items()):
            name = prefix + kind + form
            given = *weights, FAN_OUT / side, arrays.operand(name, side), 1
            yield name, way, given, {"shape": (side, side), "corder": not transpose}


def learning_rules(arrays):
    size, side = arrays.size, arrays.side
    weights, full = arrays.floats(arrays.fixed.size), arrays.floats(side, side)
    spikes, trace, shape = arrays.operand("binary", size), arrays.floats(size), (size, size)
    yield "update_csr_on_binary_pre", "", (weights, *arrays.index, spikes, trace), {"shape": shape}
    given = weights, *arrays.index, arrays.order, trace, spikes
    yield "update_csr_on_binary_post", "", given, {"shape": shape}
    given = weights.reshape(arrays.fixed.shape), arrays.fixed, spikes, trace
    yield "update_fixed_post_conn_on_binary_pre", "", given, {"shape": shape}
    yield "update_dense_on_binary_pre", "", (full, spikes[:side], trace[:side]), {}
    yield "update_dense_on_binary_post", "", (full, trace[:side], spikes[:side]), {}


def timed(name, given, options, backend, clock):
    """The seconds of a call under `jit`, and its result."""
    numbers = [i for i, each in enumerate(given) if not isinstance(each, jax.Array)]
    operator = functools.partial(getattr(be, name), **options, backend=backend)
    compiled = jax.jit(lambda *given: operator(*given), static_argnums=numbers)
    result = compiled(*given).block_until_ready()
    timer = timeit.Timer(lambda: compiled(*given).block_until_ready(), timer=clock)
    count = max(1, min(100, int(0.01 / timer.timeit(1))))
    return min(timer.repeat(5, count)) / count, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neurons", type=int, default=20_000)
    parser.add_argument("--only", default="", help="a part of the operators' names")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    parser.add_argument("--publish", action="store_true", help="write docs/brainevent.md")
    options = parser.parse_args()
    treadle.brainevent.install()
    arrays, clock = (
        Arrays(options.neurons),
        (time.perf_counter, time.process_time)[options.cpu_time],
    )
    rows, all_agree = [["Operator", "Default", "treadle", "Ratio"]], True
    for name, way, given, keywords in itertools.chain(products(arrays), learning_rules(arrays)):
        if options.only in name:
            (theirs, expected), (ours, found) = (
                timed(name, given, keywords, backend, clock) for backend in ("numba", "treadle")
            )
            all_agree &= np.allclose(found, expected, 1e-4, 1e-4)
            times = *map(report.duration, (theirs, ours)), report.times(theirs / ours)
            rows.append([f"`{name}`{way and ', '}{way}", *times])
    text = f"{machine.describe()}\n{report.table(rows)}"
    print(text)
    if options.publish:
        pages.fill("brainevent.md", {"operators": text})
    return not all_agree


if __name__ == "__main__":
    sys.exit(main())
