"""What a pystencils kernel's `compile()` returns."""

import contextlib
from typing import Any, NamedTuple

import numpy as np
from pystencils.jit import CupyKernelWrapper, KernelWrapper

from .. import _core, _settings, types
from .._function import kernel_from_source
from ._arrays import FieldArray, Pointer, check_arrays, element_strides, flattened, member_of
from ._order import data_decide_meetings
from ._printer import FLATTENED, Parameter, Printer
from ._text import Writer

MOST_THREADS = 1 << 20


class Form(NamedTuple):
    """The kernel for arrays with certain numbers of axes."""

    source: str
    kernel: _core.Kernel
    parameters: list[Parameter]
    tables: list[Any]  # Its last arguments.


class CompiledKernel(_core.KeywordCall, KernelWrapper):
    """Takes its arguments by keyword, and ignores any others. The first call makes machine code."""

    def __init__(self, kernel: Any) -> None:
        KernelWrapper.__init__(self, kernel, None)
        self._forms: dict[tuple[int, ...], Form] = {}
        nest = self._nest = kernel._treadle_nest
        is_parallel = nest.openmp or nest.arch == _settings.CUDA
        self._in_order = not is_parallel and data_decide_meetings(nest.loops)
        self._threads = 1 if nest.openmp is False else min(nest.threads or 0, MOST_THREADS)
        self._keywords = {each.name for each in (*kernel.parameters, *kernel.get_fields())}
        # Writing the text now refuses what cannot be compiled, and finds the arrays.
        usual = {buffer.name: buffer.dim for buffer in nest.fields}
        printer = Printer(nest, self._keywords, usual)
        Writer(printer).kernel(kernel.name, self._in_order)
        self._arrays = list(printer.arrays.values())
        self._needed = {each.keyword for each in printer.parameters}

    def explain(self, /, **arguments: Any) -> str:
        """A report on what a call with these arguments would do with each loop."""
        form, values = self._prepare(arguments)
        return form.kernel.explain(*values)

    def inspect(self, stage: str = "text", /, **arguments: Any) -> str:
        """The kernel's text for these arguments, or a stage of compiling it such as "asm"."""
        form, values = self._prepare(arguments)
        return form.source if stage == "text" else form.kernel.inspect(*values, stage=stage)

    def __reduce__(self) -> tuple[Any, ...]:
        added = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return type(self), (self.kernel,), added

    def _form_for(self, ranks: dict[str, int]) -> Form:
        key = tuple(ranks.values())
        if key not in self._forms:
            printer = Printer(self._nest, self._keywords, ranks)
            source = Writer(printer).kernel(self.kernel.name, self._in_order)
            kernel = kernel_from_source(source)
            is_fixed = all(each.is_fixed for each in self._arrays)
            defaults = types.f64.code, types.i32.code
            kernel._pin(self._nest.arch, None, self._threads, *defaults, is_fixed)
            self._forms[key] = Form(
                source, kernel, [*printer.parameters], [*printer.tables.values()]
            )
        return self._forms[key]

    def _rank(self, array: Pointer, argument: Any) -> int:
        is_cpu_list = self._nest.positions and self._nest.arch != _settings.CUDA
        if is_cpu_list and isinstance(array, FieldArray) and type(argument) is np.ndarray:
            if array.fixed_layout()[0] and argument.flags.aligned:
                return FLATTENED
        return len(argument.shape)

    def _prepare(self, arguments: dict[str, Any]) -> tuple[Form, list[Any]]:
        if missing := self._needed.difference(arguments):
            raise KeyError(f"{self.kernel.name}() is missing its argument '{min(missing)}'")
        check_arrays(self._arrays, arguments)
        form = self._form_for({a.name: self._rank(a, arguments[a.name]) for a in self._arrays})
        values = [value_of(each, arguments[each.keyword]) for each in form.parameters]
        return form, values + form.tables

    def _check_and_call(self, arguments: dict[str, Any]) -> Any:
        """Takes each call that is unlike the earlier ones. Returns its recipe, or None."""
        form, values = self._prepare(arguments)
        form.kernel(*values)
        sources = []
        for parameter, value in zip(form.parameters, values, strict=False):
            is_passed_on = value is arguments[parameter.keyword]
            if not (
                is_passed_on or parameter.kind in ("stride", "address") or type(value) is _core.View
            ):
                return None
            sources.append((parameter.keyword, None if is_passed_on else value))
        return form.kernel, (*sources, *((None, table) for table in form.tables))


class CompiledGpuKernel(CompiledKernel, CupyKernelWrapper):
    """Its `launch_config` can be set, and has no effect."""

    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel)
        self._launch_config = kernel.get_launch_configuration()


def value_of(parameter: Parameter, argument: Any) -> Any:
    match parameter.kind:
        case "scalar":
            return scalar(argument, parameter)
        case "flattened":
            return flattened(argument)
        case "stride":  # An array may lack a last axis of length 1.
            return (*element_strides(argument), 1)[parameter.axis]
        case "address" if isinstance(argument, np.ndarray):
            return argument.ctypes.data
        case "address":
            raise TypeError(f"AddressOf needs a NumPy array for '{parameter.keyword}'")
    if parameter.member is None:
        return argument
    return member_of(argument, parameter.keyword, parameter.member, parameter.dtype)


def scalar(number: Any, parameter: Parameter) -> Any:
    """As in pystencils, any number is converted, even a float for an integer."""
    dtype = parameter.dtype
    if type(number) is dtype.type or (type(number) is int and dtype.kind != "b"):
        return number
    if dtype.kind == "f" and isinstance(number, float):
        return number
    if not np.ndim(number) and not isinstance(number, str | bytes):
        with contextlib.suppress(TypeError):
            return dtype.type(float(number) if dtype.kind == "f" else number)
    raise TypeError(f"'{parameter.keyword}' must be a number, not {type(number).__name__}")
