"""Kernels as JAX operators. docs/jax.md describes them."""

from ._operator import XLACustomOp
from ._rules import defjvp, register_general_batching

__all__ = ["XLACustomOp", "defjvp", "register_general_batching"]
