"""Single kernels, beside Taichi, Numba, JAX and NumPy."""
