"""treadle compiles plain loops, written in Taichi's syntax, to SIMD and threads."""

import importlib
from typing import TYPE_CHECKING, Any

from . import _core, profiler, types
from ._builtins import (
    abs,
    acos,
    asin,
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
    cast,
    ceil,
    cos,
    exp,
    floor,
    log,
    loop_config,
    max,
    min,
    ndrange,
    popcnt,
    pow,
    randn,
    random,
    raw_div,
    raw_mod,
    round,
    rsqrt,
    select,
    sin,
    sqrt,
    static,
    static_assert,
    tan,
    tanh,
)
from ._colors import hex_to_rgb, rgb_to_hex
from ._core import CompileError, Kernel
from ._field import Field, field
from ._function import func, kernel, kernel_from_source
from ._ndarray import Ndarray, ndarray
from ._settings import Arch, init, sync
from .types import (
    f32,
    f64,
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
    template,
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

if TYPE_CHECKING:
    from . import tools as tools
    from ._gui.gui import GUI as GUI

__version__ = _core.version

cpu = x64 = arm64 = Arch.cpu
gpu = Arch.gpu
cuda = Arch.cuda
vulkan = Arch.vulkan
metal = Arch.metal
opengl = Arch.opengl

# For ti.init(log_level=...).
TRACE, DEBUG, INFO, WARN, ERROR, CRITICAL = "trace", "debug", "info", "warn", "error", "critical"

__all__ = [
    "CRITICAL",
    "DEBUG",
    "ERROR",
    "INFO",
    "TRACE",
    "WARN",
    "CompileError",
    "Field",
    "Kernel",
    "Ndarray",
    "abs",
    "acos",
    "arm64",
    "asin",
    "atan2",
    "atomic_add",
    "atomic_and",
    "atomic_max",
    "atomic_min",
    "atomic_mul",
    "atomic_or",
    "atomic_sub",
    "atomic_xor",
    "bit_cast",
    "bit_shr",
    "cast",
    "ceil",
    "cos",
    "cpu",
    "cuda",
    "exp",
    "f32",
    "f64",
    "field",
    "float32",
    "float64",
    "floor",
    "func",
    "gpu",
    "hex_to_rgb",
    "i8",
    "i16",
    "i32",
    "i64",
    "init",
    "int8",
    "int16",
    "int32",
    "int64",
    "kernel",
    "kernel_from_source",
    "log",
    "loop_config",
    "max",
    "metal",
    "min",
    "ndarray",
    "ndrange",
    "opengl",
    "popcnt",
    "pow",
    "profiler",
    "randn",
    "random",
    "raw_div",
    "raw_mod",
    "rgb_to_hex",
    "round",
    "rsqrt",
    "select",
    "sin",
    "sqrt",
    "static",
    "static_assert",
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
    "uint1",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "vulkan",
    "x64",
]


def __getattr__(name: str) -> Any:
    """Imports the parts that need Pillow when they are first used."""
    if name == "GUI":
        return importlib.import_module("._gui.gui", __name__).GUI
    if name == "tools":
        return importlib.import_module(".tools", __name__)
    raise AttributeError(f"module 'treadle' has no attribute {name!r}")
