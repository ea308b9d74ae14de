"""The benchmarks. Run each from the top of the repository: `python -m bench.single.run`."""
