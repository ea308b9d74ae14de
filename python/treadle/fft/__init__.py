"""Batched Fourier transforms, with a `ti.func` fused into each end. See docs/fft.md."""

from ._transform import Transform, clear_cache

fft = Transform("fft", inverse=False, real_in=False, real_out=False)
ifft = Transform("ifft", inverse=True, real_in=False, real_out=False)
rfft = Transform("rfft", inverse=False, real_in=True, real_out=False)
irfft = Transform("irfft", inverse=True, real_in=False, real_out=True)

__all__ = ["Transform", "clear_cache", "fft", "ifft", "irfft", "rfft"]
