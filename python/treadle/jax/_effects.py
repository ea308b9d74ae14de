"""Kernels that print or draw random numbers, which JAX must not take for pure functions."""

import functools
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import partial_eval

from .._pure_call import PureCall
from ._lowering import Use


def effects_of(outs: Any) -> Any:
    plans = [call.plan for call in outs.calls.values()] if isinstance(outs, Use) else ()
    return _foreign_effects() if any(plan.prints or plan.draws for plan in plans) else frozenset()


@functools.cache
def _foreign_effects() -> Any:
    """What JAX gives a foreign call that must not be dropped."""
    call = jax.ffi.ffi_call("any", jax.ShapeDtypeStruct((), bool), has_side_effect=True)
    return jax.make_jaxpr(call)().effects


def refuse_draws(call: PureCall) -> None:
    if call.plan.draws:
        raise TypeError(
            f"{call.name}() calls ti.random, which JAX cannot keep in step while it "
            "differentiates; draw the numbers with jax.random, and pass them as an input"
        )


def guard_draws(primitive: Primitive, outs_in: Any) -> None:
    """To differentiate a loop, JAX moves what does not depend on the step out of it, whatever its
    effects. Each step would get the same numbers. `outs_in(params)` finds the operator's `outs`."""

    def split(trace: Any, /, *tracers: Any, **params: Any) -> Any:
        use = outs_in(params)
        for call in use.calls.values() if isinstance(use, Use) else ():
            refuse_draws(call)
        return trace.default_process_primitive(primitive, tracers, params)

    partial_eval.custom_partial_eval_rules[primitive] = split
