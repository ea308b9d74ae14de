"""Seeded random kernels, and the means to check them. See test_random_kernels.py."""
