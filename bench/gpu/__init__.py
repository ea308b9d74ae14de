"""The kernels of single/kernels.py on a GPU, beside other libraries: `python -m bench.gpu`.

Each with_*.py is a contender. It has `upload`, `download` and `wait`, and a function for each task
that it can do. That takes the task's arguments, already on the GPU, and does any preparation that
depends only on the sparse matrix. It returns the call to time, which returns the results.
"""
