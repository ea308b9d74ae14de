"""A long run of random kernels, which `make test` has no time for.

    python -m random_kernels.campaign FIRST_SEED END_SEED LOG [--c N] [--object N] [--cuda N]

Each kernel runs in the interpreter and on one instruction set; some also run as exported C, as an
exported object, or on the CUDA emulator. LOG gets a line for each comparison. A second run goes on
from where the first stopped, so a crash costs one kernel.
"""

import argparse
import collections
import os
import sys
import tempfile
import traceback
from pathlib import Path

import emulator

from .compare import ISAS, check_back_end, check_exported, check_on_gpu, expected_calls
from .generator import generate

BATCH = 100
# These are slow, since a C or C++ compiler has to run. Of each batch, this many go to each.
SHARES = {"c": 10, "object": 4, "cuda": 6}
SANITIZED = ("-fopenmp", "-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all")


def on_emulator(program, calls):
    try:
        check_on_gpu(program, calls)
        assert not emulator.fault(), emulator.fault()
    finally:
        emulator.clear_fault()


def compare(log, back_end, seeds, check, *arguments):
    try:
        check(*arguments)
    except Exception:
        print(f"{back_end}, seeds {seeds}:", traceback.format_exc(limit=-1)[:1500], flush=True)
        back_end = f"FAILED-{back_end}"
    log.writelines(f"{seed} {back_end}\n" for seed in seeds)


def run_batch(log, seeds, shares):
    exportable = {}
    for seed in seeds:
        log.write(f"{seed} generated\n")
        program = generate(seed)
        calls = expected_calls(program, seed, long=seed % 5 == 0, skipped=2)
        if not calls:
            continue
        isa, threads = ISAS[seed % len(ISAS)], 1 + seed // len(ISAS) % 4
        compare(log, "interpreter", [seed], check_back_end, program, calls, None, 1)
        compare(log, isa, [seed], check_back_end, program, calls, isa, threads)
        if seed % BATCH >= BATCH - shares["cuda"]:
            compare(log, "cuda", [seed], on_emulator, program, calls)
        if not program.has_fields and len(exportable) < shares["c"] + shares["object"]:
            exportable[seed] = (program, calls)
    groups = collections.defaultdict(list)
    for number, (seed, (program, _)) in enumerate(exportable.items()):
        groups["c" if number < shares["c"] else "object", program.clamps].append(seed)
    for (emit, _), group in groups.items():
        cases, flags = [exportable[seed] for seed in group], SANITIZED if emit == "c" else ()
        with tempfile.TemporaryDirectory() as folder:
            compare(log, emit, group, check_exported, cases, folder, emit, flags)


def main(first, end, path, **shares):
    os.environ.update(emulator.environment())
    emulator.configure(sm_count=2, real_nvrtc=0)
    with path.open("a", buffering=1) as log:
        begun = [int(line.split()[0]) for line in path.read_text().splitlines()]
        for start in range(max(begun, default=first - 1) + 1, end, BATCH):
            run_batch(log, range(start, min(start + BATCH, end)), shares)
    counts = collections.Counter(line.split()[1] for line in path.read_text().splitlines())
    print(*(f"{count:7} {name}" for name, count in sorted(counts.items())), sep="\n")
    return any(name.startswith("FAILED") for name in counts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name, kind in [("first", int), ("end", int), ("path", Path)]:
        parser.add_argument(name, type=kind)
    for name, share in SHARES.items():
        parser.add_argument(f"--{name}", type=int, default=share, help=f"kernels of each {BATCH}")
    sys.exit(main(**vars(parser.parse_args())))
