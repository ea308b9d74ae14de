"""XLACustomOp: a JAX primitive whose work a kernel does."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .._callee import MOST_USES, OUTS_WANTED, check_arguments, signature_of
from . import _derivatives, _lowering
from ._batches import apply_to_batch
from ._effects import effects_of, guard_draws
from ._lowering import Kernels, Use
from ._rules import Rule, defjvp
from ._sharding import alike, result_types


class XLACustomOp:
    """An operator that runs a kernel. With only one kernel given, both platforms use that.

    The kernel takes the inputs, and then the outputs that are not aliased to an input. The
    compiler derives whichever rules are not given.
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
        self._kernels = kernels = Kernels(cpu_kernel, gpu_kernel, input_output_aliases)
        self._uses: dict[Hashable, tuple[Use, Callable[..., Any]]] = {}
        self.primitive = primitive = Primitive(name or kernels.name)
        primitive.multiple_results = True
        primitive.def_impl(functools.partial(_lowering.evaluate, primitive))
        primitive.def_effectful_abstract_eval(functools.partial(_abstract, result_types))
        for platform in kernels.callees:
            lower = functools.partial(_lowering.lower, kernels, platform)
            mlir.register_lowering(primitive, lower, platform)
        guard_draws(primitive, lambda params: params.get("outs"))
        self.def_batching_rule(
            batching_translation or functools.partial(apply_to_batch, primitive, kernels)
        )
        self.def_jvp_rule(
            jvp_translation or functools.partial(_derivatives.jvp, primitive, kernels)
        )
        self.def_transpose_rule(
            transpose_translation or functools.partial(_derivatives.transpose, primitive, kernels)
        )

    def __call__(self, /, *ins: Any, outs: Sequence[Any], **params: Any) -> list[jax.Array]:
        """Each of `outs` has a shape and a dtype. `params` go to the rules and, by name, to the
        kernel's templates and scalars."""
        if not isinstance(outs, list | tuple):
            raise TypeError(OUTS_WANTED)
        arrays = [each if isinstance(each, jax.Array) else jnp.asarray(each) for each in ins]
        try:
            signature = (
                signature_of(arrays, outs, params),
                jax.dtypes.canonicalize_dtype(float),
            )
            known = self._uses.get(signature)
        except (AttributeError, TypeError):
            check_arguments(outs, params)
            raise
        if known is None or not known[0].is_current():
            check_arguments(outs, params)
            if len(self._uses) >= MOST_USES:
                self._uses.clear()
            use = _lowering.new_use(self._kernels, arrays, outs, params)
            known = self._uses[signature] = (
                use,
                _lowering.jitted(self.primitive, outs=use, **params),
            )
        use, compiled = known
        if any(isinstance(each, jax.core.Tracer) for each in arrays):
            return list(self.primitive.bind(*alike(arrays), outs=use, **params))
        return list(compiled(*arrays))

    def explain(self, /, *ins: Any, outs: Sequence[Any], **params: Any) -> str:
        """The kernel's report on such a call, and how each output starts."""
        ins = jax.eval_shape(lambda *arrays: arrays, *ins)
        avals = [jax.core.ShapedArray(each.shape, each.dtype) for each in ins]
        return self._kernels.bind(
            _lowering.likely_platforms()[-1], avals, _lowering.types_of(outs), params
        ).fastest.plan.explain()

    def def_abstract_eval(self, fun: Rule) -> None:
        """`fun(*inputs, outs, **params)` gives the types of the outputs, in place of `outs`."""
        self._kernels.are_replaced = True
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
        self._kernels.are_replaced = True
        mlir.register_lowering(self.primitive, fun, platform)

    def_xla_translation = def_mlir_lowering


def _abstract(types: Rule, /, *ins: Any, **params: Any) -> Any:
    return types(*ins, **params), effects_of(params.get("outs"))
