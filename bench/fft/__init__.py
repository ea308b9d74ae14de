"""treadle.fft, beside NumPy and SciPy."""
