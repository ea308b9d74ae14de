"""Kernels as PyTorch operators. docs/torch.md describes them."""

from ._operator import CustomOp

__all__ = ["CustomOp"]
