"""brainevent's primitives, each as a form of `treadle.brain`.

An operator takes a primitive's arrays and parameters, and returns its results. brainevent keeps the
rules for derivatives and batches, which come back to these primitives.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import brainevent
import jax
import jax.numpy as jnp

from ..brain._arrays import evaluate
from ..brain._forms import form_of
from ..brain._layouts import FCN
from ..brain._loops import DATA, ROWS
from ..brain._matrices import Matrix, csr, dense, fcn, multiply
from ..brain._types import Array
from ..jax import XLACustomOp
from . import _generated
from ._layouts import PADDED, PERMUTED

Operator = Callable[..., Sequence[Array]]


def _as_events(x: Array) -> Array:
    """Before 0.3, a negative number is no event in a product."""
    return x > 0 if brainevent.__version__.startswith("0.2.") and x.dtype != bool else x


def _product(
    matrix: Matrix, data: Array, x: Array, events: bool, transpose: bool, outs: Any
) -> Array:
    x = _as_events(x) if events else x
    if x.dtype == bool and x.ndim == 1 and data.size == 1 and not transpose:
        x, events = x.astype(jnp.float32), True  # Gathering is all the work, and bytes are slower.
    return multiply(matrix, data, x, x.ndim, events, transpose, None).run().astype(outs[0].dtype)


# ---- Stored matrices ----


def _csr_product(
    events: bool, is_indexed: bool, data: Array, *arrays: Array, shape: Any, **options: Any
) -> Sequence[Array]:
    """After the operand may come a workspace, which only a GPU uses. It is handed back."""
    index, (x, *workspace) = arrays[: 2 + is_indexed], arrays[2 + is_indexed :]
    matrix = csr(index[0], index[1], shape)._replace(
        layout=PERMUTED if is_indexed else PADDED,
        index_arrays=index,
        data_shape=() if data.size == 1 else data.shape,
    )
    return _product(matrix, data, x, events, options["transpose"], options["outs"]), *workspace


def _fcn_product(
    data: Array, indices: Array, x: Array, *, shape: Any, transpose: bool, outs: Any, **_: Any
) -> Sequence[Array]:
    return [_product(fcn(indices, shape), data, x, True, transpose, outs)]


def _dense_product(
    data: Array, x: Array, *, transpose: bool, outs: Any, **_: Any
) -> Sequence[Array]:
    return [_product(dense(data, not transpose), data, x, True, True, outs)]


# ---- Learning rules ----


def _learn(layout: Any, data: Array, spikes: Array, trace: Array, *index: Array) -> Sequence[Array]:
    """brainevent clips the weights afterwards."""
    form = form_of(layout, DATA, ROWS)
    return [evaluate(form, (spikes, trace, *index), data.shape, data.dtype, data)]


def _csr_on_pre(data: Array, indices: Array, indptr: Array, *sides: Array, **_: Any) -> Any:
    spikes, trace = sides
    return _learn(PADDED, data, spikes, trace, indices, indptr)


def _csr_on_post(data: Array, *arrays: Array, **_: Any) -> Any:
    *index, trace, spikes = arrays
    return _learn(PERMUTED, data, spikes, trace, *index)


def _fcn_on_row(data: Array, indices: Array, spikes: Array, trace: Array, **_: Any) -> Any:
    return _learn(FCN, data, spikes, trace, indices)


def _dense_on_pre(data: Array, spikes: Array, trace: Array, **_: Any) -> Any:
    return _learn(dense(data, False).layout, data, spikes, trace)


def _dense_on_post(data: Array, trace: Array, spikes: Array, **_: Any) -> Any:
    return _learn(dense(data, True).layout, data, spikes, trace)


# ---- Generated matrices ----


_GATHER, _SCATTER = XLACustomOp(_generated.gather), XLACustomOp(_generated.scatter)


def _generated_product(
    weight_of: Any, events: bool, *arrays: Array, corder: bool, outs: Any, **_: Any
) -> Sequence[Array]:
    """With `corder` each element of the result has a row of draws, and else each of `x` has."""
    count = 1 if weight_of is _generated.same_weight else 2
    gaps, x, seed = arrays[count : count + 3]
    wide = jnp.promote_types(outs[0].dtype, jnp.float32)
    data = jnp.concatenate(arrays[:count], dtype=wide)
    if events:  # brainevent takes int8 for bool here.
        x = (x if x.dtype == jnp.int8 else _as_events(x)) != 0
    elif x.dtype != bool:
        x = x.astype(wide)
    inputs = data, gaps.astype(jnp.uint32), seed.astype(jnp.uint32), x
    out = jax.ShapeDtypeStruct(outs[0].shape, wide)
    (result,) = (_GATHER if corder else _SCATTER)(*inputs, outs=[out], weight_of=weight_of)
    return [result.astype(outs[0].dtype)]


def _all_operators() -> dict[str, Operator]:
    operators: dict[str, Operator] = {
        "update_csr_on_binary_pre": _csr_on_pre,
        "update_csr_on_binary_post": _csr_on_post,
        "fcn_plasticity_row": _fcn_on_row,
        "update_dense_on_binary_pre": _dense_on_pre,
        "update_dense_on_binary_post": _dense_on_post,
    }
    generated = {
        "jits": _generated.same_weight,
        "jitu": _generated.uniform_weight,
        "jitn": _generated.normal_weight,
    }
    for form in ("mv", "mm"):
        operators[f"csr{form}"] = functools.partial(_csr_product, False, False)
        operators[f"binary_csr{form}"] = functools.partial(_csr_product, True, False)
        operators[f"binary_csr{form}_indexed"] = functools.partial(_csr_product, True, True)
        operators[f"binary_fcn{form}"] = _fcn_product
        operators[f"binary_dense{form}"] = _dense_product
        for name, weight_of in generated.items():
            operators[name + form] = functools.partial(_generated_product, weight_of, False)
            operators[f"binary_{name}{form}"] = functools.partial(
                _generated_product, weight_of, True
            )
    return operators


OPERATORS = _all_operators()
