"""Rules for primitives that have several results."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching

Rule = Callable[..., Any]


def _primitive_of(operator: Any) -> Primitive:
    primitive = getattr(operator, "primitive", operator)
    if not isinstance(primitive, Primitive):
        raise TypeError(f"expected a primitive or an XLACustomOp, but got {operator!r}")
    return primitive


def defjvp(primitive: Any, *rules: Rule | None) -> None:
    """Gives each input a rule, `rule(tangent, *inputs, **params)`, or None if it has no effect.

    A rule returns what that tangent adds to the tangent of each result.
    """
    primitive = _primitive_of(primitive)
    if primitive.multiple_results:
        ad.primitive_jvps[primitive] = functools.partial(_sum_of_rules, primitive, rules)
    else:
        ad.defjvp(primitive, *rules)


def _sum_of_rules(
    primitive: Primitive,
    rules: Sequence[Rule | None],
    primals: Sequence[Any],
    tangents: Sequence[Any],
    /,
    **params: Any,
) -> tuple[Any, Any]:
    results = primitive.bind(*primals, **params)
    sums = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    for i, tangent in enumerate(tangents):
        if isinstance(tangent, ad.Zero) or jax.typeof(tangent).dtype == jax.dtypes.float0:
            continue
        if i >= len(rules):
            raise NotImplementedError(f"{primitive.name} has no JVP rule for its input {i}")
        if rule := rules[i]:
            terms = rule(tangent, *primals, **params)
            if not isinstance(terms, Sequence) or len(terms) != len(sums):
                raise TypeError(
                    f"the JVP rule for input {i} of {primitive.name} must return a list with a "
                    f"tangent for each of its {len(sums)} outputs"
                )
            sums = [
                total if term is None else ad.add_tangents(total, term)
                for total, term in zip(sums, terms, strict=True)
            ]
    return results, sums


def register_general_batching(primitive: Any) -> None:
    """Makes `vmap` apply the primitive to one item after another."""
    primitive = _primitive_of(primitive)
    batching.primitive_batchers[primitive] = functools.partial(one_by_one, primitive)


def one_by_one(
    primitive: Primitive, args: Sequence[Any], axes: Sequence[int | None], /, **params: Any
) -> tuple[Any, Any]:
    def apply(items: dict[int, Any]) -> Any:
        return primitive.bind(*(items.get(i, arg) for i, arg in enumerate(args)), **params)

    batches = {i: jnp.moveaxis(args[i], axis, 0) for i, axis in enumerate(axes) if axis is not None}
    results = jax.lax.map(apply, batches)
    return results, [0] * len(results) if primitive.multiple_results else 0
