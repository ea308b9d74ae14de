"""What the code that `torch.compile` traces needs to know of the tracer.

That tracer puts off a function's assignments to Python objects until its graph has run. A kernel in
the graph would then capture the old values, so the graph is broken before such a call.
"""

import importlib
from types import FunctionType
from typing import Any

import torch
from torch._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch._dynamo.variables import CellVariable, TensorVariable
from torch.fx.experimental.symbolic_shapes import guard_scalar

from .._core import Launch, guards_of
from .._dlpack import note_write
from .._guards import CELL, PROBE, guard_for

CONTAINER = "[]"  # Stands for a change to the items of any list, dict or set.


def fixed(value: Any) -> Any:
    """The tracer makes a number symbolic once it has changed. This compiles for each value."""
    if type(value) is tuple or type(value) is list:
        return type(value)([fixed(each) for each in value])
    return guard_scalar(value) if type(value) in (bool, int, float) else value


@torch.compiler.disable
def call_outside_graph(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return function(*args, **keywords)


@torch.compiler.assume_constant_result
def pending_changes() -> str:
    """The names that have been assigned to, with spaces between. No kernel captures a tensor."""
    effects = InstructionTranslator.current_tx().output.side_effects
    outer = {id(each) for each in effects.id_to_variable.values() if each.source}
    names = {
        name
        for owner, assigned in effects.store_attr_mutations.items()
        if id(owner) in outer or not isinstance(owner, CellVariable)
        for name, value in assigned.items()
        if not isinstance(value, TensorVariable)
    }
    for each in effects.keepalive:
        if isinstance(each, list | dict | set) and id(each) in effects.id_to_variable:
            variable = effects.id_to_variable[id(each)]
            names.update([CONTAINER] if variable.source and effects.is_modified(variable) else [])
    return " ".join(sorted(names))


def check_captures(launch: Launch, pending: str) -> None:
    """The tracer takes this error as a reason to break the graph."""
    if not (names := pending.split()) or not torch.compiler.is_compiling():
        return
    guards, recipe = guards_of(launch)
    steps = [guard_for(read, args, None) for read, args in recipe.readings()] if recipe else []
    for kind, _, key, value in (*guards, *steps):
        is_changed = kind == PROBE or ("cell_contents" if kind == CELL else key) in names
        if is_changed or (CONTAINER in names and isinstance(value, list | dict | set)):
            raise NotImplementedError(
                f"{launch.kernel._source.function.__name__}() may read a Python value that this "
                f"function has changed ({', '.join(names)}); pass the value as an argument"
            )


def _hide_helpers() -> None:
    """Between graphs a kernel is called as usual, and the tracer would try to compile the Python
    functions that it calls in turn."""
    helpers = list(vars(importlib.import_module("treadle._helpers")).values())
    helpers.append(note_write)
    classes = [base for each in helpers if isinstance(each, type) for base in each.__mro__]
    ours = [each for each in classes if each.__module__.startswith("treadle.")]
    for each in helpers + [method for kind in ours for method in vars(kind).values()]:
        if isinstance(each, FunctionType) and each.__globals__["__name__"].startswith("treadle."):
            with_callees = FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
            set_code_exec_strategy(each.__code__, with_callees)


_hide_helpers()
