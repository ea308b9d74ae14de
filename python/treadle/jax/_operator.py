"""XLACustomOp: a JAX primitive whose work a kernel does."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ._lowering import Kernels, Use, likely_platforms, new_use, signature_of, types_of
from ._rules import Rule, defjvp, register_general_batching
from ._sharding import alike, result_types

MOST_USES = 256  # Past so many combinations of shapes and parameters, an operator starts afresh.


class XLACustomOp:
    """An operator that runs a kernel. With only one kernel given, both platforms use that.

    The kernel takes the inputs, and then the outputs that are not aliased to an input.
    """

    def __init__(
        self,
        cpu_kernel: Any = None,
        gpu_kernel: Any = None,
        batching_translation: Rule | None = None,
        jvp_translation: Rule | None = None,
        transpose_translation: Rule | None = None,
        name: str | None = None,
        *,
        input_output_aliases: Mapping[int, int] | None = None,
    ) -> None:
        self.cpu_kernel, self.gpu_kernel = cpu_kernel, gpu_kernel
        self._kernels = kernels = Kernels(cpu_kernel, gpu_kernel, input_output_aliases or {})
        self._uses: dict[Hashable, tuple[Use, Callable[..., Any]]] = {}
        names = (callee.name for callee in kernels.callees.values())
        self.primitive = Primitive(name or next(names, "custom_op"))
        self.primitive.multiple_results = True
        self.primitive.def_impl(functools.partial(_evaluate, self.primitive))
        self.def_abstract_eval(result_types)
        for platform in kernels.callees:
            self.def_mlir_lowering(platform, functools.partial(kernels.lower, platform))
        register_general_batching(self.primitive)
        if batching_translation:
            self.def_batching_rule(batching_translation)
        if jvp_translation:
            self.def_jvp_rule(jvp_translation)
        if transpose_translation:
            self.def_transpose_rule(transpose_translation)

    def __call__(self, /, *ins: Any, outs: Sequence[Any], **params: Any) -> list[jax.Array]:
        """Each of `outs` has a shape and a dtype. `params` go to the rules and, by name, to the
        kernel's templates and scalars."""
        arrays = [each if isinstance(each, jax.Array) else jnp.asarray(each) for each in ins]
        try:
            signature = signature_of(arrays, outs, params)
            known = self._uses.get(signature)
        except (AttributeError, TypeError):
            _find_fault(outs, params)
            raise
        if known is None or not known[0].is_current():
            if len(self._uses) >= MOST_USES:
                self._uses.clear()
            use = new_use(self._kernels, arrays, outs, params)
            known = self._uses[signature] = use, _compiled(self.primitive, outs=use, **params)
        use, compiled = known
        if any(isinstance(each, jax.core.Tracer) for each in arrays):
            return list(self.primitive.bind(*alike(arrays), outs=use, **params))
        return list(compiled(*arrays))

    def explain(self, /, *ins: Any, outs: Sequence[Any], **params: Any) -> str:
        """The kernel's report for such a call on the default platform, and how each output starts."""
        ins = jax.eval_shape(lambda *arrays: arrays, *ins)
        avals = [jax.core.ShapedArray(each.shape, each.dtype) for each in ins]
        return self._kernels.plan(likely_platforms()[-1], avals, types_of(outs), params).explain()

    def def_abstract_eval(self, fun: Rule) -> None:
        """`fun(*inputs, outs, **params)` gives the types of the outputs, in place of `outs`."""
        self.primitive.def_effectful_abstract_eval(functools.partial(_abstract, fun))

    def def_batching_rule(self, fun: Rule) -> None:
        """`fun(inputs, axes, *, outs, **params)` returns the outputs and their batch axes."""
        batching.primitive_batchers[self.primitive] = fun

    def def_jvp_rule(self, fun: Rule) -> None:
        """`fun(inputs, tangents, *, outs, **params)` returns the outputs and their tangents."""
        ad.primitive_jvps[self.primitive] = fun

    def defjvp(self, *jvp_rules: Rule | None) -> None:
        """One rule for each input; see `treadle.jax.defjvp`."""
        defjvp(self.primitive, *jvp_rules)

    def def_transpose_rule(self, fun: Rule) -> None:
        """`fun(cotangents, *inputs, outs, **params)` returns a cotangent or None for each input."""
        ad.primitive_transposes[self.primitive] = fun

    def def_mlir_lowering(self, platform: str, fun: Rule) -> None:
        """Lowers the primitive on a platform with `fun`, in place of a kernel."""
        mlir.register_lowering(self.primitive, fun, platform)

    def_xla_translation = def_mlir_lowering


def _find_fault(outs: Any, params: Mapping[str, Any]) -> None:
    if not isinstance(outs, list | tuple) or not all(hasattr(each, "dtype") for each in outs):
        raise TypeError("outs must be a list of objects with a shape and a dtype") from None
    for name, value in params.items():
        try:
            hash(value)
        except TypeError:
            raise TypeError(
                f"the keyword '{name}' must be hashable; pass an array as an input"
            ) from None


def _abstract(types: Rule, /, *ins: Any, **params: Any) -> Any:
    use = params.get("outs")
    has_effects = isinstance(use, Use) and any(plan.has_effects() for plan in use.plans.values())
    return types(*ins, **params), _foreign_effects() if has_effects else frozenset()


@functools.cache
def _foreign_effects() -> Any:
    """What JAX gives a foreign call that must be neither dropped nor moved out of a loop."""
    call = jax.ffi.ffi_call("any", jax.ShapeDtypeStruct((), bool), has_side_effect=True)
    return jax.make_jaxpr(call)().effects


def _compiled(primitive: Primitive, /, **params: Any) -> Callable[..., Any]:
    def apply(*ins: Any) -> Any:
        return primitive.bind(*ins, **params)

    apply.__name__ = primitive.name
    return jax.jit(apply, inline=True)


@functools.lru_cache(MOST_USES)
def _remembered(primitive: Primitive, exact: Hashable, /, **params: Any) -> Callable[..., Any]:
    return _compiled(primitive, **params)


def _evaluate(primitive: Primitive, /, *ins: Any, **params: Any) -> Any:
    with jax.disable_jit(False):
        return _remembered(primitive, signature_of((), (), params), **params)(*ins)
