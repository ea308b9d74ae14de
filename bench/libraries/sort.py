"""Times ti.algorithms.parallel_sort against NumPy's fastest sort, which is not stable.

python -m bench.libraries.sort [--sizes 1000000 10000000] [--threads 1 --cpu-time]
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import treadle as ti
from treadle.algorithms import parallel_sort

REPEATS = 7


def inputs(n: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    return {
        "i32, any": rng.integers(-(2**31), 2**31, n, np.int32),
        "i32, cell numbers": rng.integers(0, n // 8, n, np.int32),
        "i32, 100 values": rng.integers(0, 100, n, np.int32),
        "i32, nearly sorted": (np.arange(n) + rng.integers(0, 100, n)).astype(np.int32),
        "i64, any": rng.integers(-(2**63), 2**63, n),
        "i64, skewed": rng.zipf(1.2, n),
        "f32, uniform": rng.random(n, np.float32),
        "f32, normal": rng.standard_normal(n, np.float32),
        "f32, some NaN": np.where(rng.random(n) < 0.01, np.nan, rng.random(n, np.float32)),
        "f64, normal": rng.standard_normal(n),
    }


def with_numpy(keys: Any, values: Any = None) -> None:
    if values is None:
        keys.sort()
    else:
        order = keys.argsort()
        keys[:], values[:] = keys.take(order), values.take(order)


def best_time(sort: Callable[..., None], arrays: list[Any], clock: Callable[[], float]) -> float:
    times = []
    for _ in range(REPEATS):
        copies = [each.copy() for each in arrays]
        start = clock()
        sort(*copies)
        times.append(clock() - start)
    assert np.array_equal(copies[0], np.sort(arrays[0]), equal_nan=True)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10**6, 10**7])
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    ti.init(cpu_max_num_threads=options.threads)
    clock = time.process_time if options.cpu_time else time.perf_counter
    print("| Keys | Count | Alone: NumPy, ms | treadle | Ratio | With values | treadle | Ratio |")
    print("|---|" + "---:|" * 7)
    for n in options.sizes:
        for name, keys in inputs(n).items():
            cells = [name, f"{n:,}"]
            for arrays in [keys], [keys, np.arange(n, dtype=np.float32)]:
                peer, own = (best_time(each, arrays, clock) for each in (with_numpy, parallel_sort))
                cells += [f"{1e3 * peer:.1f}", f"{1e3 * own:.1f}", f"{peer / own:.2f}x"]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
