"""From one use of an operator to a call of the handler in XLA's program."""

import contextlib
import functools
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive

from .. import _core
from .._settings import CPU, CUDA
from ._lifetime import keeper
from ._plans import Callee, operands_of

TARGET = "treadle_kernel"
MOST_USES = 256  # Combinations of shapes and parameters that are remembered for eager calls.

jax.ffi.register_ffi_target(TARGET, _core.xla_handler(), platform="cpu")
jax.ffi.register_ffi_target(TARGET, _core.xla_handler(), platform="CUDA")


def signature_of(ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any]) -> Hashable:
    """All that a plan depends on, apart from what its kernel captures."""
    return (
        tuple([(each.shape, each.dtype) for each in ins]),
        tuple([(tuple(each.shape), each.dtype) for each in outs]),
        tuple([(name, _exactly(value)) for name, value in params.items()]) if params else (),
    )


def _exactly(value: Any) -> Any:
    """To Python 1, 1.0 and True are equal, and so are 0.0 and -0.0; to a kernel they are not."""
    if isinstance(value, tuple) and not isinstance(value, Use):
        return type(value), *map(_exactly, value)
    return type(value), repr(value) if isinstance(value, float | np.floating) else value


class Kernels:
    """What an operator runs on each platform."""

    def __init__(self, cpu_kernel: Any, gpu_kernel: Any, aliases: Mapping[int, int]) -> None:
        self.aliases = {operator.index(i): operator.index(j) for i, j in aliases.items()}
        places = [*self.aliases, *self.aliases.values()]
        if min(places, default=0) < 0 or len(set(self.aliases.values())) < len(self.aliases):
            raise ValueError(f"each input needs an output of its own, counted from 0: {aliases}")
        self.callees: dict[str, Callee] = {}
        if cpu_kernel or gpu_kernel:
            self.callees["cpu"] = Callee(cpu_kernel or gpu_kernel, CPU)
            self.callees["cuda"] = Callee(gpu_kernel or cpu_kernel, CUDA)
        self.name = self.callees["cpu"].name if self.callees else "custom_op"
        self.are_replaced = not self.callees  # By a lowering or types of the user's own.

    def plan(
        self, platform: str, ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any]
    ) -> _core.Plan:
        return self.callees[platform].plan(operands_of(ins, outs, self.aliases), params)

    def plan_for_use(
        self, platform: str, ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any]
    ) -> _core.Plan:
        """The plan made while tracing, unless a rule has since bound the primitive to others."""
        use = (params := dict(params)).pop("outs", None)
        fits = isinstance(use, Use) and use.kernels is self
        fits = fits and use.signature == signature_of(ins, outs, params)
        plans: dict[str, _core.Plan] = use.plans if fits else {}
        if platform not in plans:
            plans[platform] = self.plan(platform, ins, outs, params)
        return plans[platform]

    def call_handler(
        self,
        platform: str,
        plan: _core.Plan,
        ctx: Any,
        operands: Sequence[Any],
        mapped: bool = False,
    ) -> Any:
        """If `mapped`, the results and some operands have a first axis of items."""
        key = plan.publish(self.callees[platform].key_for(plan, self.aliases))
        ctx.module_context.add_keepalive(keeper.keep(key, plan))
        rule = jax.ffi.ffi_lowering(
            TARGET, operand_output_aliases=self.aliases, has_side_effect=plan.prints or plan.draws
        )
        more = {"mapped": np.int64(1)} if mapped else {}
        return rule(ctx, *operands, key=np.int64(key), **more)

    def lower(self, platform: str, ctx: Any, /, *operands: Any, **params: Any) -> Any:
        plan = self.plan_for_use(platform, ctx.avals_in, ctx.avals_out, params)
        return self.call_handler(platform, plan, ctx, operands)


class Use(tuple[Any, ...]):
    """The `outs` of one use of an operator, which carry its plans from tracing to lowering.

    A kernel's captured values are thus those at the time of tracing, as with any function. Rules
    take only the parameters that their author knows of, so the plans cannot be another.
    """

    kernels: Kernels
    signature: Hashable
    plans: dict[str, _core.Plan]

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other if isinstance(other, Use) else super().__eq__(other)

    def is_current(self) -> bool:
        return all(map(_core.Plan.is_current, tuple(self.plans.values())))


def types_of(outs: Sequence[Any]) -> list[Any]:
    canonical = jax.dtypes.canonicalize_dtype
    return [jax.core.ShapedArray(tuple(each.shape), canonical(each.dtype)) for each in outs]


def new_use(
    kernels: Kernels, ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any]
) -> Use:
    use = Use(types_of(outs))
    if not use:
        raise ValueError("an operator needs at least one output")
    use.kernels, use.signature, use.plans = kernels, signature_of(ins, use, params), {}
    for platform in likely_platforms():
        # A rule may replace this use, or it may run elsewhere. If not, lowering meets the fault.
        with contextlib.suppress(Exception):
            use.plans[platform] = kernels.plan(platform, list(map(jax.typeof, ins)), use, params)
    return use


@functools.cache
def likely_platforms() -> tuple[str, ...]:
    return ("cpu", "cuda") if jax.default_backend() == "gpu" else ("cpu",)


def jitted(primitive: Primitive, /, **params: Any) -> Callable[..., Any]:
    def apply(*ins: Any) -> Any:
        return primitive.bind(*ins, **params)

    apply.__name__ = primitive.name
    return jax.jit(apply, inline=True)


@functools.lru_cache(MOST_USES)
def _remembered(primitive: Primitive, exact: Hashable, /, **params: Any) -> Callable[..., Any]:
    return jitted(primitive, **params)


def evaluate(primitive: Primitive, /, *ins: Any, **params: Any) -> Any:
    """Runs a primitive that was bound outside `jit`."""
    with jax.disable_jit(False):
        return _remembered(primitive, signature_of((), (), params), **params)(*ins)
