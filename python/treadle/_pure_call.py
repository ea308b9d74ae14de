"""A launch as a pure function from inputs to outputs, which is how JAX and PyTorch see a kernel.

The derivative of such a call is another one, so derivatives of any order need no further rule.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._core import Kernel, Launch, Plan, as_called, uses_of, with_promises
from ._stand_ins import StandIns
from .types import DataType

NONE = -1
UNWANTED, STARTS_AT_ZERO = 1, 2  # What a caller may promise of a place.


class Link(NamedTuple):
    """A place of the launch, with the input that it starts as and the output that it ends as.

    With no input it starts at zero. A scalar's `shape` may be any that has one element.
    """

    place: int
    input: int
    output: int
    shape: tuple[int, ...]
    dtype: DataType
    is_scalar: bool

    @property
    def is_float(self) -> bool:
        return bool(self.dtype.dtype.kind == "f")


class Step(NamedTuple):
    """One differentiation, of some outputs with respect to some inputs.

    The derivative takes all the inputs, and then the seeds. In forward mode those are the tangents
    of `inputs`, and it gives the tangents of `outputs`. In reverse mode they are the cotangents of
    `outputs`, and it gives those of `inputs`.
    """

    is_reverse: bool
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.outputs if self.is_reverse else self.inputs

    @property
    def results(self) -> tuple[int, ...]:
        return self.inputs if self.is_reverse else self.outputs

    def transposed(self, seeds: Sequence[int], results: Sequence[int]) -> "Step":
        """The other mode, between some of this step's seeds and results, given by position."""
        sides = tuple(self.seeds[k] for k in seeds), tuple(self.results[k] for k in results)
        return Step(False, *sides[::-1]) if self.is_reverse else Step(True, *sides)


class Origin(NamedTuple):
    """What a call, and each derivative of it, was made from."""

    kernel: Kernel
    arguments: tuple[Any, ...]
    numbers: set[int]  # The places of the scalars that are passed as numbers, and not in memory.
    on_gpu: bool


class PureCall:
    """`launch` has stand-ins for its arrays. `active` lists the links that need memory, in which
    outputs from `output_count` on are temporary: the launch needs them, and the caller does not."""

    def __init__(
        self,
        launch: Launch,
        links: Sequence[Link],
        stand_ins: StandIns,
        origin: Origin,
        order: int = 0,
    ) -> None:
        self.launch, self.links, self._stand_ins, self.origin = launch, links, stand_ins, origin
        self.input_count = sum(link.input != NONE for link in links)
        self.output_count = sum(link.output != NONE for link in links)
        self._uses, self._order = uses_of(launch), order
        self.active = self._with_memory()
        self.needed = sorted(link.input for link in self.active if link.input != NONE)
        self.read = {link.input for link in self.active if self._uses[link.place][0]}
        self.outputs = sorted((each for each in self.active if each.output != NONE), key=_output_of)
        self.aliases = {each.input: each.output for each in self.outputs if each.input != NONE}
        operands = {NONE: NONE} | {i: operand for operand, i in enumerate(self.needed)}
        self.plan = Plan(
            launch,
            tuple(
                (link.place, operands[link.input], link.output, link.dtype.code, link.is_scalar)
                for link in self.active
            ),
        )
        self.derive: Callable[[Step], PureCall] = functools.cache(self._derive)

    @property
    def name(self) -> str:
        return str(self.origin.kernel._source.function.__code__.co_name)

    def is_current(self) -> bool:
        """Whether all that the kernel captured is unchanged."""
        return self.fastest.plan.serves(self.origin.kernel, self.origin.arguments)

    @functools.cached_property
    def fastest(self) -> "PureCall":
        """For a call that is not differentiated. Loops whose results depend on the timing of
        threads, as at a counter, then need not run in order."""
        launch = as_called(self.launch)
        is_same = launch is self.launch
        return self if is_same else PureCall(launch, self.links, self._stand_ins, self.origin)

    def is_written(self, link: Link) -> bool:
        return self._uses[link.place][1]

    def _with_memory(self) -> list[Link]:
        active, count = [], self.output_count
        for link in self.links:
            is_read, is_written = self._uses[link.place]
            if link.output == NONE and (is_written or (is_read and link.input == NONE)):
                link, count = link._replace(output=count), count + 1
            # A kernel's own call waits for all its inputs, which a caller may rely on for order.
            is_needed = is_read or link.place in self.origin.numbers or not self._order
            if is_needed or link.output != NONE:
                active.append(link)
        return active

    def _derive(self, step: Step) -> "PureCall":
        """Whatever the launch writes may carry a derivative to an output, so it gets a partner."""
        paired = [
            link
            for link in self.links
            if link.input in step.inputs
            or link.output in step.outputs
            or (link.is_float and self.is_written(link))
        ]
        stand_ins = self._stand_ins.continued()
        pairs = {
            link.place: stand_ins.new(link.dtype, () if link.is_scalar else link.shape)
            for link in paired
        }
        if step.is_reverse:
            launch = self.launch.reverse(pairs, state="before", traced=True)
        else:
            launch = self.launch.forward(pairs, traced=True)
        links = [link._replace(output=NONE) for link in self.links]
        for place, link in enumerate(paired, len(self.launch.arguments)):
            seed, result = (link.output, link.input)[:: 1 if step.is_reverse else -1]
            given = self.input_count + step.seeds.index(seed) if seed in step.seeds else NONE
            wanted = step.results.index(result) if result in step.results else NONE
            links.append(link._replace(place=place, input=given, output=wanted))
        promises = bytearray(len(launch.arguments))
        for link in links:
            promises[link.place] = UNWANTED * (link.output == NONE)
            promises[link.place] += STARTS_AT_ZERO * (link.input == NONE)
        launch = with_promises(launch, bytes(promises))
        return PureCall(launch, links, stand_ins, self.origin, self._order + 1)


def _output_of(link: Link) -> int:
    return link.output
