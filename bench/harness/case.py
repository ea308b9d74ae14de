"""A problem at each of its sizes, and choosing among them on the command line."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from bench.harness.problem import Problem

SIZES = ("small", "cache", "memory")


@dataclass(frozen=True)
class Case:
    name: str
    builder: Callable[..., Problem]
    # The builder's arguments at each of SIZES, or None to leave that size out.
    sizes: list[Any]
    # The function in kernels.py, if its name is not the builder's.
    kernel: str = ""
    # The machine limit that bounds the case from memory: "read", "copy" or "update".
    limit: str = ""

    @property
    def task(self) -> str:
        """What peers implement. They are free to choose their own loop order."""
        return self.builder.__name__

    def build(self, size: str) -> Problem:
        extent = self.sizes[SIZES.index(size)]
        extents = extent if isinstance(extent, tuple) else (extent,)
        return self.builder(np.random.default_rng(0), *extents)


def selection(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        patterns = text.split(",")
        for pattern in patterns:
            if not any(fnmatchcase(choice, pattern) for choice in choices):
                raise argparse.ArgumentTypeError(f"{pattern!r} is none of {', '.join(choices)}")
        return [choice for choice in choices if any(fnmatchcase(choice, p) for p in patterns)]

    return parse
