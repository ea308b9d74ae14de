"""Puts what the stages ask for in an order in which the compiler can take it as steps.

1. Inlining, which needs the producer's loops as they were written.
2. The loops of the stages that keep a nest of their own.
3. Arguments that are computed in another's loops, by merging nests, the deepest first.
4. Temporaries that are, readers before what they read; and then their own loops.
"""

import re
from typing import Any

from .._core import ScheduleError
from .._schedule import Schedule
from ._plan import Plan
from ._stages import Iterator, Stage, Step
from ._text import Writer

RESHAPING = ("split", "tile", "fuse", "reorder")


class Scheduler:
    def __init__(self, schedule: Schedule, plan: Plan, written: Writer) -> None:
        self.schedule, self.plan, self.names = schedule, plan, written.names
        self.labels: dict[Iterator, str] = {}
        self.owners: dict[str, tuple[Stage, Iterator]] = {}  # By label.
        self.steps = {stage: list(stage.steps) for stage in plan.order}
        self.loops = {stage: stage.loops for stage in plan.order}
        self.merged: dict[Iterator, Iterator] = {}  # The loop that took each one's place.
        self.calls: list[str] = []  # What the user said, for each step.
        for stage in plan.order:
            for loop in stage.first_loops:
                if loop in written.labels:
                    self.label(stage, loop, written.labels[loop])

    def label(self, stage: Stage, loop: Iterator, wanted: str) -> None:
        name, _, given = wanted.partition("#")
        number = int(given)
        while f"{name}#{number}" in self.owners:
            number += 1
        self.labels[loop] = f"{name}#{number}"
        self.owners[self.labels[loop]] = stage, loop

    def place(self, stage: Stage) -> tuple[Stage, Iterator]:
        """A loop that has since been split or fused lives on in the innermost one made of it."""
        assert stage.place
        host, loop = stage.place
        for step in self.steps[host]:
            if step.made and loop in step.loops:
                loop = step.made[step.loops.index(loop) - len(step.loops) if step.options else 0]
        return host, loop

    def depth(self, stage: Stage) -> int:
        host, loop = self.place(stage)
        return self.loops[host].index(loop)

    def add(self, stage: Stage, said: str, verb: str, *args: Any, **options: Any) -> Any:
        self.calls.append(f"stage {stage.tensor.name}: {said}")
        return getattr(self.schedule, verb)(*args, **options)

    def arrange(self, stage: Stage) -> None:
        for verb, loops, options, made in self.steps[stage]:
            said = f"{verb}({', '.join(map(repr, [*loops, *options]))})"
            labels = self.add(stage, said, verb, *(self.labels[each] for each in loops), *options)
            for loop, label in zip(made, [labels] if verb == "fuse" else labels or (), strict=True):
                self.label(stage, loop, label)

    def array(self, stage: Stage) -> str:
        if stage.cache and stage in self.plan.copies:
            return f"{self.names[stage.cache[2]]}_{stage.cache[0]}_cache"
        return self.names[stage.tensor]

    def add_shared_cache(self, stage: Stage, **place: str) -> None:
        assert stage.cache
        verb, copier = f"cache_{stage.cache[0]}", self.plan.copies[stage]
        self.add(stage, f"{verb}('shared')", verb, self.names[stage.cache[2]], "shared", **place)
        for axis, loop in enumerate(copier.first_loops):
            self.label(copier, loop, f"{self.array(stage)}.{axis}#1")

    def compute_at(self, stage: Stage) -> None:
        host, loop = self.place(stage)
        said = f"compute_at({host.tensor.name}, {loop})"
        while loop in self.merged:
            loop = self.merged[loop]
        if self.plan.copies.get(stage) is stage:
            self.add_shared_cache(stage, at=self.labels[loop])
        else:
            self.add(stage, said, "compute_at", self.array(stage), self.labels[loop])

    def follow_host(self, stage: Stage) -> None:
        """Merged nests must be alike, so one that is as it was written takes the other's shape."""
        host, rank = self.place(stage)[0], len(stage.tensor.shape)
        if rank != len(host.tensor.shape) or any(each.verb in RESHAPING for each in stage.steps):
            return
        twins = dict(zip(host.first_loops[:rank], stage.first_loops[:rank], strict=True))
        for verb, loops, options, made in self.steps[host]:
            if verb in RESHAPING and all(each in twins for each in loops):
                twins.update({each: Iterator(each.id) for each in made})
                own = [twins[each] for each in loops], [twins[each] for each in made]
                self.steps[stage].append(Step(verb, own[0], options, own[1]))
        self.loops[stage] = [twins[each] for each in self.loops[host] if each in twins]
        self.loops[stage] += stage.first_loops[rank:]

    def merge(self, stage: Stage) -> None:
        self.compute_at(stage)
        dropped = self.loops[stage][: self.depth(stage) + 1]
        self.merged.update(zip(dropped, self.loops[self.place(stage)[0]], strict=False))

    def add_steps(self) -> None:
        plan = self.plan
        # A tensor with no axes is one number, which is computed once wherever it is asked for.
        placed = [each for each in plan.order if each.place and each.tensor.shape]
        moved = [each for each in placed if not plan.is_argument(each)]
        merged = [each for each in placed if plan.is_argument(each)]
        for stage in reversed(merged):
            self.follow_host(stage)
        for stage in plan.order:
            if stage.is_inline and stage.tensor.shape:
                self.add(stage, "compute_inline()", "compute_inline", self.array(stage))
            elif plan.copies.get(stage, stage) is not stage:
                self.add_shared_cache(stage)
        for stage in plan.order:
            if stage not in moved and not (stage.is_inline and stage.tensor.shape):
                self.arrange(stage)
        merged.sort(key=self.depth)
        for stage in reversed(merged):
            self.merge(stage)
        for stage in reversed(moved):
            self.compute_at(stage)
            self.arrange(stage)

    def translated(self, error: ScheduleError) -> ScheduleError:
        """The compiler's refusal, in terms of stages and their loops."""
        found = re.match(r"<schedule>:(\d+):\d+: error: (.*)", str(error))
        if not found:
            return error
        heading_lines = str(self.schedule).count("\n") - len(self.calls)

        def loop_name(label: re.Match[str]) -> str:
            if label[1] not in self.owners:
                return label[0]
            stage, loop = self.owners[label[1]]
            return f"'{loop}' of {stage.tensor.name}"

        why = re.sub(r"'([\w.]+#\d+)'", loop_name, found[2])
        return ScheduleError(f"{self.calls[int(found[1]) - heading_lines - 1]}: {why}")
