"""Runs one program under the reference and under each of treadle's back ends."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

import treadle as ti

from .arguments import Arguments, random_layouts
from .reference import reference_for
from .scalars import Inexact

LENGTHS = (0, 1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 300)
ERRORS = (IndexError, ZeroDivisionError)
# Bounds the reference's time: the long call's length, times the characters of text that it runs.
LONG_WORK = 3_000_000
# With 32 bits or more to an element, too large for each thread to have a copy.
OVERSIZED = 2_200_000


def host_isas():
    if platform.machine() != "x86_64":
        return ["neon"]
    flags = Path("/proc/cpuinfo").read_text().split()
    needs = {"sse3": "pni", "avx": "avx", "avx2": "avx2", "avx512": "avx512vl"}
    return [isa for isa, flag in needs.items() if flag in flags]


ISAS = host_isas()


@dataclass
class Call:
    arguments: Arguments
    error: type | None
    arrays: dict


def random_sizes(program, rng, long):
    """Several calls around the vector widths, and one that is long enough for threads."""
    narrow = {"m": int(rng.choice([1, 2, 3, 7, 9])), "p": int(rng.choice([1, 2, 3])), "h": 7}
    sizes = [narrow | {"n": int(n)} for n in rng.choice(LENGTHS, 3)]
    wide = int(rng.choice(LENGTHS[5:17]))
    sizes.append({"n": int(rng.choice(LENGTHS[:7])), "m": wide, "p": 8, "h": 3})
    if rng.random() < 0.4 and long:
        n = LONG_WORK // len(program.text) // (narrow["m"] * narrow["p"])
        tables = [array.shape for array in program.arrays if "h" in array.shape]
        huge = tables in ([("h",)], [("h",)] * 2) and rng.random() < 0.5
        sizes.append(narrow | {"n": n, "h": OVERSIZED if huge else int(rng.choice([7, 100, 1500]))})
    return sizes


def outcome(function, arguments):
    keywords, memory = arguments.fresh()
    try:
        function(**keywords)
    except ERRORS as error:
        return type(error), memory
    return None, memory


def expected_calls(program, seed, long=True):
    rng = np.random.default_rng(seed)
    reference, layouts = reference_for(program), random_layouts(program, rng)
    calls = []
    for sizes in random_sizes(program, rng, long):
        arguments = Arguments(program, sizes, layouts, rng)
        try:
            error, memory = outcome(reference, arguments)
        except Inexact:
            continue
        calls.append(Call(arguments, error, {name: m.view for name, m in memory.items()}))
    return calls


def check_call(kernel, call, where):
    where = f"{where}, {call.arguments.scalars}"
    error, memory = outcome(kernel, call.arguments)
    assert error == call.error, f"{where}: raised {error}, not {call.error}"
    for name, guarded in memory.items():
        # After an error the arrays may be partly updated.
        if not error and not np.array_equal(guarded.view, call.arrays[name], equal_nan=True):
            np.testing.assert_array_equal(guarded.view, call.arrays[name], f"{where}: {name}")
        assert guarded.is_clean_outside(), f"{where}: wrote outside {name}"


def check_back_end(program, calls, isa, threads):
    """Returns the kernel, still compiled for this back end. No ISA means the interpreter."""
    with mock.patch.dict(os.environ, {"TREADLE_ISA": isa} if isa else {}):
        ti.init(
            interpret=not isa,
            cpu_max_num_threads=threads,
            offline_cache=False,
            check_out_of_bound="clamp" if program.clamps else True,
        )
    kernel = ti.kernel_from_source(program.text, {})
    for call in calls:
        check_call(kernel, call, f"{isa or 'interpreter'}, {threads} threads")
    return kernel


def check_on_gpu(program, calls):
    ti.init(
        arch=ti.cuda,
        enable_fallback=False,
        offline_cache=False,
        check_out_of_bound="clamp" if program.clamps else True,
    )
    kernel = ti.kernel_from_source(program.text, {})
    for call in calls:
        check_call(kernel, call, "CUDA")
    return kernel


def back_ends(seed):
    """Pairs of an ISA and a thread count. The host's best ISA comes last."""
    return [(None, 1)] + [(isa, (1, 2, 3, 4)[(seed + k) % 4]) for k, isa in enumerate(ISAS)]
