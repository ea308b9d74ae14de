"""`ti.init` and the architectures that it takes."""

import atexit
import enum
import functools
import operator
import sys
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from . import _core, profiler, types
from ._unsupported import refuse


class Arch(enum.Enum):
    cpu = enum.auto()
    gpu = enum.auto()
    cuda = enum.auto()
    vulkan = enum.auto()
    metal = enum.auto()
    opengl = enum.auto()


# The values of tr_arch and of tr_bounds.
CPU, CUDA = range(2)
FOLLOW_INIT = -1  # In place of either, for Kernel._pin.
BOUNDS = {True: 0, "clamp": 1, False: 2}

# Options of Taichi's that tune its logging, memory pools or compiler, and so change no result.
WITHOUT_EFFECT = frozenset(
    """advanced_optimization cfg_optimization cpu_block_dim_adaptive default_cpu_block_dim
    default_gpu_block_dim device_memory_GB device_memory_fraction gdb_trigger
    log_level make_block_local make_thread_local num_compile_threads offline_cache_cleaning_factor
    offline_cache_cleaning_policy offline_cache_file_path offline_cache_max_size_of_files opt_level
    print_ir saturating_grid_dim unrolling_limit verbose""".split()
)


def init(
    arch: Arch | Sequence[Arch] | None = None,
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
    random_seed: int | None = None,
    **without_effect: Any,
) -> None:
    """Sets the options for all kernels, which compile anew. Without a call, the defaults hold.

    docs/python.md describes each option.
    """
    if asked := without_effect.keys() & {"ad_stack_size", "validate_autodiff"}:
        refuse(min(asked), "automatic differentiation")
    if unknown := without_effect.keys() - WITHOUT_EFFECT:
        raise TypeError(f"init() got an unexpected keyword argument {min(unknown)!r}")
    archs = arch if isinstance(arch, list | tuple) else [Arch.cpu if arch is None else arch]
    if not archs or not all(isinstance(each, Arch) for each in archs):
        raise TypeError(f"arch must be one such as ti.cpu, or a list of them, not {arch!r}")
    seed = None if random_seed is None else operator.index(random_seed)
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
        BOUNDS[check_out_of_bound or bool(debug)],
        cpu_max_num_threads or 0,
        fast_math,
        offline_cache,
        interpret,
        debug,
    )
    try:
        _use_first_that_works(archs, configure)
    except RuntimeError as error:
        if not enable_fallback:
            raise
        configure(CPU)
        print(f"treadle: kernels run on the CPU, because: {error}", file=sys.stderr)
    profiler._restart(kernel_profiler)
    types.defaults.update({float: floats, int: integers})
    _core.seed_random(seed)


def _use_first_that_works(archs: Sequence[Any], configure: Callable[[int], None]) -> None:
    reasons = []
    for arch in archs:
        try:
            if arch not in (Arch.cpu, Arch.gpu, Arch.cuda):
                raise RuntimeError(f"treadle has no back end for {arch.name}")
            return configure(CPU if arch is Arch.cpu else CUDA)
        except RuntimeError as error:
            reasons.append(str(error))
    raise RuntimeError("; ".join(reasons))


def reset() -> None:
    """Goes back to the default options. Fields live on, for as long as something holds them."""
    init()


def sync() -> None:
    """Waits for all kernels on the GPU, and raises the first error that one of them met."""
    _core.sync()


atexit.register(sync)  # Or an error on the GPU that nothing waited for would never be seen.


def _branch_in_a_worker() -> None:
    """A worker of multiprocessing that imports treadle for itself has seen no fork. Its name is all
    that tells it from its siblings while its main module is imported."""
    multiprocessing = sys.modules.get("multiprocessing")
    name = multiprocessing.current_process().name if multiprocessing else "MainProcess"
    if name != "MainProcess":
        _core.branch_random(1 + zlib.crc32(name.encode(errors="replace")))


_branch_in_a_worker()
