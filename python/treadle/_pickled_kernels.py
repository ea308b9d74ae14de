"""Pickles kernels and funcs, as their function and what was read from it when it was decorated."""

import copyreg
from types import FunctionType
from typing import Any

from . import _settings
from ._core import Kernel
from ._function import Func, Function, PyFunc, wrapping
from ._pickling import Reduced, reduced, restores
from ._portable import annotation_globals, attach_texts_in_main, look_up, portable

FUNCS = {"func": Func, "pyfunc": PyFunc}
CARRIED_OPTIONS = (
    "default_fp",
    "default_ip",
    "check_out_of_bound",
)  # They change a text's meaning.


def _parts_of(source: Function) -> tuple[Any, ...]:
    function, text = source.function, (source.text, source.first_line)
    hidden = annotation_globals(function, source.text)
    return (
        portable(function, text),
        text,
        source.annotations,
        {name: portable(value) for name, value in hidden.items()},
        {name: getattr(_settings.cfg, name) for name in CARRIED_OPTIONS},
    )


def _already_made(kind: type, function: FunctionType) -> Any:
    """What the decorator made of the function, if that came by name."""
    found = look_up(function.__module__, function.__code__.co_qualname)
    for each in found, getattr(found, "__func__", None), getattr(found, "fget", None):
        if type(each) is kind and getattr(each, "__wrapped__", None) is function:
            return each
    return None


def _source(kind: type[Function], function: FunctionType, *parts: Any) -> Any:
    """The function and the annotations may be unfinished yet, if they refer back to this."""
    (text, first_line), annotations, hidden, options = parts
    for name, value in hidden.items():
        function.__globals__.setdefault(name, value)
    _settings.adopt(options)
    made = object.__new__(kind)
    made.function, made.text, made.first_line, made.annotations = (
        function,
        text,
        first_line,
        annotations,
    )
    return made


def reduce_kernel(kernel: Kernel, schedule: str | None, pinned: tuple[Any, ...] | None) -> Reduced:
    attach_texts_in_main()
    return reduced("kernel", schedule, pinned, *_parts_of(kernel._source))


@restores("kernel")
def _kernel(schedule: str | None, pinned: Any, function: FunctionType, *parts: Any) -> Any:
    made = None if pinned else _already_made(Kernel, function)
    made = made or wrapping(Kernel(_source(Function, function, *parts)), function)
    if pinned:
        made._pin(*pinned)
    return wrapping(made._scheduled(schedule), function) if schedule else made


@restores("func")
def _func(kind: str, function: FunctionType, *parts: Any) -> Any:
    made = _already_made(FUNCS[kind], function)
    return made or wrapping(_source(FUNCS[kind], function, *parts), function)


def _reduce_func(func: Func) -> Reduced:
    return reduced("func", "pyfunc" if isinstance(func, PyFunc) else "func", *_parts_of(func))


for _each in FUNCS.values():
    copyreg.pickle(_each, _reduce_func)
