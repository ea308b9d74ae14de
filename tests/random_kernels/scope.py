"""What generated code may touch at one point, which is how it is kept free of races."""

import copy
from dataclasses import dataclass, field, replace


@dataclass
class Role:
    """How one top-level loop uses an array or a shared local, throughout its body."""

    # "read"; "free" (serial code); "own" (a part for each iteration); "reduce"; or
    # "taken" by one statement, so that no other may touch it.
    kind: str
    # Of "own": the indices, in which {m} stands for any index below m.
    pattern: tuple[str, ...] = ()
    # Of "reduce".
    operator: str = ""


@dataclass
class Scope:
    # Types by name: of what can be read, and of the locals that can be assigned too.
    readable: dict[str, str] = field(default_factory=dict)
    assignable: dict[str, str] = field(default_factory=dict)
    # Pairs of a variable and the size that it is known to be below.
    indices: list[tuple[str, str]] = field(default_factory=list)
    # The same, for the axes of the parallel loop around; empty in serial code.
    axes: tuple[tuple[str, str], ...] = ()
    # By array, and by shared local. Filled in as the body is made, and common to all of it.
    roles: dict = field(default_factory=dict)
    shared: dict[str, tuple[str, Role]] = field(default_factory=dict)
    # By name, each vector, matrix or struct: its type, and its scalars as they are named above.
    compounds: dict[str, tuple[object, list[str]]] = field(default_factory=dict)
    exits: tuple[str, ...] = ()
    returns: str | None = None
    in_loop: bool = False
    depth: int = 0
    loops: int = 0

    def inner(self, **changes):
        own = ("readable", "assignable", "indices", "compounds")
        copies = {name: copy.copy(getattr(self, name)) for name in own}
        return replace(self, **copies | {"depth": self.depth + 1} | changes)

    def variables_below(self, size):
        return [name for name, limit in self.indices if limit == size]

    def can_index(self, size):
        return "n" not in size or bool(self.variables_below("n"))

    def declare(self, name, kind):
        self.readable[name] = self.assignable[name] = kind
