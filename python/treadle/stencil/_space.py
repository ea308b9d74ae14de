"""The cells that a kernel visits: all but the ghost layers, or a slice."""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ._assignments import symbols_in
from ._config import AUTO, CreateKernelConfig
from ._field import Field, as_indices
from ._rules import KernelConstraintsError, Survey, by_name
from ._symbols import COUNTERS


class Axis(NamedTuple):
    counter: Any
    begin: Any
    end: Any
    step: Any

    @property
    def needs(self) -> set[Any]:
        return symbols_in(sp.Tuple(self.begin, self.end, self.step))


def slices_of(config: CreateKernelConfig) -> tuple[Any, ...]:
    given = config.iteration_slice
    if given is not None and config.ghost_layers is not None:
        raise ValueError("ghost_layers and iteration_slice cannot both be set")
    return () if given is None else tuple(given) if isinstance(given, tuple | list) else (given,)


def symbols_in_slices(config: CreateKernelConfig) -> set[Any]:
    parts = [(s.start, s.stop, s.step) if isinstance(s, slice) else (s,) for s in slices_of(config)]
    return symbols_in(sp.Tuple(*as_indices(x for part in parts for x in part if x is not None)))


def sliced(counter: Any, length: Any, part: Any) -> Axis:
    def place(given: Any, default: Any) -> Any:
        (position,) = as_indices([default if given is None else given])
        return position + length if position.is_Integer and position < 0 else position

    if not isinstance(part, slice):
        return Axis(counter, place(part, 0), place(part, 0) + 1, sp.S.One)
    (step,) = as_indices([1 if part.step is None else part.step])
    if step.is_Integer and step < 1:
        raise ValueError(f"the step of an iteration slice must be positive, not {step}")
    return Axis(counter, place(part.start, 0), place(part.stop, length), step)


def widths_of(layers: Any, dimensions: int) -> list[tuple[int, int]]:
    """The ghost layers below and above each axis."""
    several = (tuple, list)
    per_axis = layers if isinstance(layers, several) else [layers] * dimensions
    pairs = [each if isinstance(each, several) else (each, each) for each in per_axis]
    are_counts = all(isinstance(n, int | np.integer) and n >= 0 for pair in pairs for n in pair)
    if not are_counts or [len(pair) for pair in pairs] != [2] * dimensions:
        raise ValueError(
            f"ghost_layers must be a count, or a count or a pair for each of {dimensions} axes, "
            f"not {layers!r}"
        )
    return [(int(below), int(above)) for below, above in pairs]


def inside_ghost_layers(found: Survey, swept: Field, layers: Any) -> list[slice]:
    accesses = by_name(
        each
        for each in found.read | found.written
        if each.field.field_type is swept.field_type and not each.is_absolute_access
    )
    if layers is None or layers is AUTO:
        layers = max((each.required_ghost_layers for each in accesses), default=0)
    widths = widths_of(layers, swept.spatial_dimensions)
    for access in accesses:
        for offset, (below, above) in zip(access.offsets, widths, strict=True):
            if offset.is_Integer and not -below <= offset <= above:
                raise KernelConstraintsError(f"{access} reaches beyond ghost_layers={layers!r}")
    return [slice(below, -above or None) for below, above in widths]


def axes_of(found: Survey, config: CreateKernelConfig) -> list[Axis]:
    """The loops, outermost first."""
    swept = found.swept[0]
    parts = slices_of(config) or inside_ghost_layers(found, swept, config.ghost_layers)
    if len(parts) != swept.spatial_dimensions:
        raise ValueError(
            f"iteration_slice has {len(parts)} axes, but the fields are like {swept!r}"
        )
    axes = [sliced(COUNTERS[k], swept.shape[k], parts[k]) for k in swept.layout]
    for depth, axis in enumerate(axes):
        if early := axis.needs & {inner.counter for inner in axes[depth:]}:
            raise KernelConstraintsError(
                f"the slice of {axis.counter} uses {early.pop()}, whose loop is not outside it"
            )
    return axes
