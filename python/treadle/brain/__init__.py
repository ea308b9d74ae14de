"""Operators for spiking networks, in NumPy, JAX and PyTorch. docs/brain.md describes them."""

import importlib
from typing import TYPE_CHECKING, Any

from . import rand
from ._convert import coo_to_csr, csr_to_coo, csr_to_csc, csr_to_dense
from ._delays import delayed_event_csrmv
from ._jitc import (
    get_homo_weight_matrix,
    get_normal_weight_matrix,
    get_uniform_weight_matrix,
    jitc_event_mm_prob_homo,
    jitc_event_mm_prob_normal,
    jitc_event_mm_prob_uniform,
    jitc_event_mv_prob_homo,
    jitc_event_mv_prob_normal,
    jitc_event_mv_prob_uniform,
    jitc_mm_prob_homo,
    jitc_mm_prob_normal,
    jitc_mm_prob_uniform,
    jitc_mv_prob_homo,
    jitc_mv_prob_normal,
    jitc_mv_prob_uniform,
)
from ._plasticity import (
    csr_on_post,
    csr_on_pre,
    dense_on_post,
    dense_on_pre,
    fcn_on_post,
    fcn_on_pre,
)
from ._products import (
    coomv,
    csrmm,
    csrmv,
    event_csrmm,
    event_csrmv,
    event_densemm,
    event_densemv,
    event_fcnmm,
    event_fcnmv,
    fcnmm,
    fcnmv,
)

if TYPE_CHECKING:
    from ..jax import XLACustomOp as XLACustomOp
    from ..jax import defjvp as defjvp
    from ..jax import register_general_batching as register_general_batching

__all__ = [
    "coo_to_csr",
    "coomv",
    "csr_on_post",
    "csr_on_pre",
    "csr_to_coo",
    "csr_to_csc",
    "csr_to_dense",
    "csrmm",
    "csrmv",
    "delayed_event_csrmv",
    "dense_on_post",
    "dense_on_pre",
    "event_csrmm",
    "event_csrmv",
    "event_densemm",
    "event_densemv",
    "event_fcnmm",
    "event_fcnmv",
    "fcn_on_post",
    "fcn_on_pre",
    "fcnmm",
    "fcnmv",
    "get_homo_weight_matrix",
    "get_normal_weight_matrix",
    "get_uniform_weight_matrix",
    "jitc_event_mm_prob_homo",
    "jitc_event_mm_prob_normal",
    "jitc_event_mm_prob_uniform",
    "jitc_event_mv_prob_homo",
    "jitc_event_mv_prob_normal",
    "jitc_event_mv_prob_uniform",
    "jitc_mm_prob_homo",
    "jitc_mm_prob_normal",
    "jitc_mm_prob_uniform",
    "jitc_mv_prob_homo",
    "jitc_mv_prob_normal",
    "jitc_mv_prob_uniform",
    "rand",
]


def __getattr__(name: str) -> Any:
    """The bridge is imported when it is first used, because nothing else here needs JAX."""
    if name in ("XLACustomOp", "defjvp", "register_general_batching"):
        return getattr(importlib.import_module("treadle.jax"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
