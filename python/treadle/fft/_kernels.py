"""The text of the kernels at the two ends of a transform.

Each is one loop over the `port`, the rows that the FFT library reads or has written. The CPU calls
them on groups of rows, and on CUDA one iteration becomes a callback; src/gpu/callback.c says what
that needs of them.
"""

import functools
from types import MethodType
from typing import Any, NamedTuple

from .. import _settings, types
from .._core import Kernel
from .._function import kernel_from_source

# The names that the text has uses for.
TAKEN = """Array Constant Pair Pairs Real a b c callback element first given i length out parts port
r row scale ti value written x""".split()


class End(NamedTuple):
    """All that the text of one end depends on."""

    callback: Any
    extras: tuple[str, ...]  # The annotations of its own arguments.
    precision: types.DataType
    complex_port: bool
    rank: int = 1  # Of the caller's array; 0 if there is none.
    axis: int = 0
    complex_array: bool = False
    padded: bool = False
    real_ends: bool = False  # The input of a transform whose result is real.
    serial: bool = False
    shares_turn: bool = (
        False  # Such a kernel is called only under _core.in_turn, as a serial one is.
    )


def extra_names(end: End) -> list[str]:
    """The callback's own names for its arguments, so that errors use them."""
    if not end.extras:
        return []
    is_method = isinstance(end.callback, MethodType)
    code = (end.callback.__func__ if is_method else end.callback).function.__code__
    own = dict(enumerate(code.co_varnames[3 + is_method : code.co_argcount]))
    names = [own.get(k, f"argument{k}") for k in range(len(end.extras))]
    return [f"{name}_argument" if name in TAKEN else name for name in names]


def _compile(end: End, name: str, parameters: list[str], body: list[str]) -> Kernel:
    parameters += [f"{own}: {kind}" for own, kind in zip(extra_names(end), end.extras, strict=True)]
    names = {
        "callback": end.callback,
        "Real": end.precision,
        "Pair": types.vector(2, end.precision),
        "Array": types.ndarray(),
        "Pairs": types.ndarray(types.vector(2)),
        "Constant": types.template(),
        "_treadle_constant": True,  # Calls need not check that these are as they were.
    }
    made = kernel_from_source(
        "\n    ".join([f"def {name}({', '.join(parameters)}):", *body]), names
    )
    if end.precision is types.f64:  # Else a window such as cos(pi * i / n) would have 7 digits.
        made._pin(_settings.FOLLOW_INIT, None, 0, types.f64.code, 0)
    return made


def _call(end: End) -> list[str]:
    """Leaves `value`, and `parts`: 0 for nothing, 1 for a number and 2 for a complex one."""
    arguments = "".join(f", {name}" for name in extra_names(end))
    return [
        f"value = callback(given, row, i{arguments})" if end.callback else "value = given",
        "parts = ti.static(0 if ti.static(value is None) else ti.Matrix([value]).m)",
    ]


def _assign(target: str, is_complex: bool, rule: str) -> list[str]:
    check = f"ti.static_assert(1 <= parts <= {1 + is_complex}, {rule!r})"
    pair = "value if ti.static(parts == 2) else ti.Vector([value, 0])"
    return [check, f"{target} = {pair if is_complex else 'value'}"]


def _element(end: End, array: str) -> str:
    """The subscript for index `i` of a row. Rows are numbered in C order."""
    others = [axis for axis in range(end.rank) if axis != end.axis]
    # A lone row has r = 0. Saying so in the index shows that no two iterations meet.
    indices, rest = {end.axis: "i" if others else "r * port.shape[1] + i"}, "row"
    for axis in reversed(others):
        indices[axis] = rest if axis == others[0] else f"{rest} % {array}.shape[{axis}]"
        rest = f"{rest} // {array}.shape[{axis}]"
    return f"{array}[{', '.join(indices[axis] for axis in range(end.rank))}]"


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _loop(end: End, name: str, parameters: list[str], body: list[str]) -> Kernel:
    port = f"port: {'Pairs' if end.complex_port else 'Array'}"
    head = ["ti.loop_config(parallelize=1)"] * end.serial + ["for r, i in port:"]
    loop = head + _indented(["row = first + r", *body])
    return _compile(end, name, [port, "first: ti.i32", *parameters], loop)


@functools.lru_cache(64)
def loader(end: End) -> Kernel:
    """Makes load(port, first, x, length, *extras), for the rows from `first` on."""
    zero = "Pair(0)" if end.complex_port else "ti.cast(0, Real)"
    rule = (
        "load must return a number or a vector of 2"
        if end.complex_port
        else "rfft transforms real numbers, so x must be real or load must return one"
    )
    body = [f"given = ti.cast({_element(end, 'x')}, Real)", *_call(end)]
    body += _assign("element", end.complex_port, rule)
    if end.padded:
        body = [f"if i < x.shape[{end.axis}]:", *_indented(body)]
    if end.real_ends:  # SciPy ignores these imaginary parts, but cuFFT needs them to be zero.
        body += ["element.y = 0 if i == 0 or i == length - i else element.y"]
    x = f"x: {'Pairs' if end.complex_array else 'Array'}"
    kind = "Pair" if end.complex_port else "Real"
    body = [f"element: {kind} = {zero}", *body, "port[r, i] = element"]
    return _loop(end, "load", [x, "length: ti.i32"], body)


@functools.lru_cache(64)
def storer(end: End) -> Kernel:
    """Makes store(port, first, out, scale, *extras). It has no `out` if the rank is 0."""
    body = ["given = port[r, i] * scale", *_call(end)]
    if not end.rank:
        return _loop(end, "store", ["scale: Real"], body)
    rule = (
        "out takes a number or a vector of 2 from store"
        if end.complex_array
        else "out is real, so store must return one number"
    )
    body += _assign(_element(end, "out"), end.complex_array, rule)
    out = f"out: {'Pairs' if end.complex_array else 'Array'}"
    return _loop(end, "store", [out, "scale: Real"], body)


@functools.lru_cache(64)
def prober(end: End) -> Kernel:
    """Makes store(a, b, c, *extras), which is never run. Which of the three arrays it would write
    tells how many parts the callback returns."""
    kind = "Pair" if end.complex_port else "Real"
    body = [f"given: {kind} = a[i]", *_call(end)]
    body += ["ti.static_assert(parts <= 2, 'store must return nothing, a number or a vector of 2')"]
    body += ["written = ti.static((a, b, c)[parts])", "written[i] = row"]
    parameters = [f"{name}: Array" for name in "abc"]
    return _compile(
        end,
        "store",
        parameters,
        ["for row, i in ti.ndrange(a.shape[0], a.shape[0]):", *_indented(body)],
    )
