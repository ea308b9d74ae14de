"""Stages: each records what is asked of one tensor's loops. _steps.py puts that in order."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._core import ScheduleError
from ._expr import Expr, Var
from ._tensors import Tensor, compute, walk

THREAD_AXES = [f"{kind}Idx.{axis}" for kind in ("block", "thread") for axis in "xyz"]
LARGEST_FACTOR = 2**31 - 1


@dataclass(eq=False)
class Iterator:
    """One loop of a stage."""

    id: str
    var: Var | None = None  # Of a loop that the formula itself has.
    reduction: Expr | None = None  # The node that it belongs to, if it is that one's axis.

    def __repr__(self) -> str:
        return self.id


Level = int | str | Iterator | Var


class Step(NamedTuple):
    verb: str  # A method of treadle's Schedule.
    loops: Sequence[Iterator]
    options: Sequence[Any] = ()
    made: Sequence[Iterator] = ()  # As that method returns them.


def positive(factor: Any) -> int:
    number = operator.index(factor)
    if not 1 <= number <= LARGEST_FACTOR:
        raise ScheduleError(f"a factor must be from 1 to {LARGEST_FACTOR}, not {number}")
    return number


class Stage:
    """The loops that compute one tensor. A loop is given by its level, its name or its Iterator."""

    def __init__(self, stages: "StageMap", tensor: Tensor) -> None:
        self.stages, self.tensor, self.body = stages, tensor, tensor.body
        self.redirected: dict[Tensor, Tensor] = {}  # What the body reads in place of each.
        self.steps: list[Step] = []
        self.is_inline = False
        self.place: tuple[Stage, Iterator] | None = None
        # If it is a cache: "read" or "write", its scope, and the tensor that it stands for.
        self.cache: tuple[str, str, Tensor] | None = None
        self.first_loops = [Iterator(var.name, var) for var in tensor.indices]
        for each in self.parts():
            if each.op == "reduce":
                self.first_loops += [Iterator(var.name, var, each) for var in each.value.axes]
        self.loops = list(self.first_loops)

    def __repr__(self) -> str:
        return f"<stage {self.tensor.name}: {', '.join(self.axis_names()) or 'no loops'}>"

    def parts(self) -> list[Expr]:
        return [] if self.body is None else list(walk(self.body))

    def inputs(self) -> list[Tensor]:
        read = dict.fromkeys(each.value for each in self.parts() if each.op == "load")
        return [self.redirected.get(each, each) for each in read]

    def _refuse(self, why: str) -> ScheduleError:
        return ScheduleError(f"stage {self.tensor.name}: {why}")

    def axis_names(self) -> list[str]:
        return [loop.id for loop in self.loops]

    def axis(self, level: Level) -> Iterator:
        """Level 0 is the outermost loop. A reduction's axes come after the tensor's own."""
        if isinstance(level, str | Iterator | Var):
            found = [
                loop
                for loop in self.loops
                if level is loop
                or level is loop.var
                or (isinstance(level, str) and level == loop.id)
            ]
        else:
            number = operator.index(level)
            found = [self.loops[number]] if -len(self.loops) <= number < len(self.loops) else []
        if len(found) == 1:
            return found[0]
        if self.body is None:
            raise self._refuse("it is a placeholder, which has no loops")
        problem = "several loops are" if found else "it has no loop"
        levels = ", ".join(f"{number}: {name}" for number, name in enumerate(self.axis_names()))
        raise self._refuse(f"{problem} {level!r}; its loops are now {levels or 'none'}")

    def _distinct(self, levels: Iterable[Level]) -> list[Iterator]:
        loops = [self.axis(each) for each in levels]
        if len(set(loops)) < len(loops):
            raise self._refuse(f"a loop is repeated in {loops}")
        return loops

    def _halves(self, loop: Iterator) -> list[Iterator]:
        halves = [Iterator(f"{loop.id}_outer"), Iterator(f"{loop.id}_inner")]
        position = self.loops.index(loop)
        self.loops[position : position + 1] = halves
        return halves

    def _arrange(self, loops: list[Iterator]) -> None:
        for position, loop in zip(sorted(map(self.loops.index, loops)), loops, strict=True):
            self.loops[position] = loop

    def split(self, level: Level, factor: Any) -> tuple[Iterator, Iterator]:
        """Cuts a loop into pieces of `factor` iterations. Returns the outer and the inner loop."""
        loop, size = self.axis(level), positive(factor)
        outer, inner = self._halves(loop)
        self.steps.append(Step("split", [loop], [size], [outer, inner]))
        return outer, inner

    def tile(
        self, level0: Level, level1: Level, factor0: Any, factor1: Any
    ) -> tuple[Iterator, Iterator, Iterator, Iterator]:
        """Splits two loops, and puts both outer ones first.

        Returns the first's outer and inner loop, and then the second's.
        """
        loops, sizes = self._distinct([level0, level1]), [positive(factor0), positive(factor1)]
        rows, columns = map(self._halves, loops)
        order = [rows[0], columns[0], rows[1], columns[1]]
        self._arrange(order)
        self.steps.append(Step("tile", loops, sizes, order))
        return rows[0], rows[1], columns[0], columns[1]

    def fuse(self, level0: Level | Sequence[Level], level1: Level | None = None) -> Iterator:
        """Makes one loop of two neighbours, or of a list of them, and returns it."""
        levels: list[Any] = list(level0) if isinstance(level0, list | tuple) else [level0]
        loops = self._distinct(levels if level1 is None else [*levels, level1])
        first = self.loops.index(loops[0]) if loops else 0
        if not loops or self.loops[first : first + len(loops)] != loops:
            raise self._refuse(f"{loops} are not neighbours, outermost first, among {self.loops}")
        fused = loops[0]
        for inner in loops[1:]:
            outer, fused = fused, Iterator(f"{fused.id.removesuffix('_fused')}_{inner.id}_fused")
            self.steps.append(Step("fuse", [outer, inner], (), [fused]))
        self.loops[first : first + len(loops)] = [fused]
        return fused

    def reorder(self, order: Iterable[Level]) -> None:
        """Puts these loops in this order, outermost first, in the places that they had."""
        loops = self._distinct(order)
        self._arrange(loops)
        if len(loops) > 1:
            self.steps.append(Step("reorder", loops))

    def unroll(self, level: Level, factor: Any = None) -> None:
        """Writes out all iterations of a short loop, or `factor` at a time."""
        factors = [] if factor is None else [positive(factor)]
        self.steps.append(Step("unroll", [self.axis(level)], factors))

    def vectorize(self, level: Level, factor: Any = None) -> None:
        """Runs `factor` iterations at a time on a CPU, or as many as suit it."""
        factors = [] if factor is None else [positive(factor)]
        self.steps.append(Step("vectorize", [self.axis(level)], factors))

    def parallel(self, level: Level) -> None:
        """Has threads share this loop, instead of the outermost."""
        self.steps.append(Step("parallel", [self.axis(level)]))

    def bind(self, level: Level, axis: str) -> None:
        """Gives a loop to an axis of a GPU's grid or block, such as "threadIdx.x"."""
        if axis not in THREAD_AXES:
            raise self._refuse(f"{axis!r} is not one of {', '.join(THREAD_AXES)}")
        self.steps.append(Step("bind", [self.axis(level)], [axis]))

    def _require_formula(self) -> None:
        if self.body is None:
            raise self._refuse("it is a placeholder, which is not computed")

    def compute_inline(self) -> None:
        """Computes each element where it is read, and stores none."""
        self._require_formula()
        self.is_inline, self.place = True, None

    def compute_at(self, other: "Stage | Tensor", level: Level) -> None:
        """Computes the tensor inside that loop of another stage, as far as each iteration needs."""
        self._require_formula()
        host = other if isinstance(other, Stage) else self.stages[other]
        if host is self or host.stages is not self.stages:
            raise self._refuse("compute_at needs another stage from the same create_stages")
        self.is_inline, self.place = False, (host, host.axis(level))

    def _new_cache(self, kind: str, scope: str, indices: Sequence[Var], body: Expr) -> "Stage":
        if scope not in ("local", "shared"):
            raise self._refuse(f"a cache's scope is 'local' or 'shared', not {scope!r}")
        own = self.tensor
        cache = Tensor(f"{own.name}_{kind}_cache", own.shape, own.type, indices, body)
        cache.age = own.age
        stage = self.stages.insert(cache)
        stage.cache = kind, scope, own
        return stage

    def cache_read(
        self, memory_type: str, readers: Iterable[Tensor], stages: "StageMap | None" = None
    ) -> Tensor:
        """Makes the readers read a copy of this tensor, and returns the copy."""
        found = [
            self.stages[each] for each in ([readers] if isinstance(readers, Tensor) else readers)
        ]
        # A reader's formula may have moved to its write cache.
        found = [each.formula_stage() for each in found]
        for reader in found:
            if self.tensor not in reader.inputs():
                raise self._refuse(f"{reader.tensor.name} does not read it")
        copy = compute(self.tensor.shape, self.tensor)
        cache = self._new_cache("read", memory_type, copy.indices, self.tensor(copy.indices)).tensor
        for reader in found:
            for written, read in [(self.tensor, self.tensor), *reader.redirected.items()]:
                if reader.redirected.get(written, read) is self.tensor:
                    reader.redirected[written] = cache
        return cache

    def formula_stage(self) -> "Stage":
        if self.body is not None and self.body.op == "load":
            source = self.stages[self.body.value]
            if source.cache and source.cache[0] == "write" and source.cache[2] is self.tensor:
                return source.formula_stage()
        return self

    def cache_write(
        self, memory_type: str, stages: "StageMap | None" = None, tensor: Tensor | None = None
    ) -> Tensor:
        """Moves the formula to a new tensor, which is returned. This stage then copies that."""
        if self.body is None:
            raise self._refuse("it is a placeholder, which is not written")
        reducing = [loop for loop in self.first_loops if loop.reduction is not None]
        if any(loop in reducing for step in self.steps for loop in step.loops):
            raise self._refuse("call cache_write before arranging the loops of its reduction")
        cache = self._new_cache("write", memory_type, self.tensor.indices, self.body)
        self.body = cache.tensor(self.tensor.indices)
        cache.redirected, self.redirected = self.redirected, {}
        # The reduction's loops go with it, and so does whatever is computed in them.
        cache.first_loops[len(self.tensor.indices) :] = reducing
        cache.loops = list(cache.first_loops)
        self.first_loops = self.first_loops[: len(self.tensor.indices)]
        self.loops = [loop for loop in self.loops if loop not in reducing]
        for stage in self.stages.values():
            if stage.place and stage.place[1] in reducing:
                stage.place = cache, stage.place[1]
        return cache.tensor


class StageMap(dict[Tensor, Stage]):
    """The stage of each tensor."""

    def __missing__(self, tensor: Any) -> Stage:
        raise KeyError(f"{tensor!r} is not among the tensors of these stages")

    def insert(self, tensor: Tensor) -> Stage:
        """Adds a tensor and all that it is computed from, unless they are there."""
        waiting = [tensor]
        while waiting:
            each = waiting.pop()
            if not isinstance(each, Tensor):
                raise TypeError(f"expected a tensor, but got {each!r}")
            if each not in self:
                self[each] = Stage(self, each)
                waiting += self[each].inputs()
        return self[tensor]


def create_stages(tensors: Iterable[Tensor]) -> StageMap:
    """An empty schedule for these tensors, and for all that they are computed from."""
    stages = StageMap()
    for each in [tensors] if isinstance(tensors, Tensor) else tensors:
        stages.insert(each)
    return stages
