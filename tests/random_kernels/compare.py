"""Runs one program under the reference and under each of treadle's back ends."""

import ctypes
import os
import platform
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from exported import export

import treadle as ti

from .arguments import Arguments, random_layouts
from .reference import reference_for
from .scalars import Inexact

LENGTHS = (0, 1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 300)
ERRORS = (IndexError, ZeroDivisionError, AssertionError)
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
    # What the kernel returns, or the class of the error that it raises.
    result: object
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


def outcome(function, keywords, memory):
    try:
        result = function(**keywords)
        ti.sync()
    except ERRORS as error:
        result = type(error)
    return result, memory


def start(program, isa=None, **options):
    """Returns the program's kernel, to be compiled with these options."""
    bounds = "clamp" if program.clamps else True
    with mock.patch.dict(os.environ, {"TREADLE_ISA": isa} if isa else {}):
        ti.init(offline_cache=False, check_out_of_bound=bounds, **options)
    return ti.kernel_from_source(program.text, {})


def expected_calls(program, seed, long=True, skipped=0):
    """What is promised of random numbers is that all back ends agree, so the interpreter stands
    in for Python if the program draws any. The calls must then be repeated in their order."""
    rng = np.random.default_rng(seed)
    reference = start(program, interpret=True) if program.draws else reference_for(program)
    layouts = random_layouts(program, rng)
    calls = []
    for sizes in random_sizes(program, rng, long)[skipped:]:
        arguments = Arguments(program, sizes, layouts, rng)
        fresh = arguments.fresh if program.draws else arguments.fresh_arrays
        try:
            result, memory = outcome(reference, *fresh())
        except Inexact:
            continue
        calls.append(Call(arguments, result, {name: m.view for name, m in memory.items()}))
    return calls


def check_call(kernel, call, where):
    where = f"{where}, {call.arguments.scalars}"
    result, memory = outcome(kernel, *call.arguments.fresh())
    assert result == call.result, f"{where}: gave {result}, not {call.result}"
    error = isinstance(result, type)
    for name, guarded in memory.items():
        # After an error the arrays may be partly updated.
        if not error and not np.array_equal(guarded.view, call.arrays[name], equal_nan=True):
            np.testing.assert_array_equal(guarded.view, call.arrays[name], f"{where}: {name}")
        assert guarded.is_clean_outside(), f"{where}: wrote outside {name}"


def check_back_end(program, calls, isa, threads):
    """Returns the kernel, still compiled for this back end. No ISA means the interpreter."""
    kernel = start(program, isa, interpret=not isa, cpu_max_num_threads=threads)
    for call in calls:
        check_call(kernel, call, f"{isa or 'interpreter'}, {threads} threads")
    return kernel


def check_on_gpu(program, calls, arch=ti.cuda):
    kernel = start(program, arch=arch, enable_fallback=False)
    for call in calls:
        check_call(kernel, call, arch.name)
    return kernel


def check_in_browser(browser, program, calls):
    """It may have no fields, and no arrays that overlap in part."""
    kernel = start(program)
    ti.export_webgpu(browser.folder / "random.js", {"k": kernel})
    browser.load("random.js")
    names = [parameter.partition(":")[0] for parameter in program.parameters()]
    for call in calls:
        check_call(lambda **given: browser.call("k", *map(given.get, names)), call, "Chromium")


def check_exported(cases, folder, emit, flags):
    """`cases` are pairs of a program and its calls, and go into one file. None may have fields,
    and all or none must clamp."""
    texts = ["import treadle as ti", 'ti.init(check_out_of_bound="clamp")' * cases[0][0].clamps]
    for number, (program, _) in enumerate(cases):
        names = re.findall(r"^(?:def )?(\w+)", program.text, re.MULTILINE)
        texts.append(re.sub(rf"(?<!\.)\b({'|'.join(names)})\b", rf"\1_{number}", program.text))
    kernels = export("\n".join(texts), folder, emit, flags=flags)
    for kernel, (program, calls) in zip(kernels.values(), cases, strict=True):
        if hasattr(kernel.library, "tr_m_seed"):
            kernel.library.tr_m_seed(ctypes.c_uint64(0))
        for call in calls:
            check_call(partial(call_exported, kernel), call, f"{emit}\n{program.text}")


def call_exported(kernel, **keywords):
    """C takes a vector as its scalars, in the order of the parameters."""
    values = [keywords[name] for name in kernel.signature.parameters]
    flat = [np.array(v, object).flat if isinstance(v, list) else [v] for v in values]
    return kernel.call_with([each for part in flat for each in part])


def back_ends(seed):
    """Pairs of an ISA and a thread count: the interpreter, a lesser ISA in turn, and the best."""
    isas = [*ISAS[:-1][seed % max(len(ISAS) - 1, 1) :][:1], ISAS[-1]]
    return [(None, 1)] + [(isa, 1 + (seed + k) % 4) for k, isa in enumerate(isas)]
