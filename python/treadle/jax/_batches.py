"""`vmap` as one call, in which the handler runs the kernel on each item where it lies.

A scan over the items would copy each of them out and each result back. The primitive here means
the same as that scan, and takes its derivatives from those of the operator for one item.
"""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, mlir

from .._callee import signature_of
from ._effects import guard_draws
from ._lowering import Runnable, call_handler, evaluate
from ._rules import one_by_one, register_general_batching
from ._sharding import reshaped


@dataclasses.dataclass(frozen=True)
class Batch:
    """An operator over the first axis of its outputs, and of each input whose axis is 0."""

    primitive: Primitive
    kernels: Runnable = dataclasses.field(repr=False)
    axes: tuple[int | None, ...]
    params: dict[str, Any] = dataclasses.field(compare=False)
    exact_params: Hashable = dataclasses.field(repr=False)

    def items_of(self, avals: Sequence[Any]) -> list[Any]:
        pairs = zip(avals, self.axes, strict=True)
        return [aval if axis is None else reshaped(aval, aval.shape[1:]) for aval, axis in pairs]


def apply_to_batch(
    primitive: Primitive,
    kernels: Runnable,
    ins: Sequence[Any],
    axes: Sequence[int | None],
    /,
    **params: Any,
) -> tuple[Any, Any]:
    """The batching rule of an operator that has no other."""
    if kernels.are_replaced:
        return one_by_one(primitive, ins, axes, **params)
    size = next(x.shape[axis] for x, axis in zip(ins, axes, strict=True) if axis is not None)
    ins, fronts = list(ins), []
    for i, axis in enumerate(axes):
        if axis is not None:
            ins[i] = jnp.moveaxis(ins[i], axis, 0)
        elif i in kernels.aliases:
            ins[i] = jax.lax.broadcast(ins[i], (size,))
        fronts.append(None if axis is None and i not in kernels.aliases else 0)
    batch = Batch(primitive, kernels, tuple(fronts), params, signature_of((), (), params))
    results = mapped.bind(*ins, batch=batch)
    return results, [0] * len(results)


def _abstract(*ins: Any, batch: Batch) -> Any:
    size = ins[batch.axes.index(0)].shape[0]
    items, effects = batch.primitive.abstract_eval(*batch.items_of(ins), **batch.params)
    return [reshaped(item, (size, *item.shape)) for item in items], effects


def _lower(platform: str, ctx: Any, *operands: Any, batch: Batch) -> Any:
    outs = [reshaped(aval, aval.shape[1:]) for aval in ctx.avals_out]
    call = batch.kernels.call_for(platform, batch.items_of(ctx.avals_in), outs, batch.params)
    return call_handler(call, ctx, operands, mapped=True)


def _is_real(value: Any) -> bool:
    return bool(jnp.issubdtype(value.dtype, jnp.inexact))


def _replaced(values: Sequence[Any], places: Sequence[int], new: Sequence[Any]) -> list[Any]:
    changes = dict(zip(places, new, strict=True))
    return [changes.get(i, value) for i, value in enumerate(values)]


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, batch: Batch) -> tuple[Any, Any]:
    live = [i for i, each in enumerate(tangents) if not isinstance(each, ad.Zero)]

    def differentiate(apply: Callable[..., Any], ins: Any, changes: Any) -> Any:
        def of_live(*values: Any) -> Any:
            results = apply(*_replaced(ins, live, values))
            return [each for each in results if _is_real(each)], results

        return jax.jvp(of_live, [ins[i] for i in live], changes, has_aux=True)[1:]

    def scan(*ins: Any) -> Any:
        return one_by_one(batch.primitive, ins, batch.axes, **batch.params)[0]

    if any(batch.axes[i] is None for i in live):
        # A scan adds up the gradient of a shared input as it goes, and keeps none for each item.
        both = functools.partial(differentiate, scan)
    else:
        item = functools.partial(batch.primitive.bind, **batch.params)
        both = jax.vmap(functools.partial(differentiate, item), (list(batch.axes), 0))
    changes, results = both(list(primals), [tangents[i] for i in live])
    zeros = [ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results]
    real = [i for i, each in enumerate(results) if _is_real(each)]
    return results, _replaced(zeros, real, changes)


def _transpose(cotangents: Sequence[Any], *ins: Any, batch: Batch) -> list[Any]:
    linear = [i for i, each in enumerate(ins) if ad.is_undefined_primal(each)]
    items = batch.items_of([x.aval if i in linear else jax.typeof(x) for i, x in enumerate(ins)])
    live = [j for j, each in enumerate(cotangents) if not isinstance(each, ad.Zero)]
    nothing = [None] * len(ins)
    if not live:
        return nothing

    def of_item(known: Sequence[Any], given: Any) -> Any:
        def apply(*values: Any) -> Any:
            results = batch.primitive.bind(*_replaced(known, linear, values), **batch.params)
            return [results[j] for j in live]

        return jax.linear_transpose(apply, *(items[i] for i in linear))(given)

    known = _replaced(ins, linear, nothing[: len(linear)])
    found = jax.vmap(of_item, (list(batch.axes), 0))(known, [cotangents[j] for j in live])
    sums = [x if batch.axes[i] == 0 else x.sum(0) for i, x in zip(linear, found, strict=True)]
    return _replaced(nothing, linear, sums)


mapped = Primitive("treadle_map")
mapped.multiple_results = True
mapped.def_impl(functools.partial(evaluate, mapped))
mapped.def_effectful_abstract_eval(_abstract)
ad.primitive_jvps[mapped] = _jvp
ad.primitive_transposes[mapped] = _transpose
register_general_batching(mapped)
guard_draws(mapped, lambda params: params["batch"].params.get("outs"))
for _platform in ("cpu", "cuda"):
    mlir.register_lowering(mapped, functools.partial(_lower, _platform), _platform)
