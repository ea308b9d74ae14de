"""The rules of an operator that has none of its own, which run the compiler's derivatives.

A tangent comes from a forward derivative. JAX transposes that to get a gradient, and its transpose
is the reverse derivative of the same call. Both are one primitive, which has these rules too.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .._core import CompileError
from .._pure_call import PureCall, Step
from ._batches import apply_to_batch
from ._effects import refuse_draws
from ._lowering import Runnable, evaluate, likely_platforms, lower
from ._sharding import result_types

Source = Callable[[str], PureCall]  # Gives the call on a platform.
UNREAD = np.False_  # Stands for an input that is not read, so that JAX does not save it.


@dataclasses.dataclass(frozen=True)
class Derivative:
    """`calls` are those of `source` on the likely platforms, which are enough to identify it."""

    source: Source = dataclasses.field(compare=False)
    calls: tuple[PureCall, ...]
    step: Step
    are_replaced = False

    def __repr__(self) -> str:
        return f"{self.calls[0].name}:{'reverse' if self.step.is_reverse else 'forward'}"

    @property
    def aliases(self) -> Mapping[int, int]:
        return {i: j for call in self.calls for i, j in call.derive(self.step).aliases.items()}

    def call_for(
        self, platform: str, ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any]
    ) -> PureCall:
        known = dict(zip(likely_platforms(), self.calls, strict=True))
        return (known.get(platform) or self.source(platform)).derive(self.step)

    def to_differentiate(self, ins: Sequence[Any], outs: Sequence[Any], params: Any) -> Any:
        return params

    def needed(self) -> set[int]:
        """The inputs that it reads, or that its transpose does."""
        needed = {i for call in self.calls for i in call.derive(self.step).needed}
        opposite = self.step._replace(is_reverse=not self.step.is_reverse)
        with contextlib.suppress(CompileError):  # It is reported if JAX does transpose.
            needed.update(i for call in self.calls for i in call.derive(opposite).needed)
        return needed

    def apply(self, ins: Sequence[Any], seeds: Sequence[Any]) -> dict[int, Any]:
        """The results, by the input or the output that each is the derivative of."""
        needed = self.needed()
        ins = [x if i in needed else UNREAD for i, x in enumerate(ins)]
        return dict(zip(self.step.results, derivative.bind(*ins, *seeds, of=self), strict=True))


def _derivative_of(
    primitive: Primitive, runnable: Runnable, ins: Sequence[Any], params: Any, step: Step
) -> tuple[Derivative, Any]:
    """Also gives the parameters with which the call itself agrees with its derivative."""
    if runnable.are_replaced:
        raise NotImplementedError(
            f"{primitive.name} has no kernel, or a lowering or types of its own, so its "
            "derivatives need rules"
        )
    avals = [x.aval if ad.is_undefined_primal(x) else jax.typeof(x) for x in ins]
    outs, _ = primitive.abstract_eval(*avals, **params)
    params = runnable.to_differentiate(avals, outs, params)
    source = functools.partial(runnable.call_for, ins=avals, outs=outs, params=params)
    calls = tuple(map(source, likely_platforms()))
    for call in calls:
        refuse_draws(call)
    return Derivative(source, calls, step), params


def _not_zero(derivatives: Sequence[Any]) -> tuple[int, ...]:
    return tuple(
        i
        for i, each in enumerate(derivatives)
        if not isinstance(each, ad.Zero) and jax.typeof(each).dtype != jax.dtypes.float0
    )


def jvp(
    primitive: Primitive,
    runnable: Runnable,
    primals: Sequence[Any],
    tangents: Sequence[Any],
    /,
    **params: Any,
) -> tuple[Any, Any]:
    outs, _ = primitive.abstract_eval(*map(jax.typeof, primals), **params)
    kinds = [each.to_tangent_aval() for each in outs]
    floats = tuple(j for j, each in enumerate(kinds) if each.dtype != jax.dtypes.float0)
    step, found = Step(False, _not_zero(tangents), floats), {}
    if step.inputs and step.outputs:
        forward, params = _derivative_of(primitive, runnable, primals, params, step)
        found = forward.apply(primals, [tangents[i] for i in step.inputs])
    changes = [found.get(j, ad.Zero(each)) for j, each in enumerate(kinds)]
    return primitive.bind(*primals, **params), changes


def transpose(
    primitive: Primitive, runnable: Runnable, cotangents: Sequence[Any], /, *ins: Any, **params: Any
) -> list[Any]:
    """A kernel that is linear in some inputs has a reverse derivative that does not read them."""
    linear = tuple(i for i, each in enumerate(ins) if ad.is_undefined_primal(each))
    given = _not_zero(cotangents)
    seeds = [cotangents[j] for j in given]
    if not given:
        return [None] * len(ins)
    if isinstance(runnable, Derivative) and linear[0] >= (count := runnable.calls[0].input_count):
        step = runnable.step.transposed([i - count for i in linear], given)
        results = dataclasses.replace(runnable, step=step).apply(ins[:count], seeds)
    else:
        reverse, _ = _derivative_of(primitive, runnable, ins, params, Step(True, linear, given))
        known = _without_linear(reverse, ins)
        results = reverse.apply(known, seeds)
    found = dict(zip(linear, results.values(), strict=True))
    return [found.get(i) for i in range(len(ins))]


def _without_linear(reverse: Derivative, ins: Sequence[Any]) -> list[Any]:
    for call in reverse.calls:
        if read := set(reverse.step.inputs) & call.derive(reverse.step).read:
            raise TypeError(
                f"{call.name}() is not linear in its input {min(read)}, so it has no transpose"
            )
    return [
        jax.numpy.zeros(x.aval.shape, x.aval.dtype) if ad.is_undefined_primal(x) else x for x in ins
    ]


def _abstract(*ins: Any, of: Derivative) -> list[Any]:
    links = of.calls[0].derive(of.step).outputs[: len(of.step.results)]
    outs = [jax.ShapeDtypeStruct(link.shape, link.dtype.dtype) for link in links]
    return result_types(*ins, outs=outs)


def _with_runnable(rule: Callable[..., Any], *first: Any) -> Callable[..., Any]:
    return lambda *arguments, of: rule(*first, of, *arguments, of=of)


derivative = Primitive("treadle_derivative")
derivative.multiple_results = True
derivative.def_impl(functools.partial(evaluate, derivative))
derivative.def_abstract_eval(_abstract)
ad.primitive_jvps[derivative] = _with_runnable(jvp, derivative)
ad.primitive_transposes[derivative] = _with_runnable(transpose, derivative)
batching.primitive_batchers[derivative] = _with_runnable(apply_to_batch, derivative)


def _lower(platform: str, ctx: Any, *operands: Any, of: Derivative) -> Any:
    return lower(of, platform, ctx, *operands)


for _platform in ("cpu", "cuda"):
    mlir.register_lowering(derivative, functools.partial(_lower, _platform), _platform)
