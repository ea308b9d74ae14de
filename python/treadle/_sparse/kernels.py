"""The kernels through which Python reaches a sparse tree. Each is compiled at its first use."""

import functools
from collections.abc import Callable
from typing import Any

from .. import _recording, types
from .._function import kernel_from_source
from .levels import Level

# {cell} is the indices in row k of `cells`.
TEXTS = {
    "gather": """(cells: Cells, values: Values):
    for k in range(cells.shape[0]):
        values[k] = x[{cell}]""",
    "scatter": """(cells: Cells, values: Values):
    for k in range(cells.shape[0]):
        x[{cell}] = values[k]""",
    "copy_out": """(values: Values):
    for I in ti.grouped(x):
        values[I] = x[I]""",
    "copy_in": """(values: Values):
    for I in ti.grouped(values):
        if any(values[I] != 0):
            ti.activate(x, I)
    for I in ti.grouped(x):
        x[I] = values[I]""",
    "fill": """(values: Values):
    for I in ti.grouped(x):
        x[I] = values[0]""",
    "deactivate": """():
    for I in ti.grouped(level):
        ti.deactivate(level, I)""",
    "empty_lists": """():
    for I in ti.grouped(owners):
        ti.deactivate(level, I)""",
    "activate": """(cells: Cells):
    for k in range(cells.shape[0]):
        ti.activate(level, [{cell}])""",
    "count_cells": """() -> ti.i64:
    count = ti.i64(0)
    for I in ti.grouped(level):
        count += 1
    return count""",
    "list_cells": """(cells: Cells):
    count = ti.i64(0)
    ti.loop_config(serialize=not on_gpu)
    for I in ti.grouped(level):
        k = ti.atomic_add(count, 1)
        for axis in ti.static(range(I.n)):
            cells[k, axis] = I[axis]""",
}


def _kernel(name: str, level: Level, /, **names: Any) -> Callable[..., Any]:
    cell = ", ".join(f"cells[k, {axis}]" for axis in range(len(level.extents)))
    text = f"def sparse_{name}{TEXTS[name].format(cell=cell)}"
    names |= {"Cells": types.ndarray(types.i32, 2), "on_gpu": level.tree.on_device}
    return functools.partial(_recording.unrecorded, kernel_from_source(text, names))


def for_field(field: Any, level: Level, name: str) -> Callable[..., Any]:
    return _kernel(name, level, x=field, Values=types.ndarray(field.element_type))


def for_level(level: Level, name: str) -> Callable[..., Any]:
    return _kernel(name, level, level=level, owners=level.parent and level.parent.parent)
