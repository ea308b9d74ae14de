"""Schedules, as Python builds them: each method adds a line to the text that the compiler reads."""

import operator
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import _core
from ._core import Kernel
from ._function import BoundKernel


def _derived(loop: str, ending: str) -> str:
    """What is made from `i#2` is `i_outer#2`."""
    name, mark, number = loop.partition("#")
    return f"{name}_{ending}{mark}{number}"


class Schedule:
    """Steps that arrange a kernel's loops and storage. They never change its result."""

    def __init__(
        self, kernel: Kernel | BoundKernel, text: str | os.PathLike[str] | None = None
    ) -> None:
        self.kernel = kernel
        self.steps: list[str] = []
        if isinstance(text, os.PathLike):
            self.steps = _core.read_schedule(
                os.fsdecode(text), Path(text).read_bytes(), kernel.__name__
            )
        elif text is not None:
            self.steps = _core.read_schedule("<schedule>", text, kernel.__name__)

    def __str__(self) -> str:
        lines = [
            _core.schedule_heading,
            f"kernel {_core.schedule_word(self.kernel.__name__)}",
            *self.steps,
        ]
        return "".join(f"{line}\n" for line in lines)

    __repr__ = __str__

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the text. `kernel.schedule(pathlib.Path(path))` reads it back."""
        Path(path).write_text(str(self), encoding="utf-8")

    def build(self) -> Any:
        """A new kernel that follows the steps so far. They are checked at its first call."""
        if isinstance(self.kernel, BoundKernel):
            return BoundKernel(Schedule(self.kernel.unbound, str(self)).build(), *self.kernel.args)
        made = self.kernel._scheduled(str(self))
        vars(made).update(vars(self.kernel))
        return made

    def _add(self, step: str, names: Sequence[str], *numbers: int | None) -> None:
        words = [
            *map(_core.schedule_word, names),
            *(str(operator.index(n)) for n in numbers if n is not None),
        ]
        text = f"{self}{step} {' '.join(words)}\n"
        self.steps = _core.read_schedule("<schedule>", text, self.kernel.__name__)

    def split(self, loop: str, factor: int) -> tuple[str, str]:
        """Cuts a loop into pieces of `factor` iterations. Returns the outer and the inner loop."""
        self._add("split", [loop], factor)
        return _derived(loop, "outer"), _derived(loop, "inner")

    def fuse(self, *loops: str) -> str:
        """Makes one loop of nested ones, given outermost first, and returns it."""
        self._add("fuse", loops)
        first, mark, number = loops[0].partition("#")
        names = [first.removesuffix("_fused"), *(loop.partition("#")[0] for loop in loops[1:])]
        return f"{'_'.join(names)}_fused{mark}{number}"

    def tile(self, rows: str, columns: str, height: int, width: int) -> tuple[str, ...]:
        """Splits two nested loops. Returns the four in their new order, both outer ones first."""
        self._add("tile", [rows, columns], height, width)
        return tuple(
            _derived(loop, part) for part in ("outer", "inner") for loop in (rows, columns)
        )

    def reorder(self, *loops: str) -> None:
        """Puts nested loops in this order, outermost first, in the places that they had."""
        self._add("reorder", loops)

    def widen(self, rows: str, columns: str) -> None:
        """Makes a rectangle of two loops over a triangle, so that they can be tiled."""
        self._add("widen", [rows, columns])

    def merge(self, first: str, second: str) -> None:
        """Makes one nest of two, down to these loops. The second's names remain."""
        self._add("merge", [first, second])

    def unroll(self, loop: str, factor: int | None = None) -> None:
        """Writes out all iterations of a short loop, or `factor` at a time."""
        self._add("unroll", [loop], factor)

    def parallel(self, loop: str) -> None:
        """Has threads share this loop, instead of the outermost."""
        self._add("parallel", [loop])

    def vectorize(self, loop: str, lanes: int | None = None) -> None:
        """Runs `lanes` iterations at a time on a CPU, or as many as suit it. 1 keeps it scalar."""
        self._add("vectorize", [loop], lanes)

    def bind(self, loop: str, axis: str) -> None:
        """Gives a loop to an axis of a GPU's grid or block, such as "threadIdx.x"."""
        self._add("bind", [loop, axis])

    def block_dim(self, loop: str, threads: int) -> None:
        """Sets the size of a GPU's blocks for this loop's nest, as ti.loop_config does."""
        self._add("block_dim", [loop], threads)

    def keep(self, loop: str) -> None:
        """Keeps the automatic steps away from this loop's nest, as naming it in any step does."""
        self._add("keep", [loop])

    def compute_inline(self, array: str) -> None:
        """Computes each element of a scratch array where it is read, and stores none."""
        self._add("compute_inline", [array])

    def compute_at(self, array: str, loop: str) -> None:
        """Computes an array in a loop that reads it, as far as each iteration needs."""
        self._add("compute_at", [array, loop])

    def cache_read(
        self, array: str, scope: str = "local", at: str | None = None, readers: Sequence[str] = ()
    ) -> str:
        """Reads an array through a copy, and returns the copy's name.

        With `at`, each iteration of that loop copies the part that it reads. Otherwise the whole is
        copied once, for the producers named in `readers` or for all.
        """
        readers = [readers] if isinstance(readers, str) else readers
        where = ["at", at] if at is not None else []
        self._add("cache_read", [array, scope, *where, *(["for", *readers] if readers else [])])
        return f"{array.partition('#')[0]}_read_cache"

    def cache_write(self, array: str, scope: str = "local", at: str | None = None) -> str:
        """Writes an array through a copy, for each iteration of `at` or for its whole producer."""
        self._add("cache_write", [array, scope, *(["at", at] if at is not None else [])])
        return f"{array.partition('#')[0]}_write_cache"
