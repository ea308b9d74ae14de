"""Under `shard_map` a value's type says over which mesh axes it varies. A kernel's outputs vary
wherever any of its inputs does."""

from collections.abc import Sequence
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec


def _varying(aval: Any) -> frozenset[Any]:
    # JAX 0.10 renamed this.
    axes = aval.manual_axis_type.varying if hasattr(aval, "manual_axis_type") else aval.vma
    return frozenset(axes)


def _vary(value: Any, axes: tuple[Any, ...]) -> Any:
    lax: Any = jax.lax  # JAX 0.8 renamed this.
    return lax.pcast(value, axes, to="varying") if hasattr(lax, "pcast") else lax.pvary(value, axes)


def alike(values: Sequence[Any]) -> Sequence[Any]:
    """Marks each as varying like the rest, which makes its gradient a sum over the devices."""
    axes = [_varying(jax.typeof(value)) for value in values]
    missing = [tuple(frozenset().union(*axes) - own) for own in axes]
    return [_vary(x, more) if more else x for x, more in zip(values, missing, strict=True)]


def result_types(*ins: Any, outs: Sequence[Any], **params: Any) -> list[Any]:
    if not ins:
        return [jax.core.ShapedArray(each.shape, each.dtype) for each in outs]
    widest = max(ins, key=lambda aval: len(_varying(aval)))
    if not all(_varying(aval) <= _varying(widest) for aval in ins):
        raise ValueError("the inputs vary over unlike mesh axes; call the operator, not `bind`")
    return [reshaped(widest, each.shape).update(dtype=each.dtype, weak_type=False) for each in outs]


def reshaped(aval: Any, shape: tuple[int, ...]) -> Any:
    """The type of a whole array, which varies as `aval` does."""
    return aval.update(shape=shape, sharding=NamedSharding(aval.sharding.mesh, PartitionSpec()))
