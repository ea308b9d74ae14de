"""The list of programs. `@program` adds one, whose text serves both treadle and Taichi.

A text takes its arrays and sizes, defines its kernels, and returns the function to time. The peers
of the programs in `name.py` are in `name_peers.py`, and change the same arrays in place.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bench.harness.inputs import Random
from bench.harness.problem import Arguments
from bench.harness.variant import Function

GROUPS = {
    "simulations": ("particles", "neighbours", "grids", "meshes", "pictures"),
    "npbench": ("stencils", "algebra"),
    "held-out": ("held_out",),
}


@dataclass(frozen=True)
class Program:
    text: Function
    inputs: Callable[[Random], Arguments]
    outputs: str
    # For a text that works on fields: how many of each array's last axes are its components.
    fields: dict[str, int] | None = None
    # As in Problem.
    tolerance: float = 1e-9
    outliers: float = 0.0


PROGRAMS: dict[str, Program] = {}


def program(*arguments: Any, **options: Any) -> Callable[[Function], Function]:
    def add(text: Function) -> Function:
        PROGRAMS[text.__name__] = Program(text, *arguments, **options)
        return text

    return add


def load(suffix: str = "") -> None:
    for modules in GROUPS.values():
        for name in modules:
            importlib.import_module(f"bench.whole.{name}{suffix}")


def names_in(group: str) -> list[str]:
    load()
    modules = [f"bench.whole.{name}" for name in GROUPS[group]]
    return [name for name, each in PROGRAMS.items() if each.text.__module__ in modules]
