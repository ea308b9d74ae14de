"""`ti.init` and the architectures that it takes."""

import enum
import functools
import operator
import sys
from typing import Any

from . import _core, profiler, types


class Arch(enum.Enum):
    cpu = enum.auto()
    gpu = enum.auto()
    cuda = enum.auto()
    vulkan = enum.auto()
    metal = enum.auto()
    opengl = enum.auto()


# The values of tr_arch and of tr_bounds.
CPU, CUDA = range(2)
BOUNDS = {True: 0, "clamp": 1, False: 2}


def init(
    arch: Arch | None = None,
    default_fp: Any = types.f32,
    default_ip: Any = types.i32,
    *,
    cpu_max_num_threads: int | None = None,
    check_out_of_bound: bool | str = True,
    fast_math: bool = False,
    offline_cache: bool = True,
    enable_fallback: bool = True,
    kernel_profiler: bool = False,
    debug: bool = False,
    interpret: bool = False,
) -> None:
    """Sets the options for all kernels, which compile anew. Without a call, the defaults hold.

    docs/python.md describes each option.
    """
    if arch is not None and not isinstance(arch, Arch):
        raise TypeError(f"arch must be one such as ti.cpu, not {arch!r}")
    if check_out_of_bound not in BOUNDS:
        raise ValueError(
            f"check_out_of_bound must be True, False or 'clamp', not {check_out_of_bound!r}"
        )
    if cpu_max_num_threads is not None and operator.index(cpu_max_num_threads) < 1:
        raise ValueError(f"cpu_max_num_threads must be at least 1, not {cpu_max_num_threads}")
    floats, integers = types.resolve(default_fp), types.resolve(default_ip)
    configure = functools.partial(
        _core.configure,
        floats.code,
        integers.code,
        BOUNDS[check_out_of_bound or debug],
        cpu_max_num_threads or 0,
        fast_math,
        offline_cache,
        interpret,
    )
    try:
        if arch not in (None, Arch.cpu, Arch.gpu, Arch.cuda):
            raise RuntimeError(f"treadle has no back end for {arch.name}")
        configure(CPU if arch in (None, Arch.cpu) else CUDA)
    except RuntimeError as error:
        if not enable_fallback:
            raise
        configure(CPU)
        print(f"treadle: kernels run on the CPU, because: {error}", file=sys.stderr)
    profiler._restart(kernel_profiler)
    types.defaults.update({float: floats, int: integers})


def sync() -> None:
    """Waits for all kernels on the GPU, and raises the first error that one of them met."""
    _core.sync()
