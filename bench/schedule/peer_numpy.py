"""OpenBLAS's products, as the single kernels have them."""

from bench.single.peer_numpy import variants

__all__ = ["variants"]
