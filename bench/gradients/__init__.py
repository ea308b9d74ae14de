"""Forward and backward passes together, beside JAX, Warp, PyTorch and Taichi."""
