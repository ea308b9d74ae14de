"""Time each operator of treadle.brain beside brainevent's and SciPy's.

Exits with 1 if treadle failed a case or gave a wrong result.
"""

import argparse
import sys
from typing import Any

import numpy as np
import scipy.sparse

from bench.harness import machine, report
from bench.harness.case import Case, selection
from bench.harness.contender import started
from bench.harness.measure import Measurement, measure
from bench.harness.problem import Array, Problem

CONTENDERS = ("brain", "scipy", "brain_jax", "brainevent")
HEADER = ["From NumPy", "SciPy", "Under jit", "brainevent", "NumPy ratio", "jit ratio"]
FAN_OUT, BATCH, EVENT_SHARE, FRAMES = 80, 16, 0.02, 4
# The neurons in a sparse network, and in a dense one.
SIZES = {"small": (1000, 250), "large": (30_000, 3000)}
SHORT_ROWS, SHORT_FAN_OUT = {"small": 3000, "large": 30_000}, 4
BUSY_BATCH, BUSY_SHARE = 100, 0.5


def sparse_parts(
    random: np.random.Generator, n: int, layout: str, fan_out: int = FAN_OUT
) -> tuple[Any, dict[str, Any]]:
    lengths = np.full(n, fan_out) if layout == "fcn" else random.poisson(fan_out, n)
    indptr = np.concatenate([[0], lengths.cumsum()], dtype=np.int32)
    data, indices = (
        random.random(indptr[-1], np.float32),
        random.integers(0, n, indptr[-1], np.int32),
    )
    matrix = scipy.sparse.csr_array((data, indices, indptr), (n, n))
    matrix.sort_indices()
    if layout == "fcn":
        return matrix, {"data": data.reshape(n, -1), "indices": indices.reshape(n, -1)}
    if layout == "coo":
        return matrix, {"data": data, "row": matrix.tocoo().row, "col": indices}
    return matrix, {"data": data, "indices": indices, "indptr": indptr}


def parts(random: np.random.Generator, size: str, layout: str) -> tuple[Any, dict[str, Any]]:
    if layout != "dense":
        return sparse_parts(random, SIZES[size][0], layout)
    weights = random.random((SIZES[size][1],) * 2, np.float32)
    return weights, {"data": weights}


def operands(
    random: np.random.Generator, n: int, name: str, busy: bool = False
) -> list[dict[str, Array]]:
    batch, share = (BUSY_BATCH, BUSY_SHARE) if busy else (BATCH, EVENT_SHARE)
    shape = (n, batch) if "mm" in name else (n,)
    if "event" in name or "_on_" in name:
        return [{"x": random.random(shape) < share} for _ in range(FRAMES)]
    return [{"x": random.random(shape, np.float32)}]


def product(random: np.random.Generator, size: str, name: str, flags: list[str]) -> Problem:
    layout = name.removeprefix("event_")[:-2]
    if "short" in flags:
        matrix, arguments = sparse_parts(random, SHORT_ROWS[size], layout, SHORT_FAN_OUT)
    else:
        matrix, arguments = parts(random, size, layout)
    if "shared" in flags:
        matrix.data[:], arguments["data"] = 0.5, np.array([0.5], np.float32)
    frames = operands(random, matrix.shape[0], name, "busy" in flags)
    matrix = matrix.T if "T" in flags else matrix
    first, last = ({"out": matrix @ frames[i]["x"].astype(np.float64)} for i in (0, -1))
    return Problem(arguments, first, 1e-4, frames=frames, expected_last=last)


def generated(random: np.random.Generator, size: str, name: str, flags: list[str]) -> Problem:
    """Each library draws its own matrix, so only the mean can be checked. The weights' is 1."""
    frames = operands(random, SIZES[size][0], name)
    first, last = ({"mean": FAN_OUT * frames[i]["x"].mean()} for i in (0, -1))
    return Problem({}, first, 0.08, frames=frames, expected_last=last)


def plasticity(random: np.random.Generator, size: str, name: str, flags: list[str]) -> Problem:
    matrix, arguments = parts(random, size, name.partition("_")[0])
    n, data = matrix.shape[0], arguments["data"]
    row, col = np.indices(data.shape) if "dense" in name else matrix.tocoo().coords
    spiking, other = (
        each.reshape(data.shape) for each in ((row, col) if "pre" in name else (col, row))
    )
    trace, frames = random.random(n, np.float32), operands(random, n, name)
    first, last = (
        {"out": np.minimum(data + frames[i]["x"][spiking] * trace[other], 1)} for i in (0, -1)
    )
    if name == "csr_on_post":
        order = np.argsort(col, kind="stable").astype(np.int32)
        arguments |= {"pre": row[order], "starts": matrix.tocsc().indptr, "order": order}
    return Problem(arguments | {"trace": trace}, first, 1e-6, frames=frames, expected_last=last)


def conversion(random: np.random.Generator, size: str, name: str, flags: list[str]) -> Problem:
    """The operand only gives the shape."""
    n = SIZES[size][1] // (10 if "tiny" in flags else 1)
    matrix, arguments = sparse_parts(random, n, "csr", SHORT_FAN_OUT)
    full, frames = {"out": matrix.toarray()}, [{"x": np.zeros(n, bool)}]
    return Problem(arguments, full, 1e-6, frames=frames, expected_last=full)


class Operator(Case):
    """Its name may be followed by flags: "T" to transpose, "shared" for one weight, "short" for
    short rows, "busy" for a wide batch with many events, "by_columns" and "tiny"."""

    def __init__(self, words: str) -> None:
        builders = {"jitc": generated, "_on_": plasticity, "_to_": conversion, "": product}
        super().__init__(words, next(builders[part] for part in builders if part in words), [])

    @property
    def task(self) -> str:
        return self.name

    def build(self, size: str) -> Problem:
        name, *flags = self.name.split()
        return self.builder(np.random.default_rng(0), size, name, flags)


PRODUCTS = [
    *(
        f"{kind}{layout}{rank}"
        for layout in ("csr", "fcn")
        for kind in ("", "event_")
        for rank in ("mv", "mm")
    ),
    "csrmv shared",
    "event_csrmv shared",
    "coomv",
    "event_densemv",
    "event_densemm",
    *(
        f"jitc_{kind}mv_prob_{law}"
        for law in ("homo", "uniform", "normal")
        for kind in ("", "event_")
    ),
    "jitc_mm_prob_homo",
    "jitc_event_mm_prob_homo",
]
RULES = ["csr_on_pre", "csr_on_post", "fcn_on_pre", "dense_on_pre", "dense_on_post"]
OTHERS = [
    *(f"jitc_event_mv_prob_{law} by_columns" for law in ("homo", "uniform", "normal")),
    "jitc_mv_prob_homo by_columns T",
    "csrmv short",
    "csrmv short T",
    "event_csrmm short busy T",
    "csr_to_dense",
    "csr_to_dense tiny",
]
NAMES = [*(name + flag for name in PRODUCTS for flag in ("", " T")), *RULES, *OTHERS]


def row_for(m: Measurement) -> list[str]:
    ours, _, under_jit, theirs = entries = [m.best([name]) for name in CONTENDERS]
    ratios = (
        report.speed_up(ours, m.best(["scipy", "brainevent"])),
        report.speed_up(under_jit, theirs),
    )
    return [f"`{m.case}`", *map(report.cell, entries), *map(report.times, ratios)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, choices in {
        "--only": NAMES,
        "--sizes": list(SIZES),
        "--contenders": CONTENDERS,
    }.items():
        parser.add_argument(flag, type=selection(choices), default=choices, help=", ".join(choices))
    parser.add_argument("--rounds", type=int, default=3, help="turns per variant (default: 3)")
    options, failed = parser.parse_args(), False
    print(machine.describe())
    with started("brain", options.contenders) as contenders:
        for size in options.sizes:
            results = [
                measure(Operator(name), size, contenders, options.rounds) for name in options.only
            ]
            print(report.table([[size, *HEADER], *map(row_for, results)]), flush=True)
            print(report.failures(results))
            failed |= any(m.failed("brain") or m.failed("brain_jax") for m in results)
    return failed


if __name__ == "__main__":
    sys.exit(main())
