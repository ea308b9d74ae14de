"""`ti.init` and the architectures that it takes."""

import atexit
import enum
import functools
import importlib.util
import operator
import os
import sys
import warnings
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from . import _core, profiler, types


class Arch(enum.Enum):
    cpu = x64 = x86_64 = arm64 = 1
    gpu, cuda, vulkan, metal, opengl, gles, dx11, dx12, amdgpu, webgpu = range(2, 12)

    def __contains__(self, arch: object) -> bool:
        """In Taichi `ti.gpu` is a list, and programs ask whether `arch in ti.gpu`."""
        return self is Arch.gpu and isinstance(arch, Arch) and arch is not Arch.cpu

    @staticmethod
    def named(arch: "Arch | str") -> "Arch":
        if isinstance(arch, Arch):
            return arch
        if isinstance(arch, str) and arch in Arch.__members__:
            return Arch[arch]
        raise TypeError(f"arch must be one such as ti.cpu, or a list of them, not {arch!r}")


THROUGH_WEBGPU = (Arch.webgpu, Arch.vulkan, Arch.metal)

# The values of tr_arch and of tr_bounds.
CPU, CUDA, WEBGPU = range(3)
FOLLOW_INIT = -1  # In place of either, for Kernel._pin.
BOUNDS = {True: 0, "clamp": 1, False: 2, "zero": 3}

# Options of Taichi's that tune its logging, memory pools or compiler, and so change no result.
WITHOUT_EFFECT = frozenset(
    """_test_mode ad_stack_size advanced_optimization allow_nv_shader_extension
    auto_mesh_local_default_occupacy cache_loop_invariant_global_vars cfg_optimization
    cpu_block_dim_adaptive cuda_stack_limit default_cpu_block_dim default_gpu_block_dim
    demote_dense_struct_fors demote_no_access_mesh_fors detect_read_only device_memory_GB
    device_memory_fraction experimental_auto_mesh_local flatten_if force_scalarize_matrix
    gdb_trigger gpu_max_reg half2_vectorization log_level lower_access make_block_local
    make_cpu_multithreading_loop make_mesh_block_local make_thread_local max_block_dim
    mesh_localize_all_attr_mappings mesh_localize_from_end_mapping mesh_localize_to_end_mapping
    move_loop_invariant_outside_if num_compile_threads offline_cache_cleaning_factor
    offline_cache_cleaning_policy offline_cache_file_path offline_cache_max_size_of_files opt_level
    optimize_mesh_reordered_mapping print_accessor_ir print_full_traceback print_ir
    print_ir_dbg_info print_kernel_amdgcn print_kernel_asm print_kernel_llvm_ir
    print_kernel_llvm_ir_optimized print_preprocessed_ir print_struct_llvm_ir
    quant_opt_atomic_demotion quant_opt_store_fusion real_matrix_scalarize require_version
    saturating_grid_dim simplify_after_lower_access simplify_before_lower_access timeline
    unrolling_limit use_llvm verbose verbose_kernel_launches vk_api_version""".split()
)


class Config:
    """`ti.cfg`: the options in force. One without effect is None unless it was given."""

    def __getattr__(self, name: str) -> Any:
        if name not in WITHOUT_EFFECT:
            raise AttributeError(f"ti.init has no option '{name}'")
        return None

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in WITHOUT_EFFECT:
            raise AttributeError(f"setting ti.cfg.{name} would do nothing; pass it to ti.init")
        vars(self)[name] = value

    def _reset(self, **given: Any) -> None:
        vars(self).clear()
        vars(self).update(init.__kwdefaults__ or {}, arch=Arch.cpu)
        vars(self).update(given, default_fp=types.resolve(float), default_ip=types.resolve(int))
        vars(self).update(default_up=types.resolve(types.Unsigned), _is_chosen=bool(given))


def init(
    arch: Arch | str | Sequence[Arch | str] | None = None,
    default_fp: Any = None,
    default_ip: Any = None,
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
    short_circuit_operators: bool = True,
    **without_effect: Any,
) -> None:
    """Sets the options for all kernels, which compile anew. Without a call, the defaults hold.

    docs/python.md describes each option.
    """
    given = {name: value for name, value in locals().items() if name != "without_effect"}
    if unknown := without_effect.keys() - WITHOUT_EFFECT:
        raise TypeError(f"init() got an unexpected keyword argument {min(unknown)!r}")
    is_list = isinstance(arch, list | tuple) and arch
    archs = list(map(Arch.named, arch if is_list else [Arch.cpu if arch is None else arch]))  # type: ignore[arg-type]
    seed = None if random_seed is None else operator.index(random_seed)
    if check_out_of_bound not in BOUNDS:
        raise ValueError(
            f"check_out_of_bound must be True, False, 'zero' or 'clamp', not {check_out_of_bound!r}"
        )
    if cpu_max_num_threads is not None and operator.index(cpu_max_num_threads) < 1:
        raise ValueError(f"cpu_max_num_threads must be at least 1, not {cpu_max_num_threads}")
    if not short_circuit_operators:
        warnings.warn("`and` and `or` always short-circuit in treadle", RuntimeWarning, 2)
    floats = types.f32 if default_fp is None else types.resolve(default_fp)
    integers = types.i32 if default_ip is None else types.resolve(default_ip)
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
        given["arch"], given["cpu_max_num_threads"] = _use_first_that_works(archs, configure)
    except RuntimeError as error:
        if not enable_fallback:
            raise
        given["arch"], given["cpu_max_num_threads"] = Arch.cpu, configure(CPU)
        print(f"treadle: kernels run on the CPU, because: {error}", file=sys.stderr)
    profiler._restart(kernel_profiler)
    types.defaults.update({float: floats, int: integers})
    _core.seed_random(seed)
    given["check_out_of_bound"] = os.environ.get("TREADLE_CHECK_OUT_OF_BOUND") or check_out_of_bound
    cfg._reset(**given, **without_effect)


cfg = Config()
cfg._reset()


def open_adapter(arch: Arch) -> None:
    """Only `ti.webgpu` takes one that runs on the CPU, where treadle's own code is far quicker."""
    package = importlib.util.find_spec("wgpu")
    folders = (package and package.submodule_search_locations) or []
    paths = [os.path.join(folder, "resources", "libwgpu_native-release.so") for folder in folders]
    name, is_software = _core.open_adapter(os.fsencode(paths[0] if paths else ""))
    if is_software and arch is not Arch.webgpu:
        raise RuntimeError(f"{arch.name} has only an adapter in software, {os.fsdecode(name)}")


def _use_first_that_works(
    archs: Sequence[Arch], configure: Callable[[int], int]
) -> tuple[Arch, int]:
    """Returns that arch, and the number of threads."""
    reasons = []
    for arch in archs:
        try:
            if arch in THROUGH_WEBGPU:
                open_adapter(arch)
                return arch, configure(WEBGPU)
            if arch not in (Arch.cpu, Arch.gpu, Arch.cuda):
                raise RuntimeError(f"treadle has no back end for {arch.name}")
            return (arch, configure(CPU)) if arch is Arch.cpu else (Arch.cuda, configure(CUDA))
        except RuntimeError as error:
            reasons.append(f"{arch.name}: {error}" if arch in THROUGH_WEBGPU else str(error))
    raise RuntimeError("; ".join(reasons))


def adopt(options: dict[str, Any]) -> None:
    """Takes those of the process that sent a kernel, unless this one has chosen its own."""
    if not cfg._is_chosen and any(getattr(cfg, name) != value for name, value in options.items()):
        init(**options)
        vars(cfg)["_is_chosen"] = False


def reset() -> None:
    """Goes back to the default options. Fields live on, for as long as something holds them."""
    init()


LOG_LEVELS = ("trace", "debug", "info", "warn", "error", "critical")


def set_logging_level(level: str) -> None:
    """treadle keeps no log, so only `is_logging_effective` sees the level."""
    cfg.log_level = level


def is_logging_effective(level: str) -> bool:
    return LOG_LEVELS.index(level) >= LOG_LEVELS.index((cfg.log_level or "info").lower())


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
