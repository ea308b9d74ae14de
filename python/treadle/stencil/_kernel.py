"""create_kernel, and the function that runs what it makes."""

import dataclasses
import math
import operator
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, Protocol, cast

import numpy as np

from .. import _core, _settings, types
from .._function import kernel_from_source
from .._names import Names
from ._assignments import listed, refuse_pystencils_objects
from ._config import CreateKernelConfig, Target
from ._field import Field
from ._printer import Printer
from ._rules import KernelConstraintsError, survey
from ._space import axes_of, symbols_in_slices
from ._symbols import COUNTERS, DynamicType, create_type, index_t, numeric_t
from ._text import INDENT, kernel_text

WARP_SIZE, LARGEST_BLOCK = 32, 1024
SAMPLE_LENGTH = 32  # Of a free axis, in the arrays that stand in for those of a call.


def threads_in(block_size: Sequence[int]) -> int:
    """Blocks here have one axis and whole warps."""
    threads = math.prod(map(operator.index, block_size))
    if not 1 <= len(block_size) <= 3 or min(block_size) < 1 or threads > LARGEST_BLOCK:
        raise ValueError(
            f"a block has 1 to 3 axes and 1 to {LARGEST_BLOCK} threads, which {block_size} has not"
        )
    return -(-threads // WARP_SIZE) * WARP_SIZE


def dynamic_types(config: CreateKernelConfig) -> dict[DynamicType, np.dtype[Any]]:
    numeric = create_type("float64" if config.default_dtype is None else config.default_dtype)
    index = create_type("int64" if config.index_dtype is None else config.index_dtype)
    if index.kind not in "iu":
        raise ValueError(f"index_dtype must be an integer type, not {index}")
    return {numeric_t: numeric, index_t: index}


def most_threads(config: CreateKernelConfig) -> int:
    """0 for no limit."""
    openmp = config.cpu.openmp
    if openmp.num_threads is not None and operator.index(openmp.num_threads) < 1:
        raise ValueError(f"num_threads must be at least 1, not {openmp.num_threads}")
    return min(openmp.num_threads or 0, 1 << 20) if openmp.enable in (None, True) else 1


class Kernel:
    """A stencil as kernel text, which is in `source`."""

    def __init__(self, assignments: list[Any], config: CreateKernelConfig) -> None:
        if not assignments:
            raise KernelConstraintsError("a kernel needs at least one assignment")
        if not isinstance(config.target, Target | None):
            raise TypeError(f"target must be one such as Target.CurrentCPU, not {config.target!r}")
        if config.gpu.warp_size not in (None, WARP_SIZE):
            raise ValueError(f"a CUDA warp has {WARP_SIZE} threads, not {config.gpu.warp_size}")
        self.target, self.name = config.target, str(config.function_name or "kernel")
        self._threads = most_threads(config)
        self._block_size: Sequence[int] | None = config.gpu.default_block_size
        found = survey(assignments, symbols_in_slices(config), bool(config.allow_double_writes))
        self._found = found
        # Waiving the check is not enough: pystencils then still runs in order unless asked.
        is_parallel = config.cpu.openmp.enable or config.target is Target.CUDA
        self._in_order = (
            not (config.skip_independence_check and is_parallel) and found.cells_interact()
        )
        self.parameters = (*found.fields, *found.reduced, *found.scalars)
        names = Names()
        for each in (*self.parameters, *COUNTERS):  # These have first pick.
            names[each]
        self._printer = Printer(names, dynamic_types(config))
        self._head, self._nest = kernel_text(
            names.fresh(self.name), assignments, found, axes_of(found, config), self._printer
        )
        self.source = self._text(self._block_size)

    def get_fields(self) -> set[Field]:
        return set(self._found.fields)

    def _text(self, block_size: Sequence[int] | None) -> str:
        settings = ["serialize=True"] if self._in_order else []
        settings += [f"block_dim={threads_in(block_size)}"] if block_size else []
        line = f"{INDENT}ti.loop_config({', '.join(settings)})\n" if settings else ""
        return self._head + line + self._nest

    def _build(self, block_size: Sequence[int] | None, target: Target | None) -> _core.Kernel:
        made = kernel_from_source(self._text(block_size))
        arch = _settings.CUDA if target and target.is_gpu() else _settings.CPU
        isa = target.value if target and target.is_vector_cpu() else None
        is_narrow = self._printer.dynamic[numeric_t] in (np.float16, np.float32)
        real = types.f32 if is_narrow else types.f64
        made._pin(
            arch if target else _settings.FOLLOW_INIT, isa, self._threads, real.code, types.i32.code
        )
        return made

    def compile(self) -> "KernelFunction":
        """A function that takes each parameter by keyword. Its first call makes machine code."""
        function = keyword_function([each.name for each in self.parameters])
        function.__name__ = function.__qualname__ = self.name

        def use(block_size: Sequence[int] | None) -> None:
            function.__globals__["run"] = self._build(block_size, self.target)

        launch = LaunchConfig(use, self._block_size)
        vars(function).update(kernel=self, parameters=self.parameters, launch_config=launch)
        return cast(KernelFunction, function)

    def _sample(self, parameter: Any) -> Any:
        dtype = self._printer.dtype_of(parameter)
        if not isinstance(parameter, Field):
            return np.zeros(1, dtype) if parameter in self._found.reduced else dtype.type(1)
        shape = [n if isinstance(n, int) else SAMPLE_LENGTH for n in parameter.shape]
        stored = np.empty([shape[axis] for axis in parameter.order], dtype)
        return stored.transpose(np.argsort(parameter.order))

    def _show(self, stage: str | None, block_size: Any, arguments: dict[str, Any]) -> str:
        values = [
            arguments[each.name] if each.name in arguments else self._sample(each)
            for each in self.parameters
        ]
        # A kernel for the CPU can show its CUDA too, and needs no GPU for that.
        needs_no_gpu = self.target is Target.CUDA and stage and not arguments
        made = self._build(block_size, Target.CurrentCPU if needs_no_gpu else self.target)
        return made._show(stage, *values)


class LaunchConfig:
    """How a kernel is launched on a GPU."""

    __slots__ = ("_block_size", "_use")

    def __init__(self, use: Callable[[Any], None], block_size: Sequence[int] | None) -> None:
        self._use = use
        self.block_size = block_size

    @property
    def block_size(self) -> Sequence[int] | None:
        """None leaves it to the compiler."""
        return self._block_size

    @block_size.setter
    def block_size(self, block_size: Sequence[int] | None) -> None:
        self._use(block_size)
        self._block_size = block_size

    def fit_block_size(self, block_size: Sequence[int]) -> None:
        """Blocks get this many threads, rounded up to whole warps."""
        self.block_size = block_size

    trim_block_size = fit_block_size


class KernelFunction(Protocol):
    kernel: Kernel
    parameters: tuple[Any, ...]
    launch_config: LaunchConfig

    def __call__(self, **arguments: Any) -> None: ...


def keyword_function(names: list[str]) -> FunctionType:
    """Passes these keywords in order to its global `run`, and ignores any others.

    Python matches keywords to a plain function's parameters several times faster than an object's
    `__call__` can. The names are put into the compiled code, so they can be any text.
    """
    places = ", ".join(f"p{i}" for i in range(len(names)))
    namespace: dict[str, Any] = {}
    exec(
        f"def call(*, {places}, **others):\n"
        f"    try: run({places})\n"
        f"    except AssertionError as error: raise ValueError(*error.args) from None",
        namespace,
    )
    function: FunctionType = namespace["call"]
    code = function.__code__
    function.__code__ = code.replace(co_varnames=(*names, *code.co_varnames[len(names) :]))
    return function


def create_kernel(
    assignments: Any, config: CreateKernelConfig | None = None, **options: Any
) -> Kernel:
    """A kernel that runs the assignments in each cell. Keywords override the configuration."""
    refuse_pystencils_objects(config, *options.values())
    if not isinstance(config, CreateKernelConfig | None):
        raise TypeError(f"expected a CreateKernelConfig, but got {config!r}")
    return Kernel(
        listed(assignments), dataclasses.replace(config or CreateKernelConfig(), **options)
    )


def get_code_str(
    kernel: Kernel | KernelFunction, stage: str | None = None, /, **arguments: Any
) -> str:
    """The kernel's text, or the report "explain", or a stage of `inspect` such as "asm" or "cuda".

    Arguments that are not given are made up from the fields.
    """
    refuse_pystencils_objects(kernel, getattr(kernel, "kernel", None))
    if isinstance(kernel, Kernel):
        made, block_size = kernel, kernel._block_size
    elif hasattr(kernel, "launch_config"):
        made, block_size = kernel.kernel, kernel.launch_config.block_size
    else:
        raise TypeError(f"expected what create_kernel or compile returns, but got {kernel!r}")
    if stage is None:
        return made._text(block_size)
    return made._show(None if stage == "explain" else stage, block_size, arguments)


def inspect(kernel: Kernel | KernelFunction, stage: str | None = None, /, **arguments: Any) -> None:
    """Prints one stage, or else the text and then its CUDA or what the CPU does with its loops."""
    text = get_code_str(kernel, stage, **arguments)
    if stage is None:
        target = (kernel if isinstance(kernel, Kernel) else kernel.kernel).target
        text += "\n" + get_code_str(
            kernel, "cuda" if target is Target.CUDA else "explain", **arguments
        )
    print(text)


show_code = inspect
