"""One call of a transform, checked and described for a back end."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import _core, types
from . import _kernels
from ._kernels import End

Call = tuple[_core.Kernel, tuple[Any, ...]]


class Effects(NamedTuple):
    ends_meet: bool  # One end writes memory that the other uses, so each needs a whole pass.
    ordered: bool  # A callback writes an array or draws random numbers, so order matters.
    threads: int


@dataclass
class Job:
    rows: int
    length: int
    inverse: bool
    in_place: bool
    ends: tuple[End, End]
    arguments: tuple[tuple[Any, ...], tuple[Any, ...]]  # Those after `port` and `first`.

    @property
    def precision(self) -> types.DataType:
        return self.ends[0].precision

    @property
    def complex_ports(self) -> tuple[bool, bool]:
        return self.ends[0].complex_port, self.ends[1].complex_port

    def port_shape(self, side: int, rows: int) -> tuple[int, ...]:
        """Of the scalars that the library reads (side 0) or writes (side 1)."""
        if not self.complex_ports[side]:
            return rows, self.length
        return rows, self.length if all(self.complex_ports) else self.length // 2 + 1, 2

    def port_bytes(self, side: int, rows: int) -> int:
        return math.prod(self.port_shape(side, rows)) * self.precision.dtype.itemsize

    def kernels(self, serial: bool = False) -> tuple[_core.Kernel, _core.Kernel]:
        load, store = (end._replace(serial=True) for end in self.ends) if serial else self.ends
        return _kernels.loader(load), _kernels.storer(store)

    def calls(self, ports: list[Any], serial: bool = False) -> list[Call]:
        """Of the two kernels, for the rows from 0 on."""
        each = zip(self.kernels(serial), ports, self.arguments, strict=True)
        return [(kernel, (port, 0, *arguments)) for kernel, port, arguments in each]

    def effects(self, calls: list[Call]) -> Effects:
        (loads, load_draws, threads), (stores, store_draws, _) = (
            _core.footprint(*c) for c in calls
        )
        ends_meet = any(
            (a[2] or b[2]) and max(a[0], b[0]) < min(a[1], b[1])
            for i, a in enumerate(loads[1:])
            for j, b in enumerate(stores[1:])
            if i or j or not self.in_place  # A row of x is read before that row is written.
        )
        own = loads[2:] + stores[2 if self.ends[1].rank else 1 :]
        return Effects(ends_meet, any([load_draws, store_draws, *(a[2] for a in own)]), threads)
