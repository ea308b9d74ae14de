"""From one use of an operator to a call of the handler in XLA's program."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol

import jax
import numpy as np
from jax.extend.core import Primitive

from .. import _core
from .._callee import MOST_USES, Callee, Opaque, as_aliases, operands_of, signature_of
from .._pure_call import PureCall
from .._settings import CPU, CUDA
from ._lifetime import keeper
from ._sharding import reshaped

TARGET = "treadle_kernel"

jax.ffi.register_ffi_target(TARGET, _core.xla_handler(), platform="cpu")
jax.ffi.register_ffi_target(TARGET, _core.xla_handler(), platform="CUDA")


class Kernels:
    """What an operator runs on each platform."""

    def __init__(self, cpu_kernel: Any, gpu_kernel: Any, aliases: Mapping[int, int] | None) -> None:
        self.aliases = as_aliases(aliases)
        self.callees: dict[str, Callee] = {}
        if cpu_kernel or gpu_kernel:
            self.callees["cpu"] = Callee(cpu_kernel or gpu_kernel, CPU)
            self.callees["cuda"] = Callee(gpu_kernel or cpu_kernel, CUDA)
        self.name = self.callees["cpu"].name if self.callees else "custom_op"
        self.are_replaced = not self.callees  # By a lowering or types of the user's own.

    def bind(
        self, platform: str, ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any]
    ) -> PureCall:
        return self.callees[platform].bind(operands_of(ins, outs, self.aliases), params)

    def call_for(
        self, platform: str, ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any]
    ) -> PureCall:
        """The call bound while tracing, unless a rule has since given it other arrays."""
        use = (params := dict(params)).pop("outs", None)
        fits = self._fits(use, ins, outs, params)
        calls: dict[str, PureCall] = use.calls if fits else {}
        if platform not in calls:
            calls[platform] = self.bind(platform, ins, outs, params)
        return calls[platform] if fits and use.is_differentiated else calls[platform].fastest

    def to_differentiate(self, ins: Sequence[Any], outs: Sequence[Any], params: Any) -> Any:
        """The parameters for a call that its derivative must be able to repeat."""
        use = (params := dict(params)).pop("outs", None)
        if not self._fits(use, ins, outs, params):
            use = new_use(self, ins, outs, params)
        return params | {"outs": use.differentiated}

    def _fits(self, use: Any, ins: Sequence[Any], outs: Sequence[Any], params: Any) -> bool:
        is_ours = isinstance(use, Use) and use.kernels is self
        return is_ours and use.signature == signature_of(ins, outs, params)


class Runnable(Protocol):
    """What a primitive runs: an operator's kernels, or a derivative of them."""

    @property
    def aliases(self) -> Mapping[int, int]: ...

    @property
    def are_replaced(self) -> bool: ...

    def call_for(
        self, platform: str, ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any]
    ) -> PureCall: ...

    def to_differentiate(self, ins: Sequence[Any], outs: Sequence[Any], params: Any) -> Any: ...


def _key_for(call: PureCall) -> int:
    """The same in every process, so that JAX finds its programs in its cache on disk."""
    links = [link[:3] for link in call.active]
    content = repr((call.origin.kernel._source.text, call.plan.describe(), links))
    return int.from_bytes(hashlib.sha256(content.encode()).digest()[:8]) >> 1


def call_handler(call: PureCall, ctx: Any, operands: Sequence[Any], mapped: bool = False) -> Any:
    """If `mapped`, the results and some operands have a first axis of items."""
    plan, first = call.plan, ctx.avals_out[0]
    key = plan.publish(_key_for(call))
    ctx.module_context.add_keepalive(keeper.keep(key, plan))
    rule = jax.ffi.ffi_lowering(
        TARGET,
        operand_output_aliases={call.needed.index(i): j for i, j in call.aliases.items()},
        has_side_effect=plan.prints or plan.draws,
    )
    temporaries = [
        reshaped(first, (*first.shape[:mapped], *link.shape)).update(dtype=link.dtype.dtype)
        for link in call.outputs[call.output_count :]
    ]
    ctx = ctx.replace(
        avals_in=[ctx.avals_in[i] for i in call.needed], avals_out=[*ctx.avals_out, *temporaries]
    )
    more = {"mapped": np.int64(1)} if mapped else {}
    results = rule(ctx, *(operands[i] for i in call.needed), key=np.int64(key), **more)
    return list(results)[: call.output_count]


def lower(runnable: Runnable, platform: str, ctx: Any, /, *operands: Any, **params: Any) -> Any:
    call = runnable.call_for(platform, ctx.avals_in, ctx.avals_out, params)
    return call_handler(call, ctx, operands)


class Use(Opaque):
    """The `outs` of one use of an operator, which carry its calls from tracing to lowering.

    A kernel's captured values are thus those at the time of tracing, as with any function. Rules
    take only the parameters that their author knows of, so the calls cannot be another.
    """

    kernels: Kernels
    signature: Hashable
    calls: dict[str, PureCall]
    is_differentiated = False

    @functools.cached_property
    def differentiated(self) -> "Use":
        use = Use(self)
        vars(use).update(vars(self), is_differentiated=True, differentiated=use)
        return use

    def is_current(self) -> bool:
        return all(map(PureCall.is_current, tuple(self.calls.values())))


def types_of(outs: Sequence[Any]) -> list[Any]:
    canonical = jax.dtypes.canonicalize_dtype
    return [jax.core.ShapedArray(tuple(each.shape), canonical(each.dtype)) for each in outs]


def new_use(
    kernels: Kernels, ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any]
) -> Use:
    use = Use(types_of(outs))
    use.kernels, use.signature, use.calls = kernels, signature_of(ins, use, params), {}
    for platform in likely_platforms():
        # A rule may replace this use, or it may run elsewhere. If not, lowering meets the fault.
        with contextlib.suppress(Exception):
            use.calls[platform] = kernels.bind(platform, ins, use, params)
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
