"""Which stages a function has, in what order, and where each one's tensor lives."""

import graphlib
import heapq
from collections.abc import Sequence

from .._core import ScheduleError
from ._expr import Var
from ._stages import Stage, StageMap
from ._tensors import Tensor


class Plan:
    def __init__(self, stages: StageMap, arguments: Sequence[Tensor], scalars: Sequence[Var]):
        self.arguments, self.scalars = arguments, scalars
        self.inputs = needed_inputs(stages, arguments)
        for stage in self.inputs:
            self.check(stage)
        self.order = [each for each in in_order(self.inputs) if each.body is not None]
        self.sizes = self.find_sizes()
        # Only the compiler's own cache steps can ask for shared memory. The text then has neither
        # the cache nor the stage that copies, and the tensor that it stands for takes its place.
        self.stand_ins: dict[Tensor, Tensor] = {}
        self.copies: dict[Stage, Stage] = {}  # By cache.
        for stage in self.order:
            if stage.cache and self.is_shared(stage, stages[stage.cache[2]]):
                self.stand_ins[stage.tensor] = stage.cache[2]
                self.copies[stage] = stage if stage.cache[0] == "read" else stages[stage.cache[2]]

    def is_argument(self, stage: Stage) -> bool:
        return stage.tensor in self.arguments

    def check(self, stage: Stage) -> None:
        name = stage.tensor.name
        if stage.body is None and not self.is_argument(stage):
            raise ValueError(f"the placeholder '{name}' is read, but is not among the arguments")
        if stage.is_inline and self.is_argument(stage):
            raise ScheduleError(
                f"stage {name}: an argument must be stored, so it cannot be inlined"
            )
        if not stage.place:
            return
        host = stage.place[0]
        if host not in self.inputs:
            problem = "which this function does not compute"
        elif host.is_inline:
            problem = "which is inlined, and so has no loops"
        elif self.is_argument(stage) and host.place and not self.is_argument(host):
            problem = f"which is computed only in part, while all of the argument {name} is needed"
        else:
            return
        raise ScheduleError(f"stage {name}: it cannot be computed at {host.tensor.name}, {problem}")

    def is_shared(self, cache: Stage, origin: Stage) -> bool:
        assert cache.cache
        kind, scope, _ = cache.cache
        readers = [each for each, inputs in self.inputs.items() if cache in inputs]
        is_plain = not origin.is_inline and not (origin.cache and origin.cache[1] == "shared")
        is_placed = cache.place is not None and not self.is_argument(cache)
        if kind == "write":
            is_plain &= readers == [origin] and origin.inputs() == [cache.tensor]
        else:
            is_plain &= cache.inputs() == [origin.tensor]
        return scope == "shared" and is_placed and is_plain and bool(cache.tensor.shape)

    def find_sizes(self) -> dict[Var, tuple[int, int]]:
        """For each size that is no scalar argument: the argument, and the axis, that gives it."""
        sizes: dict[Var, tuple[int, int]] = {}
        for position, tensor in enumerate(self.arguments):
            for axis, extent in enumerate(tensor.shape):
                if isinstance(extent, Var) and extent not in set(self.scalars):
                    sizes.setdefault(extent, (position, axis))
        for stage in self.inputs:
            used = [*stage.tensor.shape, *([] if stage.body is None else [stage.body])]
            for var in frozenset[Var]().union(*(each.free for each in used)):
                if not var.bounds and var not in sizes and var not in set(self.scalars):
                    raise ValueError(
                        f"'{stage.tensor.name}' uses '{var.name}', which is neither among the "
                        "scalar arguments nor the extent of an argument's axis"
                    )
        return sizes


def needed_inputs(stages: StageMap, arguments: Sequence[Tensor]) -> dict[Stage, list[Stage]]:
    inputs: dict[Stage, list[Stage]] = {}
    waiting = [stages.insert(each) for each in arguments]
    while waiting:
        stage = waiting.pop()
        if stage not in inputs:
            inputs[stage] = [stages[each] for each in stage.inputs()]
            waiting += inputs[stage]
    return inputs


def in_order(inputs: dict[Stage, list[Stage]]) -> list[Stage]:
    """As they were declared, but each after its inputs and after what is computed in its loops."""
    sorter = graphlib.TopologicalSorter(inputs)
    for stage in inputs:
        if stage.place:
            sorter.add(stage.place[0], stage)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = " before ".join(each.tensor.name for each in error.args[1])
        raise ScheduleError(f"compute_at would need {cycle}") from None
    numbers = {stage: number for number, stage in enumerate(inputs)}
    ready: list[tuple[int, int, Stage]] = []
    order = []
    while sorter.is_active():
        for stage in sorter.get_ready():
            heapq.heappush(ready, (stage.tensor.age, numbers[stage], stage))
        order.append(heapq.heappop(ready)[2])
        sorter.done(order[-1])
    return order
