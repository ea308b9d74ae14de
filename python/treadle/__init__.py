"""treadle compiles plain loops, written in Taichi's syntax, to SIMD and threads."""

import importlib
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _core, ad, experimental, math, profiler, simt, types, ui
from . import _pickled_kernels as _pickled_kernels
from . import _traced as _traced  # It shows kernels to torch.compile.
from . import _triplets as _triplets  # It gives ti.types the type of a matrix builder.
from ._argpack import ArgPack
from ._builtins import (
    abs,
    acos,
    activate,
    append,
    asin,
    assume_in_range,
    atan2,
    atomic_add,
    atomic_and,
    atomic_max,
    atomic_min,
    atomic_mul,
    atomic_or,
    atomic_sub,
    atomic_xor,
    bit_cast,
    bit_shr,
    block_local,
    cache_read_only,
    cast,
    ceil,
    cos,
    deactivate,
    eig,
    exp,
    floor,
    global_thread_idx,
    grouped,
    is_active,
    length,
    log,
    loop_config,
    loop_unique,
    max,
    min,
    ndrange,
    no_activate,
    one,
    poisson,
    polar_decompose,
    popcnt,
    pow,
    randn,
    random,
    raw_div,
    raw_mod,
    rescale_index,
    round,
    rsqrt,
    scratch,
    select,
    sin,
    solve,
    sqrt,
    static,
    static_assert,
    static_print,
    stop_grad,
    svd,
    sym_eig,
    tan,
    tanh,
    zero,
)
from ._colors import hex_to_rgb, rgb_to_hex
from ._core import CompileError, Kernel, ScheduleError
from ._dataclass import dataclass
from ._export import export_webgpu
from ._field import Field, Layout, StructField, field
from ._function import data_oriented, func, kernel, kernel_from_source, pyfunc, real_func
from ._kinds import MatrixField, MatrixNdarray, ScalarField, ScalarNdarray, VectorNdarray
from ._matrix import Matrix, Vector
from ._ndarray import Ndarray, ndarray
from ._pickling import restore
from ._schedule import Schedule
from ._settings import (
    LOG_LEVELS,
    Arch,
    cfg,
    init,
    is_logging_effective,
    reset,
    set_logging_level,
    sync,
)
from ._snode import (
    FieldsBuilder,
    SNode,
    axes,
    deactivate_all_snodes,
    i,
    ij,
    ijk,
    ijkl,
    ijl,
    ik,
    ikl,
    il,
    j,
    jk,
    jkl,
    jl,
    k,
    kl,
    l,
    root,
)
from ._struct import Struct
from ._unsupported import refuse_name
from .types import argpack, ref, sparse_matrix_builder, template

if TYPE_CHECKING:
    from . import algorithms as algorithms
    from . import graph as graph
    from . import linalg as linalg
    from . import tools as tools
    from ._gui.gui import GUI as GUI

    # So that they can be annotations, of parameters that take plain numbers.
    f16: TypeAlias = float
    f32: TypeAlias = float
    f64: TypeAlias = float
    float16: TypeAlias = float
    float32: TypeAlias = float
    float64: TypeAlias = float
    i8: TypeAlias = int
    i16: TypeAlias = int
    i32: TypeAlias = int
    i64: TypeAlias = int
    int8: TypeAlias = int
    int16: TypeAlias = int
    int32: TypeAlias = int
    int64: TypeAlias = int
    u8: TypeAlias = int
    u16: TypeAlias = int
    u32: TypeAlias = int
    u64: TypeAlias = int
    uint8: TypeAlias = int
    uint16: TypeAlias = int
    uint32: TypeAlias = int
    uint64: TypeAlias = int
    u1: TypeAlias = bool
    uint1: TypeAlias = bool
else:
    from .types import (
        f16,
        f32,
        f64,
        float16,
        float32,
        float64,
        i8,
        i16,
        i32,
        i64,
        int8,
        int16,
        int32,
        int64,
        u1,
        u8,
        u16,
        u32,
        u64,
        uint1,
        uint8,
        uint16,
        uint32,
        uint64,
    )

__version__ = _core.version

cpu = x64 = x86_64 = arm64 = Arch.cpu
gpu = Arch.gpu
cuda = Arch.cuda
vulkan = Arch.vulkan
webgpu = Arch.webgpu
metal = Arch.metal
opengl = Arch.opengl
gles = Arch.gles
dx11 = Arch.dx11
dx12 = Arch.dx12
amdgpu = Arch.amdgpu

# For ti.init(log_level=...).
TRACE, DEBUG, INFO, WARN, ERROR, CRITICAL = LOG_LEVELS

# What treadle raises where Taichi raises these.
TaichiCompilationError = TaichiSyntaxError = TaichiNameError = TaichiTypeError = CompileError
TaichiRuntimeError = RuntimeError
TaichiRuntimeTypeError = TypeError
TaichiAssertionError = AssertionError

__all__ = [
    "CRITICAL",
    "DEBUG",
    "ERROR",
    "INFO",
    "TRACE",
    "WARN",
    "ArgPack",
    "CompileError",
    "Field",
    "FieldsBuilder",
    "Kernel",
    "Layout",
    "Matrix",
    "MatrixField",
    "MatrixNdarray",
    "Ndarray",
    "SNode",
    "ScalarField",
    "ScalarNdarray",
    "Schedule",
    "ScheduleError",
    "Struct",
    "StructField",
    "TaichiAssertionError",
    "TaichiCompilationError",
    "TaichiNameError",
    "TaichiRuntimeError",
    "TaichiRuntimeTypeError",
    "TaichiSyntaxError",
    "TaichiTypeError",
    "Vector",
    "VectorNdarray",
    "abs",
    "acos",
    "activate",
    "ad",
    "amdgpu",
    "append",
    "argpack",
    "arm64",
    "asin",
    "assume_in_range",
    "atan2",
    "atomic_add",
    "atomic_and",
    "atomic_max",
    "atomic_min",
    "atomic_mul",
    "atomic_or",
    "atomic_sub",
    "atomic_xor",
    "axes",
    "bit_cast",
    "bit_shr",
    "block_local",
    "cache_read_only",
    "cast",
    "ceil",
    "cfg",
    "cos",
    "cpu",
    "cuda",
    "data_oriented",
    "dataclass",
    "deactivate",
    "deactivate_all_snodes",
    "dx11",
    "dx12",
    "eig",
    "exp",
    "experimental",
    "export_webgpu",
    "f16",
    "f32",
    "f64",
    "field",
    "float16",
    "float32",
    "float64",
    "floor",
    "func",
    "gles",
    "global_thread_idx",
    "gpu",
    "grouped",
    "hex_to_rgb",
    "i",
    "i8",
    "i16",
    "i32",
    "i64",
    "ij",
    "ijk",
    "ijkl",
    "ijl",
    "ik",
    "ikl",
    "il",
    "init",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_active",
    "is_logging_effective",
    "j",
    "jk",
    "jkl",
    "jl",
    "k",
    "kernel",
    "kernel_from_source",
    "kl",
    "l",
    "length",
    "log",
    "loop_config",
    "loop_unique",
    "math",
    "max",
    "metal",
    "min",
    "ndarray",
    "ndrange",
    "no_activate",
    "one",
    "opengl",
    "poisson",
    "polar_decompose",
    "popcnt",
    "pow",
    "profiler",
    "pyfunc",
    "randn",
    "random",
    "raw_div",
    "raw_mod",
    "real_func",
    "ref",
    "rescale_index",
    "reset",
    "restore",
    "rgb_to_hex",
    "root",
    "round",
    "rsqrt",
    "scratch",
    "select",
    "set_logging_level",
    "simt",
    "sin",
    "solve",
    "sparse_matrix_builder",
    "sqrt",
    "static",
    "static_assert",
    "static_print",
    "stop_grad",
    "svd",
    "sym_eig",
    "sync",
    "tan",
    "tanh",
    "template",
    "types",
    "u1",
    "u8",
    "u16",
    "u32",
    "u64",
    "ui",
    "uint1",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "vulkan",
    "webgpu",
    "x64",
    "x86_64",
    "zero",
]


if not TYPE_CHECKING:  # It would hide misspelt names from a type checker.

    def __getattr__(name: str) -> Any:
        """Imports the libraries, and the parts that need Pillow, when they are first used."""
        if name == "GUI":
            return importlib.import_module("._gui.gui", __name__).GUI
        if name in ("algorithms", "graph", "linalg", "tools"):
            return importlib.import_module(f".{name}", __name__)
        refuse_name(f"ti.{name}")
