"""Runs the GPU benchmarks. A missed target or a peer's fault is shown, and is not a failure."""

import argparse
import os
import sys
import time

from . import report, suite, worker

CONTENDERS = ["treadle", "cupy", "cusparse", "torch", "triton", "numba", "jax"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check results, at tiny sizes")
    parser.add_argument("--cases", nargs="+", choices=[case.name for case in suite.CASES])
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--seconds", type=float, default=220, help="the limit for the whole run")
    return parser.parse_args()


def main() -> int:
    options = parse()
    deadline = time.monotonic() + options.seconds
    # A driver other than the system's is the emulator, whose times mean nothing.
    tiny = options.tiny or bool(os.environ.get("TREADLE_CUDA_DRIVER"))
    chosen = [c for c in suite.CASES if c is suite.COPY or c.name in (options.cases or [c.name])]
    problems = suite.build(chosen, tiny)
    jobs = [(case, problems[case.name]) for case in chosen]
    results: report.Results = {}
    for index, name in enumerate(options.contenders):
        # Up to twice an even share, so that one that hangs leaves time for the others.
        share = min(1, 2 / (len(options.contenders) - index)) * (deadline - time.monotonic())
        results[name] = worker.run(name, jobs, not tiny, share)
    report.show(results, chosen, problems, not tiny)
    return any(outcome.fault for outcome in results.get("treadle", {}).values())


sys.exit(main())
