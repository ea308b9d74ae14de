"""Time what Python does with a field, beside Taichi."""

import json
import subprocess
import sys
import time
import timeit

from bench.harness import language, report

SIDE = 1000
WORK = {
    "x[i, j]": "x[3, 4]",
    "x[i, j] = 1": "x[3, 4] = 1",
    "v[i, j], a vector": "v[3, 4]",
    "x.fill(1)": "x.fill(1)",
    "v.fill(1)": "v.fill(1)",
    "x.to_numpy()": "x.to_numpy()",
    "v.to_numpy()": "v.to_numpy()",
    "x.from_numpy(a)": "x.from_numpy(a)",
    "v.from_numpy(b)": "v.from_numpy(b)",
}


def measure(name: str) -> dict[str, float]:
    import numpy as np

    start = time.perf_counter()
    language.start(name)
    seconds = {"import and init, after NumPy": time.perf_counter() - start}
    ti = sys.modules["treadle"]
    scope = {"x": ti.field(ti.f32, (SIDE, SIDE)), "v": ti.Vector.field(3, ti.f32, (SIDE, SIDE))}
    scope |= {"a": np.ones((SIDE, SIDE), "f4"), "b": np.ones((SIDE, SIDE, 3), "f4")}
    for label, statement in WORK.items():
        timer = timeit.Timer(statement, globals=scope)
        count = 1 + int(0.003 / min(timer.repeat(3, 1)))
        seconds[label] = min(timer.repeat(5, count)) / count
    return seconds


def main() -> None:
    ours, theirs = (
        json.loads(
            subprocess.check_output(
                [sys.executable, "-m", "bench.latency.host", name]
            ).splitlines()[-1]
        )
        for name in ("treadle", "taichi")
    )
    rows = [
        [key, report.duration(time), report.duration(theirs[key]), report.times(theirs[key] / time)]
        for key, time in ours.items()
    ]
    print(report.table([[f"{SIDE} x {SIDE} f32", "treadle", "taichi", "over taichi"], *rows]))


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1])))
    else:
        main()
