"""Image pipelines and matrix products, beside Halide and OpenBLAS."""
