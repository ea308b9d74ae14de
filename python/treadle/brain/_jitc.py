"""Products with random matrices that are never stored, and those matrices in full.

A matrix depends on its shape, `conn_prob`, `seed`, the weights' parameters and `by_columns`, and on
nothing else. One that is drawn by columns is the transpose of one that is drawn by rows.

`outdim_parallel` is accepted for braintaichi's sake, and has no effect. There it picks the side to
draw by together with `transpose`, so by default a product and its transpose use unlike matrices.
"""

from typing import Any, NotRequired, TypedDict, Unpack

import numpy as np

from .._traced import as_one_node, is_compiling
from ._arrays import (
    Array,
    as_array,
    as_integer,
    as_scalar,
    as_shape,
    converted,
    is_deferred,
    is_integer,
    join,
    result_type,
)
from ._convert import to_dense
from ._generated import HOMOGENEOUS, NORMAL, UNIFORM
from ._matrices import Matrix, as_weights, multiply
from ._products import Pair
from ._shortcuts import Job, operator
from ._units import with_units

MAX_EXTENT, SEEDS = 2**31 - 1, 2**32


class Options(TypedDict):
    shape: Pair
    transpose: NotRequired[bool]
    by_columns: NotRequired[bool]
    outdim_parallel: NotRequired[bool]


class ProductOptions(Options):
    add_to: NotRequired[Any]


def _as_seed(seed: Any) -> Array:
    if seed is None and is_compiling():  # The tracer takes this as a reason to break the graph.
        raise NotImplementedError("a graph would repeat one seed; draw it outside, and pass it")
    seed = as_integer(np.random.randint(SEEDS) if seed is None else seed, "seed")
    if is_deferred(seed):
        return converted(seed, np.uint32)
    if not 0 <= seed < SEEDS:
        raise ValueError(f"seed must be from 0 to {SEEDS - 1}, not {seed}")
    return np.array(seed, np.uint32)


def _matrix(layout: Any, conn_prob: Any, seed: Any, shape: Any, by_columns: bool) -> Matrix:
    rows, columns = as_shape(shape)[:: -1 if by_columns else 1]
    if rows > MAX_EXTENT or columns > MAX_EXTENT:
        raise ValueError(f"a generated matrix has at most {MAX_EXTENT} rows and columns")
    # As an f32, the probability is the same whether or not it has passed through JAX.
    index = converted(as_scalar(conn_prob, "conn_prob"), np.float32), _as_seed(seed)
    return Matrix(layout, index, () if layout is HOMOGENEOUS else (2,), rows, columns)


def _parameters(values: tuple[Any, ...], beside: Array) -> Array:
    arrays = [as_weights(float(v) if type(v) is int else v, (), beside) for v in values]
    if len(arrays) == 1:
        return arrays[0]
    dtype = result_type(arrays[0].dtype, arrays[1].dtype)
    return join(arrays, np.float32 if is_integer(dtype) else dtype)


def _product(
    layout: Any,
    conn_prob: Any,
    seed: Any,
    weights: tuple[Any, ...],
    x: Any,
    ndim: int,
    events: bool,
    *,
    shape: Pair,
    transpose: bool = False,
    by_columns: bool = False,
    outdim_parallel: bool = True,
    add_to: Any = None,
) -> Job:
    x = as_array(x, "the operand")
    data = _parameters(weights, x if add_to is None else as_array(add_to, "add_to"))
    matrix = _matrix(layout, conn_prob, seed, shape, by_columns)
    job = multiply(matrix, data, x, ndim, events, bool(transpose) != bool(by_columns), add_to)
    return job._replace(is_repeatable=seed is not None)


def _in_full(
    layout: Any,
    conn_prob: Any,
    seed: Any,
    weights: tuple[Any, ...],
    *,
    shape: Pair,
    transpose: bool = False,
    by_columns: bool = False,
    outdim_parallel: bool = True,
) -> Array:
    matrix = _matrix(layout, conn_prob, seed, shape, by_columns)
    full = to_dense(matrix, _parameters(weights, np.zeros(()))).run()
    return full.T if bool(transpose) != bool(by_columns) else full


@operator
def jitc_mv_prob_homo(
    vector: Any, weight: Any, conn_prob: Any, seed: Any = None, **options: Unpack[ProductOptions]
) -> Job:
    """`M @ vector` or `M.T @ vector`, where the entries of a random `M` all have one weight."""
    return _product(HOMOGENEOUS, conn_prob, seed, (weight,), vector, 1, False, **options)


@operator
def jitc_mm_prob_homo(
    matrix: Any, weight: Any, conn_prob: Any, seed: Any = None, **options: Unpack[ProductOptions]
) -> Job:
    """As `jitc_mv_prob_homo`, for each column of `matrix`."""
    return _product(HOMOGENEOUS, conn_prob, seed, (weight,), matrix, 2, False, **options)


@operator
def jitc_event_mv_prob_homo(
    events: Any, weight: Any, conn_prob: Any, seed: Any = None, **options: Unpack[ProductOptions]
) -> Job:
    """As `jitc_mv_prob_homo`, but whatever is not zero counts as 1."""
    return _product(HOMOGENEOUS, conn_prob, seed, (weight,), events, 1, True, **options)


@operator
def jitc_event_mm_prob_homo(
    matrix: Any, weight: Any, conn_prob: Any, seed: Any = None, **options: Unpack[ProductOptions]
) -> Job:
    """As `jitc_event_mv_prob_homo`, for each column of `matrix`."""
    return _product(HOMOGENEOUS, conn_prob, seed, (weight,), matrix, 2, True, **options)


@as_one_node
@with_units
def get_homo_weight_matrix(
    weight: Any, conn_prob: Any, seed: Any = None, **options: Unpack[Options]
) -> Array:
    """The `M` of `jitc_mv_prob_homo`, or `M.T`."""
    return _in_full(HOMOGENEOUS, conn_prob, seed, (weight,), **options)


@operator
def jitc_mv_prob_uniform(
    vector: Any,
    w_low: Any,
    w_high: Any,
    conn_prob: Any,
    seed: Any = None,
    **options: Unpack[ProductOptions],
) -> Job:
    """`M @ vector` or `M.T @ vector`, where the entries of a random `M` have uniform weights."""
    return _product(UNIFORM, conn_prob, seed, (w_low, w_high), vector, 1, False, **options)


@operator
def jitc_mm_prob_uniform(
    matrix: Any,
    w_low: Any,
    w_high: Any,
    conn_prob: Any,
    seed: Any = None,
    **options: Unpack[ProductOptions],
) -> Job:
    """As `jitc_mv_prob_uniform`, for each column of `matrix`."""
    return _product(UNIFORM, conn_prob, seed, (w_low, w_high), matrix, 2, False, **options)


@operator
def jitc_event_mv_prob_uniform(
    events: Any,
    w_low: Any,
    w_high: Any,
    conn_prob: Any,
    seed: Any = None,
    **options: Unpack[ProductOptions],
) -> Job:
    """As `jitc_mv_prob_uniform`, but whatever is not zero counts as 1."""
    return _product(UNIFORM, conn_prob, seed, (w_low, w_high), events, 1, True, **options)


@operator
def jitc_event_mm_prob_uniform(
    matrix: Any,
    w_low: Any,
    w_high: Any,
    conn_prob: Any,
    seed: Any = None,
    **options: Unpack[ProductOptions],
) -> Job:
    """As `jitc_event_mv_prob_uniform`, for each column of `matrix`."""
    return _product(UNIFORM, conn_prob, seed, (w_low, w_high), matrix, 2, True, **options)


@as_one_node
@with_units
def get_uniform_weight_matrix(
    w_low: Any, w_high: Any, conn_prob: Any, seed: Any = None, **options: Unpack[Options]
) -> Array:
    """The `M` of `jitc_mv_prob_uniform`, or `M.T`."""
    return _in_full(UNIFORM, conn_prob, seed, (w_low, w_high), **options)


@operator
def jitc_mv_prob_normal(
    vector: Any,
    w_mu: Any,
    w_sigma: Any,
    conn_prob: Any,
    seed: Any = None,
    **options: Unpack[ProductOptions],
) -> Job:
    """`M @ vector` or `M.T @ vector`, where the entries of a random `M` have normal weights."""
    return _product(NORMAL, conn_prob, seed, (w_mu, w_sigma), vector, 1, False, **options)


@operator
def jitc_mm_prob_normal(
    matrix: Any,
    w_mu: Any,
    w_sigma: Any,
    conn_prob: Any,
    seed: Any = None,
    **options: Unpack[ProductOptions],
) -> Job:
    """As `jitc_mv_prob_normal`, for each column of `matrix`."""
    return _product(NORMAL, conn_prob, seed, (w_mu, w_sigma), matrix, 2, False, **options)


@operator
def jitc_event_mv_prob_normal(
    events: Any,
    w_mu: Any,
    w_sigma: Any,
    conn_prob: Any,
    seed: Any = None,
    **options: Unpack[ProductOptions],
) -> Job:
    """As `jitc_mv_prob_normal`, but whatever is not zero counts as 1."""
    return _product(NORMAL, conn_prob, seed, (w_mu, w_sigma), events, 1, True, **options)


@operator
def jitc_event_mm_prob_normal(
    matrix: Any,
    w_mu: Any,
    w_sigma: Any,
    conn_prob: Any,
    seed: Any = None,
    **options: Unpack[ProductOptions],
) -> Job:
    """As `jitc_event_mv_prob_normal`, for each column of `matrix`."""
    return _product(NORMAL, conn_prob, seed, (w_mu, w_sigma), matrix, 2, True, **options)


@as_one_node
@with_units
def get_normal_weight_matrix(
    w_mu: Any, w_sigma: Any, conn_prob: Any, seed: Any = None, **options: Unpack[Options]
) -> Array:
    """The `M` of `jitc_mv_prob_normal`, or `M.T`."""
    return _in_full(NORMAL, conn_prob, seed, (w_mu, w_sigma), **options)
