"""Benchmarks of ti.algorithms."""
